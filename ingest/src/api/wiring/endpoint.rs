//! Where a program sends its telemetry.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use hyper::Uri;
use spanwatch_model::Signal;

/// Where an OTLP exporter sends if nothing names an endpoint.
pub(super) const DEFAULT_HTTP_URL: &str = "http://localhost:4318";
pub(super) const DEFAULT_GRPC_URL: &str = "http://localhost:4317";

/// Where one signal is sent.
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
        let Some(url) = &self.url else { return Vec::new() };
        let Some(host) = url.host() else { return Vec::new() };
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
        let (location, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
        // With an @ after a question mark, nobody can tell a password from a query.
        let location = if query.contains('@') {
            "(hidden)"
        } else {
            location.rsplit('@').next().unwrap_or_default()
        };
        format!("{}{location}", scheme.unwrap_or_default())
    }
}

impl Export {
    /// Stands for what `setup` wrote, where only its address is known.
    pub(super) fn from_setup(program: &str, address: SocketAddr) -> Export {
        Export {
            signal: Signal::Traces,
            endpoint: Some(Endpoint::new(&format!("http://{address}"))),
            is_whole_url: false,
            is_grpc: false,
            cause: format!("What `spanwatch setup {program}` wrote"),
        }
    }

    /// The command that makes the viewer pass everything on to this endpoint.
    pub fn forward_line(&self) -> Option<String> {
        let endpoint = self.endpoint.as_ref()?;
        let mut url = endpoint.shown();
        if self.is_whole_url
            && let Some(base) = url.strip_suffix(&format!("/v1/{}", self.signal.name()))
        {
            url = base.to_owned();
        }
        if endpoint.scheme().is_none() {
            url = format!("http://{url}");
        }
        // The viewer cannot listen where it is to forward to.
        let has_default_port = endpoint.reaches(&Endpoint::new(DEFAULT_HTTP_URL).addresses())
            || endpoint.reaches(&Endpoint::new(DEFAULT_GRPC_URL).addresses());
        let listen = if has_default_port { " --listen 127.0.0.1:4319" } else { "" };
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
