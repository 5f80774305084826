//! Alerts, and the focus that silences them.

use super::{Agent, viewer};
use crate::sandbox::Sandbox;
use crate::script::Script;
use crate::terminal::{Terminal, eventually};

const CONFIG: &str = r#"
[alerts]
notification = true
command = 'echo "$SPANWATCH_EVENT $SPANWATCH_PROMPT" >> alerts'
"#;

#[test]
fn alerts_come_only_while_the_terminal_has_no_focus() {
    let sandbox = Sandbox::new();
    let folder = sandbox.home().join(".config/spanwatch");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("config.toml"), CONFIG).unwrap();
    let (mut screen, mut agent) =
        (viewer(&sandbox, &[]), Agent::new(&sandbox, "claude-code-suspended"));
    let log = || std::fs::read_to_string(sandbox.home().join("alerts")).unwrap_or_default();

    screen.steps(&[("\x1b[Iw", "Nothing is waiting")]);
    let hook = agent.asks("rm old.log");
    screen.wait_for_card("$ rm old.log");
    assert!(!screen.raw().contains('\x07'));
    screen.steps(&[("A", "approved"), ("\x1b[Ow", "Nothing is waiting")]);
    hook.reply();

    let hook = agent.asks("rm z");
    screen.wait_for_card("rm z");
    let codes = "\x07\x1b[22;2t\x1b]2;clean up is waiting for you\x07\x1b]9;spanwatch: clean up is waiting for you\x07";
    assert!(screen.raw().contains(codes));
    screen.steps(&[("A", "● ")]);
    hook.reply();
    screen.wait_until_gone("WAITING FOR YOU");
    assert!(screen.raw().contains("\x1b[23;2t"));

    agent.play_to("Stop", "").reply();
    eventually(log, || (log() == "waiting Bash touch z && rm z\nturn_end \n").then_some(()));
}

#[test]
fn a_secret_in_a_title_reaches_no_alert() {
    let key = "sk-ant-api03-Zx81kQv7Lm2Pw9Rt4Yb6Nc3Hd5Jf0GsAeUiOoXq8Wz7Vy1Tn";
    let sandbox = Sandbox::new();
    let config = "[alerts]\ncommand = 'echo \"$SPANWATCH_MESSAGE\" >> alerts'";
    sandbox.write(".config/spanwatch/config.toml", config);
    let mut script = Script::recent();
    script.prompt(&format!("use {key} now")).call("make", "make").save_in(&sandbox);
    let mut screen = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    screen.wait_for("1 ● use");
    screen.steps(&[("\x1b[Ow", "Nothing is waiting")]);

    script.result("make", "ok").reply("Made.").amend("/message/stop_reason", "end_turn".into());
    script.save_in(&sandbox);
    let log = || std::fs::read_to_string(sandbox.home().join("alerts")).unwrap_or_default();
    eventually(log, || log().contains("has ended its turn").then_some(()));
    assert!(log().starts_with("use ") && !log().contains("Zx81"), "{}", log());
}

#[test]
fn a_secret_in_a_command_that_waits_reaches_no_alert() {
    let sandbox = Sandbox::new();
    let config = "[alerts]\ncommand = 'echo \"$SPANWATCH_PROMPT\" >> alerts'";
    sandbox.write(".config/spanwatch/config.toml", config);
    let _screen = viewer(&sandbox, &[]);
    let command = "AZURE_OPENAI_KEY=Zx81kQv7Lm2Pw9Rt4Yb6Nc3Hd5Jf0Gs ./deploy.sh";
    let call = serde_json::json!({"tool_name": "Bash", "tool_input": {"command": command}});
    let _hook = crate::viewers::fire(&sandbox, "PermissionRequest", call);
    let log = || std::fs::read_to_string(sandbox.home().join("alerts")).unwrap_or_default();
    eventually(log, || log().contains("deploy.sh").then_some(()));
    assert!(!log().contains("Zx81"), "{}", log());
}
