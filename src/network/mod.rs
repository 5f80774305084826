//! The network options, checked once: where to listen, the token, and where to forward.

mod ports;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow, bail};
use spanwatch_ingest::api::Inlet;
use spanwatch_ingest::transport::otlp::{
    DEFAULT_ADDRESSES, Destination, Receiver, ReceiverOptions, Token,
};
use spanwatch_model::Forwarding;
use spanwatch_report::figures;

pub use self::ports::{Listening, Ports};
use crate::cli::NetworkArgs;

/// Secrets are never arguments, which every user of the machine can list.
pub const TOKEN: &str = "SPANWATCH_TOKEN";
pub const FORWARD_HEADERS: &str = "SPANWATCH_FORWARD_HEADERS";

pub struct Network {
    addresses: Vec<SocketAddr>,
    options: ReceiverOptions,
}

impl Network {
    pub fn new(args: &NetworkArgs) -> Result<Network> {
        let addresses = args
            .listen
            .as_ref()
            .map_or(DEFAULT_ADDRESSES.to_vec(), |addresses| addresses.0.clone());
        let token = token(args)?;
        check_exposure(&addresses, token.as_ref())?;
        let headers = std::env::var(FORWARD_HEADERS).unwrap_or_default();
        let forward =
            args.forward.as_deref().map(|url| Destination::new(url, &headers)).transpose();
        let forward = forward.map_err(|mistake| anyhow!("cannot forward: {mistake}."))?;
        Ok(Network {
            addresses,
            options: ReceiverOptions { token, forward, ..ReceiverOptions::default() },
        })
    }

    /// Starts a receiver that shares its ports with nobody, and says which addresses could not be
    /// had.
    pub fn listen(self, inlet: Inlet) -> Result<(Receiver, Vec<String>)> {
        let receiver = Receiver::start(&self.addresses, self.options, inlet)
            .context("cannot start the OTLP receiver")?;
        let problems = problems(&receiver.failed, &self.addresses);
        Ok((receiver, problems))
    }

    /// Whether requests are treated differently here than by a spanwatch with no options.
    fn has_options(&self) -> bool {
        self.options.token.is_some() || self.options.forward.is_some()
    }
}

/// Words for those of the `asked` addresses that could not be had.
fn problems(failed: &[(SocketAddr, io::Error)], asked: &[SocketAddr]) -> Vec<String> {
    let mut problems = Vec::new();
    for (address, error) in failed {
        if error.kind() == ErrorKind::AddrInUse {
            problems.push(format!(
                "cannot listen on {address}: another collector or viewer has its port. \
                 Pick a free one with --listen."
            ));
        } else if address.is_ipv6() && asked.len() > 1 {
            // Many machines have no IPv6, which is only worth a word if it leaves nothing.
            log::debug!("cannot listen on {address}: {error}");
        } else {
            problems.push(format!("cannot listen on {address}: {error}"));
        }
    }
    problems
}

/// The token in the file, or else in the environment.
pub fn token(args: &NetworkArgs) -> Result<Option<Token>> {
    let (text, source) = match (&args.token_file, std::env::var_os(TOKEN)) {
        (Some(path), _) => {
            let text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            (text, path.display().to_string())
        }
        (None, Some(text)) if !text.is_empty() => {
            (text.to_string_lossy().into_owned(), TOKEN.to_owned())
        }
        (None, _) => return Ok(None),
    };
    Token::new(&text).map(Some).map_err(|mistake| anyhow!("the token in {source} {mistake}."))
}

/// Fails if requests were dropped. Their exporters were told that they had arrived, so nobody else
/// will say so.
pub fn check_forwarded(forwarding: Option<&Forwarding>) -> Result<()> {
    match forwarding {
        Some(Forwarding { to, dropped, .. }) if *dropped > 0 => {
            bail!("{} could not be forwarded to {to}.", figures::plural(*dropped, "request"))
        }
        _ => Ok(()),
    }
}

fn check_exposure(addresses: &[SocketAddr], token: Option<&Token>) -> Result<()> {
    match addresses.iter().find(|address| !address.ip().is_loopback()) {
        Some(address) if token.is_none() => bail!(
            "other machines can reach {address}, so it needs a bearer token.\n  \
             Set {TOKEN} or give --token-file. `openssl rand -hex 16` makes one."
        ),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is bound here.
    #[test]
    fn only_loopback_goes_without_a_token() {
        let check = |addresses: &[&str]| {
            let addresses =
                addresses.iter().map(|address| address.parse().unwrap()).collect::<Vec<_>>();
            check_exposure(&addresses, None).is_ok()
        };
        assert!(check(&["127.0.0.1:1", "127.8.8.8:1", "[::1]:1"]));
        for open in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!check(&["127.0.0.1:1", open]), "{open}");
            assert!(
                check_exposure(&[open.parse().unwrap()], Token::new("t").ok().as_ref()).is_ok()
            );
        }
    }
}
