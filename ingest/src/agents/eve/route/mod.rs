//! Attaches to a session on an eve server by its URL: reads it, and answers its prompts.

mod address;
mod answer;
mod attached;
mod stream;

use std::io;

use self::address::{Address, TOKEN_VARIABLE};
use self::attached::Attached;
use crate::api::route::{Connector, RemoteSession, Route, RouteError};
use crate::api::{Inlet, Places};
use crate::transport::files::OpenError;

pub struct EveConnector;

impl Connector for EveConnector {
    fn remote(
        &self,
        url: &str,
        places: &Places,
    ) -> Result<Option<Box<dyn RemoteSession>>, RouteError> {
        let token = places.variables.get(TOKEN_VARIABLE).and_then(|token| token.to_str());
        Ok(Some(Box::new(Address::parse(url, token)?)))
    }
}

impl RemoteSession for Address {
    fn read(&self, inlet: &Inlet) -> Result<(), RouteError> {
        stream::read_once(self, inlet).map_err(|refusal| {
            OpenError::Unreadable { name: self.name(), source: io::Error::other(refusal) }.into()
        })
    }

    fn follow(&self, inlet: &Inlet) -> Box<dyn Route> {
        Box::new(Attached::new(self.clone(), stream::follow(self, inlet)))
    }
}
