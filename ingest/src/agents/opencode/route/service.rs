//! Finds version 2's background server, and makes requests of it. It is never started from here.
//!
//! Its password stays in this file's [`Service`], which has no `Debug`, and goes only into the
//! header of a request to loopback.

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustix::process::{Pid, getuid, test_kill_process};
use serde_json::Value;

use crate::agents::opencode::installation::files_named;
use crate::api::process::{Identity, Life};
use crate::api::wiring::reachable;
use crate::transport::files::read_document;
use crate::transport::http::{self, Body, Client, Response};
use crate::wire::json::Raw;

const REQUEST_TIME: Duration = Duration::from_secs(10);
/// The event stream has no end, but a request needs a limit.
const STREAM_TIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const LONGEST_ANSWER: u64 = 64 << 20;

#[derive(Clone)]
pub struct Service {
    pub version: String,
    pid: i64,
    origin: String,
    authorization: String,
    client: Client,
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error("the server answered with status {0}")]
    Status(u16),
    #[error("{0}")]
    Broken(#[from] std::io::Error),
}

impl Service {
    /// The first that is registered in this folder, and is this user's and alive.
    pub fn find(folder: &Path) -> Option<Service> {
        let mut files = files_named(folder, "service", ".json");
        // `service.json` comes before those of other release channels.
        files.sort_by_key(|path| !path.ends_with("service.json"));
        files.iter().find_map(|path| Service::registered_in(path))
    }

    fn registered_in(path: &Path) -> Option<Service> {
        if path.metadata().ok()?.uid() != getuid().as_raw() {
            return None;
        }
        let text = read_document(path).ok()?;
        let registration = Raw::of(&text).object();
        let pid = registration.get("pid").i64()?;
        // Anyone may have the port of a server that has died, and must not get its password.
        if !is_own_process(pid) {
            return None;
        }
        let origin = format!("http://{}", loopback_address(&registration.get("url").text())?);
        let credentials = format!("opencode:{}", registration.get("password").text());
        Some(Service {
            version: registration.get("version").text().into(),
            pid,
            authorization: format!("Basic {}", STANDARD.encode(credentials)),
            client: Client::new(&origin, REQUEST_TIME).ok()?,
            origin,
        })
    }

    pub fn is_alive(&self) -> bool {
        is_own_process(self.pid)
    }

    pub fn events(&self) -> Result<Body, ServiceError> {
        accepted(self.client.get(&self.url("event"), &self.headers(), STREAM_TIME)?)
    }

    /// The JSON of the answer's `data`. `path` follows `/api/`.
    pub fn get(&self, path: &str) -> Result<String, ServiceError> {
        let body = accepted(self.client.get(&self.url(path), &self.headers(), REQUEST_TIME)?)?;
        let mut answer = String::new();
        body.take(LONGEST_ANSWER).read_to_string(&mut answer)?;
        Ok(Raw::of(&answer).get("data").json().unwrap_or("null").to_owned())
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<(), ServiceError> {
        let body = body.to_string().into_bytes();
        accepted(self.client.post(&self.url(path), &self.headers(), &body, REQUEST_TIME)?)?;
        Ok(())
    }

    pub fn delete(&self, path: &str) -> Result<(), ServiceError> {
        accepted(self.client.delete(&self.url(path), &self.headers(), REQUEST_TIME)?)?;
        Ok(())
    }

    fn url(&self, path: &str) -> String {
        format!("{}/api/{path}", self.origin)
    }

    fn headers(&self) -> [(&str, &str); 2] {
        [("authorization", &self.authorization), ("content-type", "application/json")]
    }
}

fn accepted(response: Response<Body>) -> Result<Body, ServiceError> {
    if response.status().is_success() {
        Ok(response.into_body())
    } else {
        Err(ServiceError::Status(response.status().as_u16()))
    }
}

/// None for a server that cannot be reached on loopback.
fn loopback_address(url: &str) -> Option<SocketAddr> {
    let authority = url.strip_prefix("http://")?.trim_end_matches('/');
    let address = match authority.strip_prefix("localhost:") {
        Some(port) => SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port.parse().ok()?),
        None => reachable(authority.parse().ok()?),
    };
    if address.ip().is_loopback() { Some(address) } else { None }
}

/// Whether a process lives, is this user's, and has the same loopback as we have.
fn is_own_process(pid: i64) -> bool {
    let can_signal = i32::try_from(pid)
        .ok()
        .filter(|&pid| pid > 0)
        .and_then(Pid::from_raw)
        .is_some_and(|pid| test_kill_process(pid).is_ok());
    // Only Linux has these links.
    let network = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/net")).ok();
    can_signal
        && Identity { pid, ..Identity::default() }.life() == Life::Alive
        && network(&pid.to_string()) == network("self")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_gets_the_password() {
        let address = |url| loopback_address(url).map(|address| address.to_string());
        for url in ["http://127.0.0.1:4096", "http://localhost:4096/", "http://0.0.0.0:4096"] {
            assert_eq!(address(url).as_deref(), Some("127.0.0.1:4096"), "{url}");
        }
        for url in ["http://192.0.2.1:4096", "http://localhost:1@example.com", "https://[::1]:1"] {
            assert_eq!(address(url), None, "{url}");
        }
    }
}
