//! Snapshot in, frame and commands out. This crate never reads a file or a socket.

pub mod figures;
pub mod text;
