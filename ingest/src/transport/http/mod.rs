//! The one HTTP client. It follows no redirect and uses no proxy, so data goes only where the user
//! sent it.

mod blocking;
mod client;
pub(crate) mod tls;

pub use blocking::{Body, Client};
pub use client::Error;
pub(crate) use client::{AsyncClient, Version};
pub use hyper::{Response, Uri};
