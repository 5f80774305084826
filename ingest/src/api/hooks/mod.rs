//! What an agent's hooks say, and what they can be told.

pub trait HookProtocol: Sync {}
