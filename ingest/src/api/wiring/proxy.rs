//! The proxy variables. Exporters heed them even for a loopback address, so the viewer's has to be
//! exempted.

use std::net::IpAddr;

use super::setting::{Setting, Variables};

pub const UPPER: &str = "NO_PROXY";
pub const LOWER: &str = "no_proxy";
/// gRPC reads this in place of `no_proxy`, and nothing else reads it.
pub const FOR_GRPC: &str = "no_grpc_proxy";
/// Some libraries read these in place of the usual two.
const OTHER_LISTS: [&str; 4] =
    [FOR_GRPC, "npm_config_no_proxy", "NPM_CONFIG_NO_PROXY", "GLOBAL_AGENT_NO_PROXY"];

/// They are kept apart from other settings and never printed, since a proxy's URL can hold a
/// password.
#[derive(Clone, Default)]
pub struct Proxy {
    /// Later ones win.
    variables: Vec<Setting>,
    /// Lists of exemptions that win over those that `run` sets.
    fixed_lists: Vec<Setting>,
}

pub fn is_variable(name: &str) -> bool {
    name.to_lowercase().ends_with("_proxy")
}

impl Proxy {
    pub fn set(&mut self, variable: Setting) {
        self.variables.push(variable);
    }

    pub fn add_fixed_list(&mut self, list: Setting) {
        self.fixed_lists.push(list);
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        let variable = self.variables.iter().rfind(|variable| variable.name == name)?;
        if variable.value.trim().is_empty() { None } else { Some(variable) }
    }

    /// Whether any variable names a proxy, in any spelling.
    pub fn is_used(&self) -> bool {
        let endings = ["http_proxy", "https_proxy", "all_proxy", "grpc_proxy"];
        self.variables.iter().any(|variable| {
            let name = variable.name.to_lowercase();
            name != FOR_GRPC
                && endings.iter().any(|end| name.ends_with(end))
                && self.get(&variable.name).is_some()
        })
    }

    /// The first of these lists that is set. Programs differ in which they prefer.
    pub fn first_list(&self, names: &[&str]) -> &str {
        names.iter().find_map(|name| self.get(name)).map_or("", |list| list.value.trim())
    }

    /// A list that would send `host` to the proxy, whatever `run` sets.
    pub fn obstacle(&self, host: IpAddr) -> Option<&Setting> {
        if !self.is_used() {
            return None;
        }
        self.fixed_lists.iter().find(|list| !has_host(&list.value, host))
    }

    /// The variables that add `host` to the user's exemptions. A spelling that is not set starts
    /// from the other's value, which it would otherwise hide.
    pub fn exempting(&self, host: IpAddr) -> Variables {
        let upper = with_host(self.first_list(&[UPPER, LOWER]), host);
        // curl and Python read the lower case first, and take `*` only when it stands alone.
        // Others, such as Codex, read the upper case first, and do not apply `*` to an IP address.
        let lower = match self.first_list(&[LOWER, UPPER]) {
            "*" => "*".to_owned(),
            list => with_host(list, host),
        };
        let mut variables = vec![(UPPER.to_owned(), upper), (LOWER.to_owned(), lower)];
        for name in OTHER_LISTS {
            if let Some(list) = self.get(name) {
                variables.push((name.to_owned(), with_host(list.value.trim(), host)));
            }
        }
        variables
    }
}

pub fn has_host(list: &str, host: IpAddr) -> bool {
    list.split(',').any(|entry| entry.trim().parse() == Ok(host))
}

pub fn with_host(list: &str, host: IpAddr) -> String {
    if has_host(list, host) {
        list.to_owned()
    } else if list.is_empty() {
        host.to_string()
    } else {
        format!("{list},{host}")
    }
}
