//! The route.

pub mod daemon;

pub struct CodexConnector;

impl crate::api::route::Connector for CodexConnector {}
