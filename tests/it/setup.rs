//! `spanwatch setup`, in a home of its own.

mod exact;
mod harmless;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::Terminal;
use crate::wire::{Backend, Vacant};

const CLAUDE: &str = r#"{
    "model": "opus",
    "env": {
        "API_KEY": "hunter2"
    },
    "hooks": {
        "Stop": [
            { "hooks": [{ "type": "command", "command": "say done" }] }
        ]
    },
    "ratio": 1.50
}
"#;
const CODEX: &str = r#"# Mine.
model   = "gpt"  # aligned

[otel]
environment = "hunter2"

[[hooks.Stop]]
hooks = [{ type = "command", command = "say done" }]

[projects."/a"]
trust_level = "trusted"
"#;

struct Home {
    sandbox: Sandbox,
    agent: &'static str,
    port: Vacant,
}

impl Home {
    fn new(agent: &'static str, text: Option<&str>) -> Home {
        let home = Home { sandbox: Sandbox::new(), agent, port: Vacant::new() };
        if let Some(text) = text {
            home.write(text);
        }
        home
    }

    fn name(&self) -> &'static str {
        if self.agent == "claude" { ".claude/settings.json" } else { ".codex/config.toml" }
    }

    fn path(&self) -> PathBuf {
        self.sandbox.home().join(self.name())
    }

    fn write(&self, text: &str) {
        self.sandbox.write(self.name(), text);
    }

    fn text(&self) -> String {
        std::fs::read_to_string(self.path()).unwrap()
    }

    fn value(&self) -> Value {
        let text = self.text();
        if self.agent == "claude" {
            serde_json::from_str(&text).unwrap()
        } else {
            toml::from_str(&text).unwrap()
        }
    }

    /// Returns all that it printed.
    #[track_caller]
    fn setup_with(&self, flags: &[&str], variables: &[(&str, &str)], code: i32) -> String {
        let mut command =
            self.sandbox.command(["setup", self.agent, "--listen", &self.port.address.to_string()]);
        let output = command.args(flags).envs(variables.iter().copied()).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(code) && !said.contains("hunter2"), "{said}");
        said
    }

    #[track_caller]
    fn setup(&self, flags: &[&str]) -> String {
        self.setup_with(flags, &[], 0)
    }
}

#[test]
fn it_adds_the_wiring_and_no_content_switch() {
    let claude = Home::new("claude", Some(CLAUDE));
    claude.setup(&["--yes"]);
    let settings = claude.value();
    assert_eq!(
        settings["env"]["OTEL_EXPORTER_OTLP_ENDPOINT"],
        format!("http://{}", claude.port.address)
    );
    assert_eq!(settings["env"]["OTEL_LOGS_EXPORT_INTERVAL"], "1000");
    assert_eq!(settings["env"]["API_KEY"], "hunter2");
    assert!(!claude.text().contains("OTEL_LOG_") && claude.text().contains("\"ratio\": 1.50"));

    let codex = Home::new("codex", Some(CODEX));
    codex.setup(&["--yes"]);
    let endpoint = format!("http://{}/v1/logs", codex.port.address);
    assert_eq!(
        codex.value()["otel"]["exporter"],
        json!({"otlp-http": {"endpoint": endpoint, "protocol": "binary"}})
    );
    assert!(
        !codex.text().contains("log_")
            && codex.text().starts_with("# Mine.\nmodel   = \"gpt\"  # aligned\n")
    );

    for hooks in [&settings["hooks"], &codex.value()["hooks"]] {
        assert_eq!(hooks["Stop"][0]["hooks"][0]["command"], "say done");
        assert_eq!(hooks["Stop"][1]["hooks"][0]["command"], format!("{BINARY} hook"));
        assert_eq!(hooks["PermissionRequest"][0], hooks["Stop"][1]);
    }
    for (home, subject) in [(&claude, "claude-code"), (&codex, "codex")] {
        let report = home.sandbox.json(&["doctor", "--json"], &[]);
        let findings = report["setup"]["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["subject"] == subject);
        let codes: Vec<_> =
            findings.filter(|it| it["level"] != "note").map(|it| &it["code"]).collect();
        assert_eq!(codes, ["exports", "hooks"]);
    }
}

#[test]
fn it_is_idempotent_and_undo_restores_every_byte() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (agent, text) in [
        ("claude", CLAUDE.to_owned()),
        ("claude", windows(CLAUDE)),
        ("claude", "{\n  \"env\": {},\n  \"hooks\": {\n    \"Stop\": []\n  }\n}\n".into()),
        ("claude", "{}\n".into()),
        ("codex", CODEX.into()),
        ("codex", windows(CODEX)),
        ("codex", "otel = { environment = 'x' }\nhooks.Stop = []\n# The end.".into()),
        ("codex", "[hooks.state.a]\ntrusted_hash = 'x'\n".into()),
        ("codex", String::new()),
    ] {
        let home = Home::new(agent, Some(&text));
        home.setup(&["--yes"]);
        let wired = home.text();
        assert_ne!(wired, text);
        assert!(home.setup(&["--yes"]).contains("Nothing to add"));
        assert_eq!(home.text(), wired);
        home.setup(&["--undo", "--yes"]);
        assert_eq!(home.text(), text);
        assert!(home.setup(&["--undo", "--yes"]).contains("Nothing that"));
    }
}

#[test]
fn a_new_file_is_private_and_undo_removes_it() {
    for agent in ["claude", "codex"] {
        let home = Home::new(agent, None);
        home.setup(&["--yes"]);
        assert_eq!(home.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
        home.setup(&["--undo", "--yes"]);
        assert!(!home.path().exists());
    }
}

#[test]
fn undo_keeps_what_the_user_had_or_has_changed_since() {
    let home = Home::new(
        "claude",
        Some(r#"{"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "1", "OTEL_LOGS_EXPORTER": "none"}}"#),
    );
    assert!(home.setup(&["--yes"]).contains("Keeping your own env.OTEL_LOGS_EXPORTER"));
    let mut settings = home.value();
    settings["env"]["OTEL_LOGS_EXPORT_INTERVAL"] = "200".into();
    settings["hooks"]["Stop"].as_array_mut().unwrap().insert(0, json!({"hooks": []}));
    home.write(&settings.to_string());
    home.setup(&["--undo", "--yes"]);
    let env = json!({
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "none",
        "OTEL_LOGS_EXPORT_INTERVAL": "200",
    });
    assert_eq!(home.value(), json!({"env": env, "hooks": {"Stop": [{"hooks": []}]}}));
}

#[test]
fn a_second_run_moves_the_port() {
    for (agent, text) in [("claude", CLAUDE), ("codex", CODEX)] {
        let mut home = Home::new(agent, Some(text));
        home.setup(&["--yes"]);
        let old = std::mem::replace(&mut home.port, Vacant::new());
        home.setup(&["--yes"]);
        assert!(
            home.text().contains(&home.port.address.to_string())
                && !home.text().contains(&old.address.to_string())
        );
        home.setup(&["--undo", "--yes"]);
        assert_eq!(home.text(), text);
    }
}

#[test]
fn it_shows_the_change_and_asks_first() {
    let home = Home::new("claude", Some(CLAUDE));
    assert!(home.setup(&["--print"]).contains("+ env.CLAUDE_CODE_ENABLE_TELEMETRY = \"1\""));
    assert!(home.setup_with(&[], &[], 1).contains("--yes"));
    for (answer, changes) in [("\n", false), ("y\n", true)] {
        let mut terminal = Terminal::start(
            &home.sandbox,
            ["setup", "claude", "--listen", &home.port.address.to_string()],
        );
        assert!(
            terminal.wait_for("[y/N]").contains("+ hooks.PreToolUse[]") && home.text() == CLAUDE
        );
        terminal.press(answer);
        assert_eq!(terminal.wait_for_exit(), 0);
        assert_eq!(home.text() != CLAUDE, changes);
    }
    assert!(home.setup(&["--undo", "--print"]).contains("- hooks.Stop[]") && home.text() != CLAUDE);
}

#[test]
fn an_existing_exporter_is_left_untouched() {
    let (name, url) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://me:hunter2@collector.invalid");
    let in_file = json!({"env": {name: url}}).to_string();
    let for_codex =
        format!("[otel.exporter.otlp-http]\nendpoint = '{url}/v1/logs'\nprotocol = 'json'\n");
    for (agent, text, variables) in [
        ("claude", &*in_file, &[][..]),
        ("claude", "{}", &[(name, url)]),
        ("codex", &for_codex, &[]),
    ] {
        let home = Home::new(agent, Some(text));
        let mut expected = home.value();
        let said = home.setup_with(&["--yes"], variables, 0);
        assert!(
            said.contains("left untouched")
                && said.contains("spanwatch --forward https://collector.invalid\n"),
            "{said}"
        );
        expected["hooks"] = home.value()["hooks"].take();
        assert!(expected["hooks"].is_object() && home.value() == expected);
    }
}

#[test]
fn another_programs_port_is_not_wired() {
    let home = Home::new("claude", None);
    let other = Backend::accepting();
    let output =
        home.sandbox.run(["setup", "claude", "--yes", "--listen", &other.address.to_string()]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("Another program listens"));
    assert!(home.value()["env"].is_null() && home.value()["hooks"].is_object());
}

#[test]
fn the_mode_and_a_link_are_kept() {
    let home = Home::new("codex", Some(""));
    let real = home.sandbox.write("dotfiles/codex.toml", CODEX);
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o640)).unwrap();
    std::fs::remove_file(home.path()).unwrap();
    symlink("../dotfiles/codex.toml", home.path()).unwrap();
    home.setup(&["--yes"]);
    assert!(
        home.path().is_symlink()
            && std::fs::read_to_string(&real).unwrap().contains("trace_exporter")
    );
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(real.parent().unwrap().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_edited_safely_is_refused() {
    for (agent, text, why) in [
        ("claude", "{\n  \"key\": \"hunter2\",\n}", "line 3"),
        ("claude", "[]", "line 1"),
        ("claude", r#"{"hooks": {"Stop": "hunter2"}}"#, "hooks.Stop has a shape"),
        ("claude", r#"{"env": {}, "env": {}}"#, "has a shape"),
        ("codex", "a = 1\n\nkey = hunter2\n", "line 3"),
        ("codex", "otel = 1\n", "has a shape"),
    ] {
        let home = Home::new(agent, Some(text));
        let said = home.setup_with(&["--yes"], &[], 1);
        assert!(said.contains(why) && home.text() == text, "{said}");
    }
}
