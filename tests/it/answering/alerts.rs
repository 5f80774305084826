//! Alerts, and the focus that silences them.

use super::{Agent, viewer};
use crate::sandbox::Sandbox;
use crate::terminal::eventually;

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
