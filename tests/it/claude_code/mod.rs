//! What Claude Code's files really say.
