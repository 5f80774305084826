//! `run --break` either wires the hooks or does not start the command.

use serde_json::{Value, json};

use super::{ANY_PORT, CLAUDE_FROM_NPM, script};
use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::{Terminal, eventually};

const CODEX_FROM_NPM: &str = "./node_modules/@openai/codex/codex";
const NOTE_ARGUMENTS: &str = r#"printf '%s\n' "$@" > arguments && mv arguments started"#;

/// In a trial start it runs the hook, unless `UNSEEN_POLICY` is set.
const CLAUDE: &str = r#"case "$*" in
    --version) echo '2.1.358 (Claude Code)'; exit;;
    *stream-json*) [ -n "$UNSEEN_POLICY" ] || : > "$CLAUDE_CONFIG_DIR/hook-ran"; exit;;
esac"#;

/// Its app server lists the hook in `-c`, one that `setup` wrote, and another of the user's.
const CODEX: &str = r#"if [ "$1" = app-server ]; then
    case "$*" in *'trusted_hash = "sha256:ours"'*) trust=trusted;; *) trust=untrusted;; esac
    hook() {
        printf '{"key":"%s","source":"%s","command":"%s","eventName":"preToolUse","enabled":true,' "$1" "$2" "$3"
        printf '"currentHash":"sha256:ours","trustStatus":"%s"}' $trust
    }
    hooks="$(hook flag sessionFlags '/spanwatch hook'),$(hook setup user '/spanwatch hook'),$(hook other user guard)"
    [ -z "$UNSEEN_POLICY" ] || hooks=
    read request; echo '{"id":1,"result":{}}'
    read notice; read request; echo '{"id":2,"result":{"data":[{"hooks":['"$hooks"']}]}}'
    exit
fi"#;

fn with_agents() -> Sandbox {
    let sandbox = Sandbox::new();
    script(&sandbox, CLAUDE_FROM_NPM, &format!("{CLAUDE}\n{NOTE_ARGUMENTS}"));
    script(&sandbox, CODEX_FROM_NPM, &format!("{CODEX}\n{NOTE_ARGUMENTS}"));
    sandbox
}

/// The arguments with which the command is started.
fn started(sandbox: &Sandbox, command: &[&str]) -> Vec<String> {
    let words = [&["run", "--watch", "--break", "Bash"], &ANY_PORT[..], &["--"], command].concat();
    let _viewer = Terminal::start(sandbox, words);
    let noted = eventually(
        || "the command".into(),
        || std::fs::read_to_string(sandbox.home().join("started")).ok(),
    );
    noted.lines().map(str::to_owned).collect()
}

#[track_caller]
fn check_refused(sandbox: &Sandbox, command: &[&str], variables: &[(&str, &str)], reason: &str) {
    for watch in [&["--watch"][..], &[]] {
        let mut run = sandbox.command(["run", "--break", "Bash"]);
        run.args(ANY_PORT).args(watch).arg("--").args(command).envs(variables.iter().copied());
        let output = run.output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains("was not started") && said.contains(reason), "{command:?}: {said}");
        assert!(output.status.code() == Some(1) && !sandbox.home().join("started").exists());
    }
}

#[test]
fn a_wrapper_is_refused_and_never_run_whatever_its_name() {
    let sandbox = Sandbox::new();
    for (name, reason) in
        [("./agent", "cannot be given hooks"), ("./claude", "a script"), ("./codex", "a script")]
    {
        script(&sandbox, name, NOTE_ARGUMENTS);
        check_refused(&sandbox, &[name], &[], reason);
    }
}

#[test]
fn an_agent_that_would_skip_the_hooks_is_refused() {
    let sandbox = with_agents();
    for flag in ["--bare", "--safe-mode", "--bg", "attach"] {
        check_refused(&sandbox, &[CLAUDE_FROM_NPM, flag], &[], flag);
    }
    for name in ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"] {
        check_refused(&sandbox, &[CLAUDE_FROM_NPM], &[(name, "1")], name);
    }
    check_refused(
        &sandbox,
        &[CLAUDE_FROM_NPM, "--settings", r#"{"disableAllHooks": true}"#],
        &[],
        "disableAllHooks",
    );
    check_refused(&sandbox, &[CLAUDE_FROM_NPM], &[("UNSEEN_POLICY", "1")], "ran no hook");

    check_refused(&sandbox, &[CODEX_FROM_NPM, "--remote=unix://"], &[], "--remote");
    check_refused(&sandbox, &[CODEX_FROM_NPM, "queue"], &[], "queue");
    check_refused(
        &sandbox,
        &[CODEX_FROM_NPM, "exec", "-c", "features.hooks=false"],
        &[],
        "features.hooks",
    );
    check_refused(&sandbox, &[CODEX_FROM_NPM, "exec", "-c", "hooks.Stop=[]"], &[], "your own -c");
    check_refused(
        &sandbox,
        &[CODEX_FROM_NPM, "exec"],
        &[("UNSEEN_POLICY", "1")],
        "would not run the hook",
    );
}

#[test]
fn a_settings_file_that_switches_hooks_off_is_named() {
    let managed = [
        "etc/claude-code/managed-settings.json",
        "Library/Application Support/ClaudeCode/managed-settings.json",
    ];
    for (program, files, text, reason) in [
        (
            CLAUDE_FROM_NPM,
            &[".claude/settings.local.json"][..],
            r#"{"disableAllHooks": true}"#,
            "disableAllHooks=true",
        ),
        (
            CLAUDE_FROM_NPM,
            &[".claude/settings.json"],
            r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#,
            "CLAUDE_CODE_SIMPLE",
        ),
        (
            CLAUDE_FROM_NPM,
            &managed,
            r#"{"allowManagedHooksOnly": true}"#,
            "allowManagedHooksOnly=true",
        ),
        (
            CLAUDE_FROM_NPM,
            &managed,
            r#"{"strictPluginOnlyCustomization": ["hooks"]}"#,
            "strictPluginOnly",
        ),
        (
            CODEX_FROM_NPM,
            &[".codex/config.toml"],
            "[features]\nhooks = false",
            "features.hooks=false",
        ),
        (
            CODEX_FROM_NPM,
            &["etc/codex/requirements.toml"],
            "allow_managed_hooks_only = true",
            "managed_hooks_only",
        ),
    ] {
        let sandbox = with_agents();
        for file in files {
            sandbox.write(file, text);
        }
        check_refused(&sandbox, &[program], &[], reason);
        let report = sandbox.json(&["doctor", "--json", ANY_PORT[0], ANY_PORT[1]], &[]);
        let findings = report["setup"]["findings"].as_array().unwrap();
        assert!(
            findings.iter().any(|it| it["code"] == "hooks_off" && it.to_string().contains(reason)),
            "{report}"
        );
    }
}

#[test]
fn claude_gets_the_hook_even_if_a_file_that_it_may_drop_has_one() {
    let sandbox = with_agents();
    assert!(sandbox.run(["setup", "claude", "--yes", ANY_PORT[0], ANY_PORT[1]]).status.success());
    let settings: Value = serde_json::from_str(&started(&sandbox, &[CLAUDE_FROM_NPM])[1]).unwrap();
    assert_eq!(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"], format!("{BINARY} hook"));
}

#[test]
fn codex_gets_the_hook_with_trust_in_it_alone() {
    for command in [&[CODEX_FROM_NPM, "exec", "hi"][..], &[CODEX_FROM_NPM, "hi"]] {
        let sandbox = with_agents();
        let args = started(&sandbox, command);
        let overrides =
            args.windows(2).filter(|pair| pair[0] == "-c").map(|pair| format!("{}\n", pair[1]));
        let config: Value = toml::from_str(&overrides.collect::<String>()).unwrap();
        assert_eq!(
            config["hooks"]["PreToolUse"][0]["hooks"][0]["command"],
            format!("{BINARY} hook")
        );
        let state = json!({
            "flag": {"enabled": true, "trusted_hash": "sha256:ours"},
            "setup": {"enabled": false},
        });
        assert_eq!(config["hooks"]["state"], state);
        assert!(args.last().unwrap() == "hi" && !sandbox.home().join(".codex").exists());
    }
}
