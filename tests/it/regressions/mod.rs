//! Misreadings of the smaller agents and of saved spans.

mod commands;
mod small_agents;
mod span_dumps;
