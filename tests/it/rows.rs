//! What the rows of the tree and the events say, how they fold, and what the detail opens at.

use serde_json::{Value, json};
use spanwatch_model::{Fact, Kind, Observation, Outcome, Role, Time};

use crate::fixtures::{self, much_later};
use crate::sandbox::Sandbox;
use crate::screens::{Stage, snapshot_of};
use crate::script::{Script, append, rollout, span, traces};

/// A transcript that can grow while it is on screen.
struct Day {
    script: Script,
    sandbox: Sandbox,
}

impl Day {
    fn new() -> Day {
        Day { script: Script::old(), sandbox: Sandbox::new() }
    }

    fn ask(&mut self, tool: &str, input: Value) -> String {
        let id = format!("call-{}", self.script.clock);
        let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        self.script.block(&format!("msg-{id}"), block, 5);
        id
    }

    fn call(&mut self, tool: &str, input: Value, result: &str) -> &mut Script {
        let id = self.ask(tool, input);
        self.script.result(&id, result)
    }

    fn run(&mut self, command: &str, result: &str) -> &mut Script {
        self.call("Bash", json!({"command": command}), result)
    }

    fn read(&mut self, file: &str) {
        self.call("Read", json!({"file_path": format!("/work/api/{file}")}), "1\tpass");
    }

    fn stage(&mut self) -> Stage {
        let path = self.script.path_in(&self.sandbox);
        self.script.append_to(&path);
        let (batch, bodies) = fixtures::observe_paths(&[path]);
        Stage::new(snapshot_of(batch, much_later()), bodies, much_later())
    }

    /// The first reading numbers the same file alike, so the stage's texts stay where they were.
    fn show_on(&mut self, stage: &mut Stage) {
        let snapshot = self.stage().app.snapshot().clone();
        stage.app.update(snapshot, much_later());
    }
}

fn working_day() -> Day {
    let mut day = Day::new();
    day.script.prompt("Why is the total a cent short?").reply("It **rounds** twice.");
    day.script.pause(540).prompt("Fix it");
    for file in ["shop/cart.py", "shop/tax.py", "shop/ship.py"] {
        day.read(file);
    }
    day.call("Grep", json!({"pattern": "total("}), "cart.py:3:total(\ntax.py:9:total(");
    let task = |text, status| json!({"content": text, "status": status});
    let todos = [task("Find it", "completed"), task("Round once", "in_progress")];
    day.call("TodoWrite", json!({"todos": todos}), "Noted.");

    let edit = json!({
        "file_path": "/work/api/shop/tax.py", "replace_all": false,
        "old_string": "    return round(x)", "new_string": "    y = x\n    return y",
    });
    let lines = [" def tax(x):", "-    return round(x)", "+    y = x", "+    return y", " "];
    let patch = json!({"structuredPatch": [{"oldStart": 41, "newStart": 41, "lines": lines}]});
    day.call("Edit", edit, "Updated.").amend("/toolUseResult", patch);

    let passes = "test_cart.py PASSED\n".repeat(100);
    let failure = format!("Exit code 1\n{passes}E   assert 4287 == 4288\n{passes}1 failed");
    day.run("cd /work/api/shop && pytest -x", &failure)
        .amend("/message/content/0/is_error", json!(true));
    let id = day.ask("Bash", json!({"command": "pytest"}));
    day.script.pause(600).result(&id, format!("{passes}== 212 passed in 600s =="));
    let long = "git log --format=%s origin/main..HEAD | sort | uniq -c | sort -rn";
    day.call("Bash", json!({"command": long, "description": "Count the subjects"}), "a\nb");
    day.call("mcp__weather__forecast", json!({"city": "Oslo", "days": 3}), r#"{"sky": "clear"}"#);
    day.call("ExitPlanMode", json!({"plan": "# Round once\n\n- in `tax.py`\n- not twice"}), "Yes.");
    day.script.reply("Fixed.").pause(86_400).prompt("Thanks").reply("You are welcome.");
    day
}

fn codex_stage(sandbox: &Sandbox, calls: &[(&str, &str, &str)]) -> Stage {
    let path = sandbox.write("rollout.jsonl", &rollout("Ship it", calls));
    let (batch, bodies) = fixtures::observe_paths(&[path]);
    Stage::new(snapshot_of(batch, much_later()), bodies, much_later())
}

fn row_with<'a>(screen: &'a str, words: &str) -> Option<&'a str> {
    screen.lines().skip(2).find(|line| line.contains(words))
}

#[test]
fn rows_say_what_each_call_did_and_what_came_of_it() {
    let mut day = working_day();
    let mut stage = day.stage();
    insta::assert_snapshot!("tree", stage.screen(90, 26));
    insta::assert_snapshot!("tree-without-bars", stage.screen(50, 26));
    insta::assert_snapshot!("events", stage.press("\t").screen(70, 26));
}

#[test]
fn the_detail_leads_with_what_matters() {
    let mut day = working_day();
    insta::assert_snapshot!("error", day.stage().press("e\n").screen(60, 18));
    insta::assert_snapshot!("edit", day.stage().press("ek\n").screen(60, 20));
    insta::assert_snapshot!("plan", day.stage().press("ejjjj\n").screen(60, 18));
}

#[test]
fn every_agent_that_records_its_edits_has_them_with_line_numbers() {
    for agent in ["opencode/basic", "pi/basic", "gemini-cli/basic", "copilot-cli/basic"] {
        let mut stage = Stage::of(&[&format!("{agent}/home")]);
        let tree = stage.press("ftool:file_edit\n").screen(100, 30);
        assert!(tree.contains("calc.py +1 −1"), "{agent}\n{tree}");
        let detail = stage.press("\n").screen(100, 30);
        assert!(detail.contains("2 +     return a + b"), "{agent}\n{detail}");
    }
}

#[test]
fn a_series_and_a_shared_row_unfold_to_the_full_shape_and_back() {
    let mut day = working_day();
    let mut stage = day.stage();
    let folded = stage.press("gjjj").screen(90, 30);
    insta::assert_snapshot!("unfolded", stage.press("ljl").screen(90, 30));
    assert_eq!(stage.press("hhh").screen(90, 30), folded);
}

#[test]
fn a_settled_prompt_is_a_suffix_that_unfolds() {
    let mut stage =
        Stage::of(&["claude-code/hook-answers/home", "claude-code/hook-answers/otlp.spanwatch.gz"]);
    let folded = stage.press("g").screen(100, 30);
    assert!(row_with(&folded, "touch one").unwrap().contains("· asked 3.0s"), "{folded}");
    assert!(!folded.contains("blocked on user"), "{folded}");
    let unfolded = stage.press("/touch one\n\x1bl").screen(100, 30);
    assert!(unfolded.contains("blocked on user") && unfolded.contains("execution"), "{unfolded}");
}

#[test]
fn a_subagent_that_was_asked_about_has_one_row_which_unfolds_to_its_prompt() {
    let mut day = Day::new();
    day.script.prompt("Look around");
    let call =
        json!({"description": "Find callers", "prompt": "Find them", "subagent_type": "Explore"});
    let id = day.ask("Agent", call);
    day.script.result(&id, "Only one.").amend("/toolUseResult", json!({"agentId": "a1"}));
    let path = day.script.save_in(&day.sandbox);
    let (mut batch, bodies) = fixtures::observe_paths(&[path]);
    let Some((session, Observation::Fact(asked))) = batch
        .iter()
        .find(|(_, it)| matches!(it, Observation::Fact(fact) if fact.name() == "Agent"))
    else {
        panic!("the call was not read");
    };
    let wait = Fact::new(Kind::Wait, asked.dialect(), asked.key().as_role(Role::Wait));
    // It comes before the subagent, which starts with its call for want of records.
    let before = Time::from_millis(asked.start().unwrap().millis() - 1);
    let wait = wait.under(asked.key()).asked().starting(before).until(asked.start());
    batch.push((*session, Observation::Fact(wait.ended(Outcome::Completed))));
    let mut stage = Stage::new(snapshot_of(batch, much_later()), bodies, much_later());
    let folded = stage.screen(100, 12);
    assert!(row_with(&folded, "Explore").unwrap().contains("· asked"), "{folded}");
    assert!(!folded.contains("blocked on user"), "{folded}");
    let unfolded = stage.press("gjll").screen(100, 12);
    assert!(unfolded.contains("blocked on user"), "{unfolded}");
}

#[test]
fn unfolding_a_leaf_leaves_the_cursor_where_it_is() {
    let mut day = working_day();
    let mut stage = day.stage();
    let before = stage.press("gj").screen(90, 26);
    assert_eq!(stage.press("l").screen(90, 26), before);
}

#[test]
fn every_row_is_reached_going_down_and_going_up() {
    let mut day = working_day();
    let mut stage = day.stage();
    stage.press("gjjjlg");
    let mut detail_after = |keys: &str| {
        let screen = stage.press(keys).press("\n").screen(60, 12);
        stage.press("\n");
        screen.lines().take(10).collect::<String>()
    };
    let mut down = vec![detail_after("")];
    down.extend((0..17).map(|_| detail_after("j")));
    assert!(down[17].contains("You are welcome."), "{}", down[17]);
    for expected in down.iter().rev().skip(1) {
        assert_eq!(&detail_after("k"), expected);
    }
}

#[test]
fn polls_fold_but_a_series_that_forms_does_not_hide_the_cursor() {
    let mut day = Day::new();
    day.script.prompt("Wait for it");
    day.run("gh run view", "queued");
    day.run("gh run view", "running");
    let mut held = day.stage();
    held.press("gjj");
    day.run("gh run view", "done").reply("Green.");
    day.show_on(&mut held);
    assert!(held.screen(90, 20).contains("gh run view · running"));
    let fresh = day.stage().screen(90, 20);
    assert!(fresh.contains("Bash ×3 gh run view") && !fresh.contains("running"), "{fresh}");
}

#[test]
fn two_polls_that_take_turns_fold_but_a_call_between_two_polls_does_not() {
    let screen_of = |commands: &[&str]| {
        let mut day = Day::new();
        day.script.prompt("Wait for it");
        for (round, command) in commands.iter().enumerate() {
            day.run(command, &format!("round {round}"));
        }
        day.stage().screen(90, 20)
    };
    let screen = screen_of(&["sleep 9", "gh run view", "sleep 9", "sleep 9", "gh run view", "ls"]);
    assert!(screen.contains("Bash ×5 sleep 9, gh run view") && screen.contains("ls"), "{screen}");
    let screen = screen_of(&["git status", "git add .", "git status", "git status"]);
    assert!(!screen.contains('×'), "{screen}");
}

#[test]
fn only_a_text_that_is_cut_ends_in_an_ellipsis() {
    let whole = "a".repeat(88);
    let mut day = Day::new();
    day.script.prompt(&whole).reply(&"See\n\n[it](/a/b)\n".repeat(20));
    let screen = day.stage().screen(109, 10);
    assert!(row_with(&screen, "See it See it").unwrap().contains('…'), "{screen}");
    let screen = day.stage().press("z").screen(200, 10);
    assert!(row_with(&screen, &format!("{whole} ")).is_some(), "{screen}");
}

#[test]
fn a_failed_script_shows_the_patch_that_it_quotes() {
    let patch = "*** Begin Patch\n*** Update File: tax.py\n@@\n-int(x)\n+round(x)\n*** End Patch";
    let script = format!("const patch = {};\ntext(await tools.apply_patch(patch));", json!(patch));
    let failure = "Script failed\nWall time 1 seconds\nOutput:\napply_patch verification failed";
    let sandbox = Sandbox::new();
    let waited = ("wait_agent", "{}", r#"{"status":{},"timed_out":true}"#);
    let mut stage = codex_stage(&sandbox, &[("exec", &script, failure), waited]);
    let tree = stage.screen(100, 12);
    assert!(tree.contains("exec patch tax.py") && tree.contains("report · timed out"), "{tree}");
    insta::assert_snapshot!("script", stage.press("/verification\n\n").screen(60, 20));
}

#[test]
fn a_search_matches_the_values_of_arguments_and_not_their_names() {
    let mut day = working_day();
    assert!(day.stage().press("/old_string\n").screen(90, 20).contains("0 matches"));
    assert!(day.stage().press("/^ +return y$\n").screen(90, 20).contains("1 match"));
}

#[test]
fn a_search_finds_what_is_written_later_and_leaves_the_cursor_alone() {
    let mut day = Day::new();
    day.script.prompt("Look");
    day.run("ls", "a");
    let mut stage = day.stage();
    assert!(stage.press("/needle\nG").screen(90, 12).contains("0 matches"));
    day.run("echo needle", "found");
    for number in 0..30 {
        day.run(&format!("echo {number}"), "");
    }
    day.show_on(&mut stage);
    let screen = stage.screen(90, 12);
    assert!(screen.contains("1 match") && !screen.contains("echo needle"), "{screen}");
    assert!(stage.press("n").screen(90, 12).contains("echo needle"));
}

#[test]
fn a_filter_by_time_comes_to_show_a_call_that_hangs() {
    let mut day = Day { script: Script::recent(), ..Day::new() };
    day.script.prompt("Run it");
    day.ask("Bash", json!({"command": "sleep 999"}));
    let began = spanwatch_model::Time::from_millis(day.script.clock).unwrap();
    let path = day.script.path_in(&day.sandbox);
    day.script.append_to(&path);
    let (batch, bodies) = fixtures::observe_paths(&[path]);
    let mut stage = Stage::new(snapshot_of(batch, began), bodies, began);
    assert_eq!(row_with(&stage.press("f>12s\n").screen(90, 12), "sleep 999"), None);
    stage.now = began + std::time::Duration::from_secs(13);
    assert!(row_with(&stage.screen(90, 12), "sleep 999").unwrap().contains("0:13"));
}

#[test]
fn under_a_filter_each_round_of_a_loop_has_its_own_duration() {
    let mut day = Day::new();
    day.script.prompt("Try");
    for seconds in [2, 4, 6] {
        let id = day.ask("Bash", json!({"command": "make"}));
        day.script.pause(seconds).result(&id, "no");
    }
    let screen = day.stage().press("ftool:bash\n").screen(90, 14);
    let rows: Vec<&str> = screen.lines().filter(|line| line.contains("make")).collect();
    assert_eq!(rows.len(), 3, "{screen}");
    for (row, took) in rows.iter().zip(["3.0s", "5.0s", "7.0s"]) {
        assert!(row.contains(took), "{screen}");
    }
}

#[test]
fn a_very_long_result_is_read_from_its_start_to_its_end() {
    let mut day = Day::new();
    let rows: Vec<Value> = (0..40_000).map(|id| json!({"id": id})).collect();
    day.script.prompt("Query");
    day.call("mcp__db__query", json!({"query": "all"}), &Value::from(rows).to_string());
    let mut stage = day.stage();
    assert!(stage.press("\n").screen(60, 20).contains(r#"    "id": 0"#));
    assert!(stage.press("G").screen(60, 20).contains(r#""id": 39999"#));
    assert!(day.stage().press("/31337\n\n").screen(60, 20).contains(r#""id": 31337"#));
}

#[test]
fn an_applications_queries_requests_and_retrievals_have_rows_of_their_own_kind() {
    let at = |from: i64, until: i64| 1_750_000_000_000 + from..1_750_000_000_000 + until;
    let chat = json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"});
    let query = json!({"db.system.name": "sqlite", "db.query.text": "SELECT * FROM orders"});
    let get = json!({
        "http.request.method": "GET", "url.full": "http://stock/items/7",
        "http.response.status_code": 200,
    });
    let retrieval = json!({
        "openinference.span.kind": "RETRIEVER", "input.value": "refund policy",
        "retrieval.documents.0.document.content": "Within 30 days.",
        "retrieval.documents.1.document.content": "Keep the receipt.",
    });
    let embedding = json!({
        "openinference.span.kind": "EMBEDDING", "input.value": r#"{"model": "small"}"#,
        "embedding.embeddings.0.embedding.text": "refund policy",
    });
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("trace.json");
    let spans = [
        span(1, 1, 0, "POST /ask", at(0, 900), json!({})),
        span(1, 8, 1, "CreateEmbeddings", at(290, 300), embedding),
        span(1, 2, 1, "SELECT", at(0, 100), query),
        span(1, 3, 1, "GET", at(100, 300), get),
        span(1, 4, 1, "VectorStore.search", at(300, 400), retrieval),
        span(
            1,
            6,
            1,
            "POST /ask http send",
            at(0, 1),
            json!({"asgi.event.type": "http.response.body"}),
        ),
        span(1, 7, 1, "polite", at(400, 400), json!({"openinference.span.kind": "GUARDRAIL"})),
        span(1, 5, 1, "chat gpt-4o", at(400, 900), chat),
    ];
    append(&path, traces(&spans).to_string());
    let (batch, bodies) = fixtures::observe_paths(&[path]);
    let mut stage = Stage::new(snapshot_of(batch, much_later()), bodies, much_later());
    insta::assert_snapshot!("application", stage.screen(90, 13));
}

#[test]
fn an_embedding_has_no_result_and_a_step_does_not_repeat_the_input_above_it() {
    let step = json!({"openinference.span.kind": "CHAIN", "input.value": "Any refunds?"});
    let embedding = json!({
        "openinference.span.kind": "EMBEDDING", "embedding.embeddings.0.embedding.text": "refunds",
        "output.value": r#"{"object": "list", "data": [[0.5]]}"#,
    });
    let chat = json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"});
    let start = 1_700_000_000_000;
    let spans = [
        span(1, 1, 0, "answer", start..start + 30, step.clone()),
        span(1, 2, 1, "look_up", start..start + 10, step),
        span(1, 3, 2, "CreateEmbeddings", start..start + 10, embedding),
        span(1, 4, 1, "chat", start + 10..start + 30, chat),
    ];
    let sandbox = Sandbox::new();
    let path = sandbox.write("trace.json", &traces(&spans).to_string());
    let (batch, bodies) = fixtures::observe_paths(&[path]);
    let screen = Stage::new(snapshot_of(batch, much_later()), bodies, much_later()).screen(90, 12);
    assert!(!row_with(&screen, "embed refunds").unwrap().contains('·'), "{screen}");
    assert!(!row_with(&screen, "look_up").unwrap().contains("refunds"), "{screen}");
}

#[test]
fn no_part_of_a_secret_in_an_embedded_text_is_printed() {
    let text = "word ".repeat(20) + "ghp_Zx81kQv7Lm2Pw9Rt4Yb6Nc3Hd5Jf0GsAeUiO";
    let embedding = json!({
        "openinference.span.kind": "EMBEDDING", "embedding.embeddings.0.embedding.text": text,
    });
    let chat = json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"});
    let start = 1_700_000_000_000;
    let spans = [
        span(1, 1, 0, "chat", start..start + 20, chat),
        span(1, 2, 1, "CreateEmbeddings", start..start + 10, embedding),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", &traces(&spans).to_string());
    for command in ["export --format html trace.json", "events trace.json"] {
        let printed = String::from_utf8(sandbox.run(command.split(' ')).stdout).unwrap();
        assert!(printed.contains("word word") && !printed.contains("Zx81"), "{printed}");
    }
}
