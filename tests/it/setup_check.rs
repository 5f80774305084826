//! `spanwatch doctor` with no path. Each test names its address, so that the default ports are
//! never probed.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::wire::{Backend, Recorder, Vacant};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// A shell in which Claude Code is wired correctly, to a receiver that listens.
struct Wired {
    receiver: Recorder,
    url: String,
}

impl Wired {
    fn new() -> Wired {
        Wired::to(Recorder::start())
    }

    fn to(receiver: Recorder) -> Wired {
        receiver.sandbox.write(".claude/settings.json", "{}");
        Wired { url: format!("http://{}", receiver.address), receiver }
    }

    fn output(&self, changes: &[(&str, &str)], flags: &[&str]) -> String {
        let mut command = self.receiver.sandbox.command([
            "doctor",
            "--listen",
            &self.receiver.address.to_string(),
        ]);
        command.args(flags).env(ENDPOINT, &self.url);
        command.envs([
            ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
            ("CLAUDE_CODE_ENHANCED_TELEMETRY_BETA", "1"),
            ("OTEL_TRACES_EXPORTER", "otlp"),
            ("OTEL_LOGS_EXPORTER", "otlp"),
            ("OTEL_TRACES_EXPORT_INTERVAL", "1000"),
            ("OTEL_LOGS_EXPORT_INTERVAL", "1000"),
            ("OTEL_BSP_SCHEDULE_DELAY", "1000"),
        ]);
        let output = command.envs(changes.iter().copied()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn setup(&self, changes: &[(&str, &str)]) -> Value {
        serde_json::from_str::<Value>(&self.output(changes, &["--json"])).unwrap()["setup"].take()
    }

    /// The changes lead to this one complaint about the subject, with this in its fix.
    #[track_caller]
    fn check(&self, changes: &[(&str, &str)], subject: &str, code: &str, fix: &str) {
        let found = complaints(&self.setup(changes), subject);
        assert!(
            found.len() == 1
                && found[0]["code"] == code
                && found[0]["fix"].to_string().contains(fix),
            "{found:#?}"
        );
    }
}

fn complaints(setup: &Value, subject: &str) -> Vec<Value> {
    let is_complaint =
        |it: &&Value| it["subject"] == subject && it["level"] != "ok" && it["code"] != "no_hooks";
    setup["findings"].as_array().unwrap().iter().filter(is_complaint).cloned().collect()
}

#[test]
fn a_sound_set_up_has_no_complaint_and_the_check_leaves_no_trace() {
    let mut wired = Wired::new();
    std::fs::create_dir(wired.receiver.sandbox.home().join(".claude/projects")).unwrap();
    let files = || std::fs::read_dir(wired.receiver.sandbox.home()).unwrap().count();
    let before = files();
    let setup = wired.setup(&[]);
    for subject in ["viewer", "claude-code", "sdk"] {
        assert_eq!(complaints(&setup, subject), Vec::<Value>::new());
    }
    assert_eq!(
        setup["listeners"],
        json!([{"address": wired.receiver.address, "held_by": "spanwatch"}])
    );
    let folders = setup["folders"].as_array().unwrap();
    assert!(folders.contains(&json!({"path": "~/.claude/projects", "exists": true})));
    assert!(folders.contains(&json!({"path": "~/.codex/sessions", "exists": false})));
    assert!(wired.output(&[], &[]).contains("✓ spanwatch is listening on 127.0.0.1:"));
    assert_eq!(files(), before);
    wired.receiver.stop(Signal::INT);
    assert!(
        wired.receiver.said().contains("Saved 0 requests")
            && !wired.receiver.said().contains("Refused")
    );
}

#[test]
fn it_says_who_has_the_configured_port() {
    let sandbox = Sandbox::new();
    let vacant = Vacant::new();
    let other = Backend::accepting();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (address, code) in [
        (vacant.address, "no_viewer"),
        (other.address, "port_taken"),
        (silent.local_addr().unwrap(), "port_taken"),
    ] {
        let output = sandbox
            .command(["doctor", "--json"])
            .env(ENDPOINT, format!("http://{address}"))
            .output()
            .unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let found = complaints(&report["setup"], "viewer");
        assert!(
            found[0]["code"] == code && found[0].to_string().contains(&address.to_string()),
            "{found:?}"
        );
        assert_eq!(report["gaps"], json!([]));
    }
}

#[test]
fn it_finds_the_running_viewer_on_any_port() {
    let sandbox = Sandbox::new();
    let vacant = Vacant::new();
    let viewer = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    let port = viewer.port();
    let output = sandbox
        .command(["doctor"])
        .env(ENDPOINT, format!("http://{}", vacant.address))
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains(&format!("fix: send to http://127.0.0.1:{port}")), "{text}");
}

#[test]
fn a_switch_is_off() {
    let wired = Wired::new();
    for (name, value, subject, code, fix) in [
        ("CLAUDE_CODE_ENABLE_TELEMETRY", "", "claude-code", "telemetry_off", "=1"),
        ("CLAUDE_CODE_ENABLE_TELEMETRY", "0", "claude-code", "telemetry_off", "=1"),
        ("CLAUDE_CODE_ENHANCED_TELEMETRY_BETA", "", "claude-code", "traces_beta_off", "=1"),
        ("OTEL_LOGS_EXPORTER", "", "claude-code", "exporter_off", "=otlp"),
        ("OTEL_TRACES_EXPORTER", "console", "claude-code", "exporter_off", "=otlp"),
        ("OTEL_SDK_DISABLED", "true", "sdk", "telemetry_off", "=false"),
        ("OTEL_TRACES_SAMPLER", "always_off", "sdk", "sampled", "=always_on"),
    ] {
        wired.check(&[(name, value)], subject, code, &format!("{name}{fix}"));
    }
}

#[test]
fn the_protocol_or_compression_is_wrong() {
    let wired = Wired::new();
    wired.check(
        &[("OTEL_EXPORTER_OTLP_PROTOCOL", "http")],
        "claude-code",
        "wrong_protocol",
        "=http/protobuf",
    );
    wired.check(
        &[("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "json")],
        "claude-code",
        "wrong_protocol",
        "LOGS_PROTOCOL=",
    );
    wired.check(
        &[("OTEL_EXPORTER_OTLP_COMPRESSION", "snappy")],
        "claude-code",
        "wrong_compression",
        "=gzip",
    );
    assert!(
        complaints(&wired.setup(&[("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]), "claude-code")
            .is_empty()
    );
}

#[test]
fn the_endpoint_is_wrong() {
    let wired = Wired::new();
    let url = &wired.url;
    let address = wired.receiver.address;
    for (name, value, code, fix) in [
        (ENDPOINT, "http://localhost:1", "wrong_port", url.as_str()),
        (ENDPOINT, "", "wrong_port", url),
        (ENDPOINT, &format!("https://{address}"), "wrong_scheme", url),
        (ENDPOINT, &address.to_string(), "wrong_scheme", url),
        (ENDPOINT, &format!("{url}/v1/traces"), "wrong_path", url),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", url, "wrong_path", &format!("{url}/v1/traces")),
        (
            ENDPOINT,
            "https://collector.invalid",
            "exports_elsewhere",
            "spanwatch --forward https://collector.invalid",
        ),
    ] {
        let found = complaints(&wired.setup(&[(name, value)]), "claude-code");
        let is_right = |it: &Value| it["code"] == code && it["fix"].to_string().contains(fix);
        assert!(!found.is_empty() && found.iter().all(is_right), "{value}: {found:#?}");
    }
}

#[test]
fn the_interval_is_slow() {
    let wired = Wired::new();
    wired.check(
        &[("OTEL_LOGS_EXPORT_INTERVAL", "60000")],
        "claude-code",
        "slow_interval",
        "LOGS_EXPORT_INTERVAL=1000",
    );
    wired.check(
        &[("OTEL_TRACES_EXPORT_INTERVAL", "")],
        "claude-code",
        "slow_interval",
        "TRACES_EXPORT_INTERVAL=1000",
    );
    wired.check(
        &[("OTEL_BSP_SCHEDULE_DELAY", "")],
        "sdk",
        "slow_interval",
        "OTEL_BSP_SCHEDULE_DELAY=1000",
    );
}

#[test]
fn settings_files_override_the_shell() {
    let wired = Wired::new();
    let sandbox = &wired.receiver.sandbox;
    sandbox.write(
        ".claude/settings.json",
        &json!({"env": {ENDPOINT: "http://localhost:1"}}).to_string(),
    );
    let setup = wired.setup(&[]);
    let codes: Vec<Value> =
        complaints(&setup, "claude-code").into_iter().map(|mut it| it["code"].take()).collect();
    assert_eq!(codes, ["overridden", "wrong_port"]);
    assert!(complaints(&setup, "sdk").is_empty(), "an SDK does not read that file");
    assert!(setup["settings"].as_array().unwrap().contains(&json!({
        "subject": "claude-code", "name": ENDPOINT, "value": wired.url,
        "source": "this shell", "overridden_by": "~/.claude/settings.json",
    })));

    for folder in ["etc/claude-code", "Library/Application Support/ClaudeCode"] {
        sandbox.write(
            &format!("{folder}/managed-settings.json"),
            &json!({"env": {ENDPOINT: wired.url}}).to_string(),
        );
    }
    wired.check(&[], "claude-code", "overridden", "managed-settings.json");
}

#[test]
fn a_project_can_only_switch_telemetry_off() {
    let wired = Wired::new();
    let sandbox = &wired.receiver.sandbox;
    let check = |env: Value, codes: &[&str]| {
        sandbox.write(".claude/settings.local.json", &json!({"env": env}).to_string());
        let found = complaints(&wired.setup(&[]), "claude-code");
        assert_eq!(found.iter().map(|it| &it["code"]).collect::<Vec<_>>(), codes);
    };
    check(json!({ENDPOINT: "http://localhost:1"}), &["ignored"]);
    check(json!({"OTEL_LOGS_EXPORTER": "none"}), &["overridden", "exporter_off"]);
}

#[test]
fn a_file_that_cannot_be_parsed_is_named_with_its_line() {
    let wired = Wired::new();
    wired.receiver.sandbox.write(".claude/settings.json", "{\n\"env\": {},\n}");
    wired.receiver.sandbox.write(".codex/config.toml", "a = 1\nkey = \"hunter2\n");
    let setup = wired.setup(&[]);
    for (subject, line) in [("claude-code", "line 3"), ("codex", "line 2")] {
        let found = &complaints(&setup, subject)[0];
        assert!(
            found["code"] == "unreadable_settings" && found.to_string().contains(line),
            "{found}"
        );
    }
    assert!(!setup.to_string().contains("hunter2"));
}

#[test]
fn codex_goes_by_its_config_alone() {
    let wired = Wired::new();
    let found = complaints(&wired.setup(&[]), "codex");
    assert!(
        found[0]["code"] == "telemetry_off" && found[0].to_string().contains("ignores this shell"),
        "{found:?}"
    );

    let configure = |traces: &str| {
        let logs = format!(
            r#"{{ otlp-http = {{ endpoint = "{}/v1/logs", protocol = "binary" }} }}"#,
            wired.url
        );
        wired
            .receiver
            .sandbox
            .write(".codex/config.toml", &format!("[otel]\nexporter = {logs}\n{traces}"));
    };
    let traces = |url: &str, protocol| {
        format!("[otel.trace_exporter.otlp-http]\nendpoint = '{url}'\nprotocol = '{protocol}'")
    };
    let whole = format!("{}/v1/traces", wired.url);
    for (traces, code, fix) in [
        ("trace_exporter = 'none'".to_owned(), "exporter_off", "setup codex"),
        (traces(&wired.url, "binary"), "wrong_path", &whole),
        (traces("http://localhost:1/v1/traces", "binary"), "wrong_port", &whole),
        (traces(&whole, "http/protobuf"), "wrong_protocol", "binary"),
    ] {
        configure(&traces);
        wired.check(&[], "codex", code, fix);
    }
    configure(&traces(&whole, "json"));
    assert!(complaints(&wired.setup(&[]), "codex").is_empty());
}

#[test]
fn the_token_is_missing() {
    let wired = Wired::to(Recorder::start_with(
        Sandbox::new(),
        "127.0.0.1:0",
        &[],
        &[("SPANWATCH_TOKEN", "t")],
    ));
    wired.check(&[], "claude-code", "token_missing", "OTEL_EXPORTER_OTLP_HEADERS");
    let setup = wired.setup(&[("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer t")]);
    assert!(complaints(&setup, "claude-code").is_empty());
}

#[test]
fn hooks_are_off_or_their_program_has_moved() {
    let wired = Wired::new();
    for (program, is_off, code) in
        [("/gone/spanwatch", false, "hook_moved"), (crate::sandbox::BINARY, true, "hooks_off")]
    {
        let hook = json!({"type": "command", "command": format!("{program} hook")});
        let hooks = json!({"Stop": [{"hooks": [hook]}]});
        let settings = json!({"hooks": hooks, "disableAllHooks": is_off});
        wired.receiver.sandbox.write(".claude/settings.json", &settings.to_string());
        wired.check(&[], "claude-code", code, "");
    }
}

#[test]
fn no_secret_is_printed() {
    let wired = Wired::new();
    let env = json!({
        "OTEL_EXPORTER_OTLP_HEADERS": "k=SECRET",
        "ANTHROPIC_API_KEY": "SECRET",
        ENDPOINT: "https://SECRET@a.invalid",
    });
    let sandbox = &wired.receiver.sandbox;
    sandbox.write(
        ".claude/settings.json",
        &json!({"env": env, "otelHeadersHelper": "echo SECRET"}).to_string(),
    );
    let exporter = "endpoint = 'https://b.invalid/v1/logs?key=SECRET'\n\
                    headers = { protocol = 'SECRET', endpoint = 'SECRET' }";
    sandbox.write(".codex/config.toml", &format!("[otel.exporter.otlp-http]\n{exporter}"));
    let shell = [
        (ENDPOINT, "https://me:SECRET@c.invalid/?key=SECRET"),
        ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "me:SEC/RET SECRET@d.invalid"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer SECRET"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "SECRET"),
        ("OTEL_RESOURCE_ATTRIBUTES", "key=SECRET"),
        ("OTEL_VENDOR_TOKEN", "SECRET"),
        ("SPANWATCH_TOKEN", "SECRET"),
    ];
    for flags in [&[][..], &["--json"]] {
        let output = wired.output(&shell, flags);
        assert!(!output.contains("SEC"), "{output}");
        assert!(
            ["OTEL_EXPORTER_OTLP_HEADERS", "a.invalid", "b.invalid", "c.invalid"]
                .iter()
                .all(|it| output.contains(it))
        );
    }
}
