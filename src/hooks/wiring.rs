//! The command by which an agent runs `spanwatch hook`.
