//! Where a program sends its telemetry.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use spanwatch_model::Signal;
use ureq::http::Uri;

/// One signal's way out.
pub struct Export {
    pub signal: Signal,
    /// None for an exporter that does not speak OTLP.
    pub endpoint: Option<Endpoint>,
    /// Whether the endpoint is used as it is, with no `/v1/<signal>` added.
    pub is_whole_url: bool,
    pub is_grpc: bool,
    /// The setting that decides this, for a sentence.
    pub cause: String,
}

/// A URL as the user wrote it, mistakes included. It has no `Display`, since it can hold a key.
pub struct Endpoint {
    text: String,
    url: Option<Uri>,
}

impl Endpoint {
    pub fn new(text: &str) -> Endpoint {
        Endpoint { text: text.trim().to_owned(), url: text.trim().parse().ok() }
    }

    pub fn scheme(&self) -> Option<&str> {
        self.url.as_ref()?.scheme_str()
    }

    /// Without a last slash.
    pub fn path(&self) -> &str {
        self.url.as_ref().map_or("", |url| url.path().trim_end_matches('/'))
    }

    /// What it stands for, if that is known without looking a name up.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        let Some((url, host)) = self.url.as_ref().and_then(|url| Some((url, url.host()?))) else {
            return Vec::new();
        };
        let port = url.port_u16().unwrap_or(if self.scheme() == Some("https") { 443 } else { 80 });
        let hosts: Vec<IpAddr> = match host.to_lowercase().as_str() {
            "localhost" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            host => host.trim_matches(['[', ']']).parse().into_iter().collect(),
        };
        hosts.into_iter().map(|host| reachable(SocketAddr::new(host, port))).collect()
    }

    pub fn is_local(&self) -> bool {
        self.addresses().iter().any(|address| address.ip().is_loopback())
    }

    pub fn reaches(&self, listeners: &[SocketAddr]) -> bool {
        self.addresses().iter().any(|address| listeners.contains(address))
    }

    /// Without its user, password and query. It goes by the text, since a URL with a raw password
    /// may not parse.
    pub fn shown(&self) -> String {
        let scheme = ["http://", "https://", "grpc://"]
            .into_iter()
            .find(|scheme| self.text.starts_with(scheme));
        let rest = &self.text[scheme.map_or(0, str::len)..];
        let (place, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
        // With an @ after a question mark, nobody can tell a password from a query.
        let place = if query.contains('@') {
            "(hidden)"
        } else {
            place.rsplit('@').next().unwrap_or_default()
        };
        format!("{}{place}", scheme.unwrap_or_default())
    }
}

impl Export {
    /// The command that makes the viewer pass everything on to this endpoint.
    pub fn forward_line(&self) -> Option<String> {
        let endpoint = self.endpoint.as_ref()?;
        let shown = endpoint.shown();
        let own_path = format!("/v1/{}", self.signal.name());
        let url = shown.strip_suffix(&own_path).filter(|_| self.is_whole_url).unwrap_or(&shown);
        let url =
            if endpoint.scheme().is_some() { url.to_owned() } else { format!("http://{url}") };
        let has_our_port = endpoint.reaches(&spanwatch_ingest::transport::otlp::DEFAULT_ADDRESSES);
        let listen = if has_our_port { " --listen 127.0.0.1:4319" } else { "" };
        Some(format!("spanwatch{listen} --forward {}", shlex::try_quote(&url).ok()?))
    }
}

/// A listener on every interface is reached over loopback.
pub fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_never_shown() {
        for (url, shown) in [
            ("https://me:pw@host:1/otel?key=k#k", "https://host:1/otel"),
            ("https://me:p/w@x@host", "https://host"),
            ("me:pw@host:1", "host:1"),
            ("pw://me@host", "host"),
            ("https://me:p?w@host", "https://(hidden)"),
            ("https://host/?mail=a@b&key=k", "https://(hidden)"),
        ] {
            assert_eq!(Endpoint::new(url).shown(), shown);
        }
    }
}
