//! A script that stands in for an agent under `run`, and notes how it was started.

use std::collections::BTreeMap;

use crate::run::script;
use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};
use crate::wire::Vacant;

pub struct StandIn {
    pub sandbox: Sandbox,
    program: &'static str,
    port: Vacant,
}

pub struct Started {
    pub args: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

impl StandIn {
    /// `prelude` is shell code that runs first.
    pub fn new(program: &'static str, prelude: &str) -> StandIn {
        let sandbox = Sandbox::new();
        let note = r#"{ printf '%s\n' "$@" ====; /usr/bin/env; } > noted && /bin/mv noted started"#;
        script(&sandbox, program, &format!("{prelude}\n{note}"));
        StandIn { sandbox, program, port: Vacant::new() }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.address)
    }

    pub fn run(&self, args: &[&str], variables: &[(&str, &str)]) -> Started {
        let listen = self.port.address.to_string();
        let mut command = self.sandbox.command(["run", "--listen", &listen, "--", self.program]);
        let output = command.args(args).envs(variables.iter().copied()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        self.started()
    }

    pub fn run_with_breakpoint(&self) -> Started {
        let words = ["run", "--watch", "--break", "Bash", "--listen", "127.0.0.1:0", "--"];
        let _viewer = Terminal::start(&self.sandbox, [&words[..], &[self.program]].concat());
        self.started()
    }

    #[track_caller]
    pub fn check_refused(&self, args: &[&str], variables: &[(&str, &str)], reason: &str) {
        let mut command = self.sandbox.command(["run", "--break", "Bash", "--", self.program]);
        let output = command.args(args).envs(variables.iter().copied()).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains("was not started") && said.contains(reason), "{said}");
        assert!(!self.sandbox.home().join("started").exists());
    }

    /// The codes of what `doctor` finds for an agent.
    pub fn findings(&self, agent: &str) -> Vec<String> {
        let listen = self.port.address.to_string();
        let report = self.sandbox.json(&["doctor", "--json", "--listen", &listen], &[]);
        let findings = report["setup"]["findings"].as_array().unwrap().iter();
        let own = findings.filter(|finding| finding["subject"] == agent);
        own.map(|finding| finding["code"].as_str().unwrap().to_owned()).collect()
    }

    fn started(&self) -> Started {
        let path = self.sandbox.home().join("started");
        let noted = eventually(|| "the command".into(), || std::fs::read_to_string(&path).ok());
        std::fs::remove_file(path).unwrap();
        let (args, variables) = noted.split_once("====\n").unwrap();
        let variables = variables.lines().filter_map(|line| line.split_once('='));
        Started {
            args: args.lines().map(Into::into).collect(),
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
        }
    }
}
