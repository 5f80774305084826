//! `permissions`, its page, and the count beside a pending prompt.

use std::path::PathBuf;

use serde_json::{Value, json};
use spanwatch_ingest::formats::hooks::Envelope;
use spanwatch_model::Time;
use spanwatch_ui::Command;

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::screens::{Stage, snapshot_of};
use crate::script::Script;

impl Script {
    /// A call that a person approved after this many seconds.
    fn approved(&mut self, tool: &str, input: Value, seconds: i64) -> &mut Script {
        let id = self.asking(tool, input);
        self.pause(seconds - 1).line("call-started", json!({"toolUseId": id, "name": tool}));
        let decision = json!({"decision": "accept", "source": "user_temporary"});
        self.result(&id, "ok").amend("/permissionDecision", decision)
    }

    fn approved_command(&mut self, command: &str, seconds: i64) -> &mut Script {
        self.approved("Bash", json!({"command": command}), seconds)
    }

    fn denied(&mut self, tool: &str, input: Value) -> &mut Script {
        let id = self.asking(tool, input);
        self.result(&id, "The user doesn't want to proceed with this tool use.");
        self.amend("/message/content/0/is_error", true.into()).prompt("go on")
    }
}

fn groups(sandbox: &Sandbox, flags: &[&str], paths: &[PathBuf]) -> Vec<Value> {
    let mut report = sandbox.json(&[&["permissions", "--json"], flags].concat(), paths);
    serde_json::from_value(report["groups"].take()).unwrap()
}

/// Its rules, or the reason for none.
fn proposal(group: &Value) -> String {
    let rules: Vec<String> = serde_json::from_value(group["rules"].clone()).unwrap();
    group["no_rule"]["reason"].as_str().map_or(rules.join(" + "), str::to_owned)
}

/// Each call is asked about in one session, and is in a group with this proposal.
#[track_caller]
fn check(sandbox: &Sandbox, path: PathBuf, expected: &[(&str, &str)]) {
    let groups = groups(sandbox, &[], &[path]);
    let has = |group: &&Value, call: &str| {
        group["asked"].as_array().unwrap().iter().any(|asked| asked["call"] == call)
    };
    for &(call, expected) in expected {
        let found = groups.iter().find(|group| has(group, call)).map(proposal);
        assert_eq!(found.as_deref(), Some(expected), "{call}");
    }
}

/// A Codex rollout in which each command leaves the sandbox after a pause of five seconds.
fn rollout(sandbox: &Sandbox, commands: &[&str]) -> PathBuf {
    let mut text = String::new();
    let mut second = 0;
    let mut add = |pause: i64, kind: &str, payload: Value| {
        second += pause;
        let timestamp = jiff::Timestamp::from_second(1_750_000_000 + second).unwrap().to_string();
        text += &format!("{}\n", json!({"timestamp": timestamp, "type": kind, "payload": payload}));
    };
    add(0, "session_meta", json!({"id": "thread", "cwd": "/work/api", "cli_version": "0.130.0"}));
    add(0, "event_msg", json!({"type": "task_started", "turn_id": "turn"}));
    add(0, "turn_context", json!({"turn_id": "turn", "approval_policy": "on-request"}));
    add(0, "event_msg", json!({"type": "user_message", "message": "go"}));
    for (index, command) in commands.iter().enumerate() {
        let id = format!("call-{index}");
        let arguments = json!({"cmd": command, "sandbox_permissions": "require_escalated"});
        let call = json!({
            "type": "function_call", "name": "exec_command", "call_id": id,
            "arguments": arguments.to_string(),
        });
        add(1, "response_item", call);
        let output =
            "Chunk ID: a\nWall time: 0.0000 seconds\nProcess exited with code 0\nOutput:\n";
        add(
            5,
            "response_item",
            json!({"type": "function_call_output", "call_id": id, "output": output}),
        );
    }
    add(1, "event_msg", json!({"type": "task_complete", "turn_id": "turn"}));
    sandbox.write("rollout.jsonl", &text)
}

fn lint_and_push() -> Script {
    let mut script = Script::old();
    script.prompt("go").approved_command("npm run lint", 10).approved_command("npm test", 25);
    script.approved_command("npm run lint -- --fix", 20).approved_command("rm -r dist", 90);
    script
        .ran("npm run lint -- --quiet && ls", "ok")
        .denied("Bash", json!({"command": "git push origin"}));
    script
}

#[test]
fn the_rule_that_saves_most_waiting_comes_first_with_what_else_it_allows() {
    let sandbox = Sandbox::new();
    let path = lint_and_push().save_in(&sandbox);
    let groups = groups(&sandbox, &[], &[]);
    let proposals: Vec<String> = groups.iter().map(proposal).collect();
    assert_eq!(proposals, ["Bash(npm run lint *)", "Bash(npm test *)", "deletes", "denied"]);
    assert_eq!([&groups[0]["prompts"], &groups[0]["waited_ms"]], [2, 30_000]);
    assert_eq!(
        groups[0]["also_allowed"],
        json!([{"call": "npm run lint -- --quiet (in a script)", "count": 1}])
    );

    let output = sandbox.command(["permissions"]).arg(path).output().unwrap();
    insta::assert_snapshot!(String::from_utf8(output.stdout).unwrap());
    let settings = fixtures::files_under(&sandbox.home().join(".claude"));
    assert_eq!(settings.len(), 1, "only the transcript is there");
}

#[test]
fn claude_code_gets_a_rule_for_each_part_that_needs_one() {
    let expected = [
        ("make test 2>&1 | tail -5; echo done", "Bash(make test *)"),
        ("cd web && timeout 60 npm test", "Bash(npm test *)"),
        (
            "git add . && git commit -m \"$(cat <<'EOF'\nrm it\nEOF\n)\"",
            "Bash(git add *) + Bash(git commit *)",
        ),
        ("# why\nmake test", "Bash(make test *)"),
        ("git push origin main", "Bash(git push origin main)"),
        ("python3 scripts/smoke.py -v", "Bash(python3 scripts/smoke.py *)"),
        ("make test && rm -r out", "deletes"),
        ("echo $(sudo ls)", "raises_rights"),
        ("cat x | python3", "runs_anything"),
        ("make test > log", "redirect"),
        ("CI=1 make test", "variables"),
        ("make test &", "shell_syntax"),
        ("(make test)", "shell_syntax"),
        ("make 'test", "shell_syntax"),
        ("cd web && git commit", "shell_syntax"),
        ("cd a && make test && cd b", "shell_syntax"),
        ("make test {a,b}", "shell_syntax"),
        ("cp -r a b", "shell_syntax"),
        ("touch *.txt", "shell_syntax"),
        ("touch ../x", "outside_project"),
        ("ls", "no_such_rule"),
    ];
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    script.prompt("go");
    for (command, _) in expected {
        script.approved_command(command, 3);
    }
    check(&sandbox, script.save_in(&sandbox), &expected);
}

#[test]
fn claude_code_gets_rules_for_files_hosts_and_servers() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    script.prompt("go");
    for path in ["src/a/b.py", "README.md", ".git/config", "docs/x.md", "[id]/x.js"] {
        let edit =
            json!({"file_path": format!("/work/api/{path}"), "old_string": "", "new_string": "a"});
        script.approved("Edit", edit, 3);
    }
    script.denied("Write", json!({"file_path": "/work/api/docs/y.md", "content": ""}));
    script.approved("Read", json!({"file_path": "/etc/hosts"}), 3);
    script.approved("WebFetch", json!({"url": "https://ann@Docs.example.com:8/a"}), 3);
    script.approved("mcp__tracker__read", json!({}), 3);
    script.approved("mcp__tracker__deleteTicket", json!({}), 3);
    let expected = [
        ("Edit /work/api/src/a/b.py", "Edit(//work/api/src/**)"),
        ("Edit /work/api/README.md", "Edit(//work/api/README.md)"),
        ("Edit /work/api/.git/config", "protected"),
        ("Edit /work/api/docs/x.md", "denied"),
        ("Edit /work/api/[id]/x.js", "too_particular"),
        ("Read /etc/hosts", "Read(//etc/hosts)"),
        ("WebFetch docs.example.com", "WebFetch(domain:docs.example.com)"),
        ("mcp__tracker__read", "mcp__tracker__read"),
        ("mcp__tracker__deleteTicket", "deletes"),
    ];
    check(&sandbox, script.save_in(&sandbox), &expected);
}

#[test]
fn codex_needs_a_rule_for_every_part_and_its_prompts_are_inferred() {
    let make = r#"prefix_rule(pattern=["make", "test"], decision="allow")"#;
    let both = format!(r#"{make} + prefix_rule(pattern=["tail"], decision="allow")"#);
    let expected = [
        ("make test -j4", make),
        ("make test | tail -5", &both),
        ("make test 2>&1", "redirect"),
        ("make test *.c", "shell_syntax"),
        ("git push origin main", "too_particular"),
        ("bash -c ls", "runs_anything"),
    ];
    let sandbox = Sandbox::new();
    let path = rollout(&sandbox, &expected.map(|(command, _)| command));
    check(&sandbox, path.clone(), &expected);
    let first = &groups(&sandbox, &[], &[path])[0];
    assert_eq!([&first["prompts_standing"], &first["waited_standing"]], ["estimated"; 2]);
}

#[test]
fn a_denial_rules_a_rule_out_from_any_time_agent_or_wrapper() {
    let sandbox = Sandbox::new();
    let mut old = Script { session: "old".into(), ..Script::old() };
    old.prompt("go").denied("Bash", json!({"command": "env CI=1 /usr/bin/make deploy --now"}));
    let mut recent = Script::recent();
    recent.prompt("go").approved_command("make deploy", 9).approved_command("make test", 3);
    let paths =
        [old.save_in(&sandbox), recent.save_in(&sandbox), rollout(&sandbox, &["make deploy"])];

    let lately = groups(&sandbox, &["--since", "7d"], &paths);
    assert_eq!(Vec::from_iter(lately.iter().map(proposal)), ["Bash(make test *)", "denied"]);
    assert_eq!(lately[1]["no_rule"]["evidence"], "env CI=1 /usr/bin/make deploy --now");
    let ever = groups(&sandbox, &["--since", "2025-01-01"], &paths);
    assert_eq!(proposal(ever.iter().find(|group| group["agent"] == "codex").unwrap()), "denied");
    assert!(!sandbox.run(["permissions", "--since", "lately"]).status.success());
}

#[test]
fn prompts_that_were_open_together_count_their_time_once() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    script.prompt("go");
    let ids =
        ["a", "b"].map(|name| script.asking("Bash", json!({"command": format!("touch {name}")})));
    script.pause(58);
    for id in &ids {
        script.line("call-started", json!({"toolUseId": id, "name": "Bash"}));
    }
    for id in &ids {
        let decision = json!({"decision": "accept", "source": "user_temporary"});
        script.result(id, "").amend("/permissionDecision", decision);
    }
    script.save_in(&sandbox);
    let touch = &groups(&sandbox, &[], &[])[0];
    assert_eq!([&touch["prompts"], &touch["waited_ms"]], [2, 61_000]);
}

#[test]
fn where_nothing_marks_prompts_a_slow_edit_is_a_guess_and_a_slow_command_is_not_counted() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    script.prompt("go").call("slow", "make test").pause(60).result("slow", "ok");
    let edit = script.asking("Write", json!({"file_path": "/work/api/a.py", "content": ""}));
    script.pause(60).result(&edit, "ok").save_in(&sandbox);
    let report = sandbox.json(&["permissions", "--json"], &[]);
    let totals = json!({
        "prompts": 1, "prompts_standing": "estimated",
        "waited_ms": 61_000, "waited_standing": "estimated",
    });
    assert_eq!((&report["totals"], &report["possible_prompts"]), (&totals, &json!(1)));
}

#[test]
fn the_page_copies_the_selected_rule_and_has_none_for_a_deletion() {
    let sandbox = Sandbox::new();
    let (batch, bodies) = fixtures::observe_paths(&[lint_and_push().save_in(&sandbox)]);
    let now = fixtures::much_later();
    let mut stage = Stage::new(snapshot_of(batch, now), bodies, now);
    insta::assert_snapshot!(stage.press("a").screen(100, 26));
    assert_eq!(
        stage.press("y").app.take_commands(),
        [Command::Copy("Bash(npm run lint *)".into())]
    );
    assert_eq!(stage.press("jjy").app.take_commands(), []);
    assert!(stage.press("\t").screen(100, 26).contains("No permission prompts"));
    for (width, height) in [(1, 1), (3, 4), (12, 5), (30, 8)] {
        assert_eq!(stage.press("\t").screen(width, height).lines().count(), usize::from(height));
    }
}

#[test]
fn a_pending_prompt_says_how_often_it_came_up_today_in_any_session() {
    let sandbox = Sandbox::new();
    let mut yesterday = Script { session: "yesterday".into(), ..Script::old() };
    yesterday.pause(-86_400).prompt("go").approved_command("npm run lint", 3);
    let mut earlier = lint_and_push();
    let hook = |event: &str| {
        let payload = json!({
            "hook_event_name": event, "session_id": "live", "cwd": "/work/api",
            "tool_name": "Bash", "tool_input": {"command": "npm run lint -- src"},
        });
        let at = Time::from_millis(earlier.clock + 60_000).unwrap();
        let envelope =
            Envelope { at, id: event.into(), agent: Some("claude-code"), breakpoint: None };
        envelope.wrap(&payload.to_string()) + "\n"
    };
    let hooks =
        sandbox.write("hooks.jsonl", &(hook("UserPromptSubmit") + &hook("PermissionRequest")));
    let now = Time::from_millis(earlier.clock + 61_000).unwrap();
    let paths = [yesterday.save_in(&sandbox), earlier.save_in(&sandbox), hooks];
    let (batch, bodies) = fixtures::observe_paths(&paths);
    let screen = Stage::new(snapshot_of(batch, now), bodies, now).screen(140, 30);
    assert!(screen.contains("npm run lint -- src · asked 3 times today"), "{screen}");
}
