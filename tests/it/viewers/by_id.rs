//! A viewer of one session, which was named by its id, beside the process that receives it.

use super::*;
use crate::script::{Script, append};

const LISTEN: &str = "127.0.0.1:0";

fn watch_medlar(sandbox: &Sandbox, service: &Service) -> Terminal {
    assert_eq!(chat(service.port(), 1, "medlar", "the first question"), 200);
    let viewer = Terminal::start(sandbox, ["medlar"]);
    viewer.wait_for("the first question");
    viewer
}

#[test]
fn it_gets_spans_that_came_before_their_trace_named_the_session() {
    let sandbox = Sandbox::new();
    let service = Service::start(&sandbox, LISTEN);
    let viewer = watch_medlar(&sandbox, &service);
    let post = |span| assert_eq!(post_traces(service.port(), traces(&[span])), 200);
    let at = jiff::Timestamp::now().as_millisecond();
    for (trace, tool) in [(9, "early_tool"), (8, "strangers_tool")] {
        let attributes = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool});
        post(span(trace, 2, 1, "execute_tool", at..at + 1, attributes));
    }
    assert_eq!(chat(service.port(), 2, "medlar", "read past the calls"), 200);
    viewer.wait_for("read past the calls");

    let now = jiff::Timestamp::now().as_millisecond();
    let root = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "medlar"});
    post(span(9, 1, 0, "invoke_agent", at..now, root));
    let screen = viewer.wait_for("early_tool");
    assert!(!screen.contains("strangers_tool"), "{screen}");
}

#[test]
fn it_goes_on_in_a_new_segment() {
    let sandbox = Sandbox::new();
    let mut first = Service::start(&sandbox, LISTEN);
    let viewer = watch_medlar(&sandbox, &first);
    assert_eq!(first.stop(), Some(0));

    let second = Service::start(&sandbox, LISTEN);
    assert_eq!(chat(second.port(), 2, "sloe", "unrelated"), 200);
    assert_eq!(chat(second.port(), 3, "medlar", "the second question"), 200);
    let screen = viewer.wait_for("the second question");
    assert!(!screen.contains("unrelated") && !screen.contains("sloe"), "{screen}");
}

#[test]
fn it_gets_a_kind_of_source_that_it_did_not_have_and_no_strangers_damage() {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    script.prompt("tidy up").call("toolu_rm", "rm old.log").save_in(&sandbox);
    let viewer = Terminal::start(&sandbox, [SESSION]);
    viewer.wait_for("rm old.log");

    let strangers = Script::recent().prompt("unrelated").take().replace(SESSION, "stranger");
    let path = script.path_in(&sandbox).with_file_name("stranger.jsonl");
    append(&path, format!("{strangers}not a record\n"));
    set_status(&sandbox, "waiting", script.clock);
    viewer.wait_for("WAITING FOR YOU");

    let _service = Service::start(&sandbox, LISTEN);
    call(&sandbox, "echo hooked").reply();
    let screen = viewer.wait_for("echo hooked");
    assert!(!screen.contains("unrelated") && !screen.contains("skipped"), "{screen}");
}

#[test]
fn it_gets_a_transcript_that_is_written_later() {
    let sandbox = Sandbox::new();
    let _service = Service::start(&sandbox, LISTEN);
    ask(&sandbox, "echo hooked").reply();
    wait_for_outcomes(&sandbox, &["pending"]);
    let viewer = Terminal::start(&sandbox, [SESSION]);
    viewer.wait_for("echo hooked");
    Script::recent().prompt("only in the transcript").save_in(&sandbox);
    viewer.wait_for("only in the transcript");
}
