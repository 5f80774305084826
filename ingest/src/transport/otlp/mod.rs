//! The OTLP receiver: HTTP and gRPC on the same ports, on a thread of its own.

mod answer;
mod backend;
mod body;
mod connections;
mod destination;
mod forward;
mod handler;
mod headers;
mod inflate;
mod limits;
mod ports;
mod predecessor;
mod receiver;
mod refusal;
mod route;
mod sending;
mod token;
mod verdict;

pub use destination::{Destination, DestinationError};
pub use handler::Identity;
pub use limits::Limits;
pub use ports::is_port_taken;
pub use receiver::{Added, Binder, DEFAULT_ADDRESSES, Receiver, ReceiverOptions};
pub use token::{Token, TokenError};
