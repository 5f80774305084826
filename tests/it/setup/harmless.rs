//! `setup` costs the user no setting and sends nothing to a proxy, and it mends what version 0.1.0
//! wrote.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{CLAUDE, CODEX, Home};
use crate::run::{CLAUDE_FROM_NPM, script};
use crate::sandbox::BINARY;

/// All that Claude Code 2.0.0 accepts, and what 2.0.54 adds.
const EVENTS_OF_2_0_0: &str = "PreToolUse PostToolUse Notification UserPromptSubmit \
                               SessionStart SessionEnd Stop SubagentStop PreCompact";
const ADDED_BY_2_0_54: &str = "SubagentStart PermissionRequest";
const PROXY: (&str, &str) = ("HTTPS_PROXY", "http://me:hunter2@proxy.invalid");

impl Home {
    fn lose_receipts(&self) {
        std::fs::remove_dir_all(self.sandbox.home().join(".local/state/spanwatch")).unwrap();
    }

    fn has_finding(&self, code: &str, variables: &[(&str, &str)]) -> bool {
        let mut doctor =
            self.sandbox.command(["doctor", "--json", "--listen", &self.port.address.to_string()]);
        let report: Value =
            serde_json::from_slice(&doctor.envs(variables.to_vec()).output().unwrap().stdout)
                .unwrap();
        report["setup"]["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| finding["code"] == code)
    }

    #[track_caller]
    fn check_events_are_among(&self, known: &[&str]) {
        for event in self.value()["hooks"].as_object().unwrap().keys() {
            assert!(
                known.iter().flat_map(|list| list.split(' ')).any(|known| known == event),
                "{event}"
            );
        }
    }

    fn setup_beside_claude(&self, version: &str) {
        script(&self.sandbox, CLAUDE_FROM_NPM, &format!("echo '{version} (Claude Code)'"));
        let program = self.sandbox.home().join(CLAUDE_FROM_NPM);
        self.setup_with(&["--yes"], &[("PATH", program.parent().unwrap().to_str().unwrap())], 0);
    }
}

#[test]
fn only_events_that_old_versions_accept_are_written() {
    let home = Home::new("claude", None);
    home.setup_beside_claude("2.1.358");
    home.check_events_are_among(&[EVENTS_OF_2_0_0, ADDED_BY_2_0_54]);
    assert!(home.value()["hooks"]["PermissionRequest"].is_array());
    home.setup_beside_claude("2.0.0");
    home.check_events_are_among(&[EVENTS_OF_2_0_0]);
}

#[test]
fn events_that_are_too_new_are_found_and_taken_out() {
    let gone = json!({"type": "command", "command": "/gone/spanwatch hook", "timeout": 86400});
    let ours = json!({"hooks": [gone]});
    let own = json!({"hooks": [{"type": "command", "command": "say oops"}]});
    let hooks = json!({
        "Stop": [ours],
        "Interrupt": [ours],
        "PostToolUseFailure": [ours],
        "StopFailure": [ours, own],
    });
    let home = Home::new("claude", Some(&json!({"hooks": hooks}).to_string()));
    assert!(home.has_finding("hook_event_too_new", &[]));
    home.setup(&["--yes"]);
    home.check_events_are_among(&[EVENTS_OF_2_0_0, ADDED_BY_2_0_54, "StopFailure"]);
    assert_eq!(home.value()["hooks"]["StopFailure"], json!([own]));
    assert!(!home.has_finding("hook_event_too_new", &[]) && !home.text().contains("/gone/"));
}

#[test]
fn no_later_hook_of_codexs_moves() {
    let ours = r#"hooks = [{ type = "command", command = "/gone/spanwatch hook" }]"#;
    let guard = r#"hooks = [{ type = "command", command = "guard" }]"#;
    for text in [
        format!("[hooks]\nPreToolUse = [{{ {ours} }}, {{ {guard} }}]\n"),
        format!("[[hooks.PreToolUse]]\n{ours}\n\n[[hooks.PreToolUse]]\n{guard}\n"),
    ] {
        let home = Home::new("codex", Some(&text));
        let guard = home.value()["hooks"]["PreToolUse"][1].take();
        home.setup(&["--yes"]);
        let moved = json!({"hooks": [{"type": "command", "command": format!("{BINARY} hook")}]});
        assert_eq!(home.value()["hooks"]["PreToolUse"], json!([moved, guard]));
        home.setup(&["--undo", "--yes"]);
        assert_eq!(home.value(), json!({"hooks": {"PreToolUse": [{"hooks": []}, guard]}}));
    }
}

#[test]
fn codexs_hooks_go_beside_the_users_own() {
    let own = "{\n  \"hooks\": {\n    \"Stop\": [\n      {\"hooks\": []}\n    ]\n  }\n}\n";
    let home = Home::new("codex", Some(""));
    let file = home.sandbox.write(".codex/hooks.json", own);
    home.setup(&["--yes"]);
    assert!(
        home.value()["hooks"].is_null()
            && std::fs::read_to_string(&file).unwrap().contains("PreToolUse")
    );
    assert!(home.setup(&["--yes"]).contains("Nothing to add"));
    home.setup(&["--undo", "--yes"]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), own);
    assert_eq!(home.text(), "");
}

#[test]
fn undo_needs_no_receipt() {
    for (agent, text, variables) in
        [("claude", CLAUDE, &[][..]), ("claude", CLAUDE, &[PROXY]), ("codex", CODEX, &[])]
    {
        let home = Home::new(agent, Some(text));
        home.setup_with(&["--yes"], variables, 0);
        home.lose_receipts();
        home.setup(&["--undo", "--yes"]);
        assert_eq!(home.text(), text);
        assert!(!home.sandbox.home().join(".codex/.env").exists());
    }
}

#[test]
fn undo_without_a_receipt_keeps_the_users_own_collector() {
    let claude = "{\n  \"env\": {\"OTEL_EXPORTER_OTLP_ENDPOINT\": \"http://127.0.0.1:1\"}\n}\n";
    for (agent, text) in [("claude", claude.to_owned()), ("codex", codex_exporters("127.0.0.1:1"))]
    {
        let home = Home::new(agent, Some(&text));
        home.setup(&["--yes"]);
        home.lose_receipts();
        home.setup(&["--undo", "--yes"]);
        assert_eq!(home.text(), text);
    }
}

#[test]
fn the_hook_names_the_link_that_outlives_an_upgrade() {
    for is_started_by_link in [true, false] {
        let home = Home::new("claude", None);
        let link = home.sandbox.home().join("spanwatch");
        symlink(BINARY, &link).unwrap();
        let mut setup =
            Command::new(if is_started_by_link { link.as_path() } else { Path::new(BINARY) });
        setup.args(["setup", "claude", "--yes", "--listen", &home.port.address.to_string()]);
        setup.env_clear().envs(home.sandbox.environment()).current_dir(home.sandbox.home());
        if !is_started_by_link {
            setup.env("PATH", home.sandbox.home());
        }
        assert!(setup.output().unwrap().status.success());
        assert_eq!(
            home.value()["hooks"]["Stop"][0]["hooks"][0]["command"],
            format!("{} hook", link.display())
        );
    }
}

#[test]
fn codex_is_exempted_from_any_proxy_in_its_env_file() {
    let home = Home::new("codex", None);
    let hook = r#"Stop = [{ hooks = [{ command = "/gone/spanwatch hook", type = "command" }] }]"#;
    home.write(&format!("{}\n[hooks]\n{hook}\n", codex_exporters(&home.port.address.to_string())));
    let own = "KEY=hunter2\nNO_PROXY=own\n";
    let file = home.sandbox.write(".codex/.env", own);
    assert!(home.has_finding("proxied", &[PROXY]) && !home.has_finding("proxied", &[]));

    home.setup(&["--yes"]);
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(
        text.strip_prefix(own)
            .unwrap()
            .starts_with(r#"NO_PROXY="${NO_PROXY},${no_proxy},127.0.0.1" #"#),
        "{text}"
    );
    assert!(!home.has_finding("proxied", &[PROXY]));
    home.setup(&["--undo", "--yes"]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), own);
    assert_eq!(home.text().trim(), "");
}

#[test]
fn an_exporter_that_the_user_has_changed_keeps_its_exemption() {
    let home = Home::new("codex", None);
    home.setup(&["--yes"]);
    home.write(&home.text().replacen("binary", "json", 1));
    assert!(home.setup(&["--undo", "--yes"]).contains("Keeping otel.exporter"));
    assert!(home.value()["otel"]["trace_exporter"].is_null());
    assert!(home.sandbox.home().join(".codex/.env").exists());
}

#[test]
fn claude_gets_grpc_where_a_proxy_could_see_http() {
    let check = |home: &Home| {
        let env = home.value()["env"].take();
        assert!(
            env["OTEL_EXPORTER_OTLP_PROTOCOL"] == "grpc" && env["no_grpc_proxy"] == "127.0.0.1",
            "{env}"
        );
        assert!(
            env["NO_PROXY"].is_null() && env["no_proxy"].is_null(),
            "the shell's own must stay in force"
        );
        assert!(!home.has_finding("proxied", &[PROXY]));
    };
    let home = Home::new("claude", None);
    home.setup(&["--yes"]);
    assert!(home.has_finding("proxied", &[PROXY]));
    home.setup_with(&["--yes"], &[PROXY], 0);
    check(&home);

    let home = Home::new("claude", None);
    home.setup_beside_claude("2.1.119");
    check(&home);

    let home = Home::new("claude", None);
    let said =
        home.setup_with(&["--yes"], &[PROXY, ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")], 0);
    assert!(said.contains("A proxy would get") && home.value()["env"].is_null(), "{said}");
}

fn codex_exporters(address: &str) -> String {
    let exporter = |signal| {
        let url = format!("http://{address}/v1/{signal}");
        format!(r#"{{ otlp-http = {{ endpoint = "{url}", protocol = "binary" }} }}"#)
    };
    format!("[otel]\nexporter = {}\ntrace_exporter = {}\n", exporter("logs"), exporter("traces"))
}
