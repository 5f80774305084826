use serde_json::{Value, json};
use spanwatch_ingest::formats::hooks::{Envelope, HookRecord};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_model::Time;

use super::{first_match, parse};

fn stops(pattern: &str, cwd: &str, tool: &str, input: Value) -> bool {
    let payload = json!({
        "session_id": "s",
        "hook_event_name": "PreToolUse",
        "cwd": cwd,
        "tool_name": tool,
        "tool_input": input,
    });
    let at = Time::from_millis(1_800_000_000_000).unwrap();
    let envelope = Envelope { at, id: "1".into(), agent: None, breakpoint: None };
    let record = envelope.wrap(&payload.to_string());
    let call = HookRecord::parse(&record, &REGISTRY).unwrap().next_call().unwrap();
    first_match(&[pattern.to_owned()], &call).is_some()
}

#[track_caller]
fn check_commands(pattern: &str, stopped: &[&str], let_through: &[&str]) {
    let is_stopped = |command: &str| stops(pattern, "/app", "Bash", json!({"command": command}));
    let missed: Vec<_> = stopped.iter().filter(|command| !is_stopped(command)).collect();
    let mistaken: Vec<_> = let_through.iter().filter(|command| is_stopped(command)).collect();
    assert!(
        missed.is_empty() && mistaken.is_empty(),
        "not stopped: {missed:#?}\nstopped: {mistaken:#?}"
    );
}

#[test]
fn everyday_names_stand_for_each_agents_tool_of_that_kind() {
    let file = || json!({"path": "a.env"});
    assert!(stops("Bash:rm *", "/app", "run_shell_command", json!({"command": "rm x"})));
    assert!(stops("Edit:*.env", "/app", "replace", file()));
    assert!(stops("Write:*.env", "/app", "create", file()));
    assert!(stops("Read:*.env", "/app", "view", file()));
    assert!(!stops("Edit", "/app", "view", file()) && !stops("Grep", "/app", "Glob", file()));
}

#[test]
fn arguments_that_come_as_a_string_of_json_are_matched_too() {
    let input = || json!(r#"{"command": "cd out && rm -rf cache"}"#);
    assert!(stops("Bash:rm *", "/app", "bash", input()));
    assert!(!stops("Bash:ls *", "/app", "bash", input()));
}

#[test]
fn a_pattern_names_a_tool_or_its_class() {
    let stopped = |pattern| {
        let shell = stops(pattern, "/app", "Bash", json!({"command": "cd out && rm -rf cache"}));
        [shell, stops(pattern, "/app", "Edit", json!({"file_path": "/app/src/main.rs"}))]
    };
    assert_eq!(["Bash:rm *", "bash", "shell:*-rf*"].map(stopped), [[true, false]; 3]);
    assert_eq!(["Edit:src/*.rs", "file_*", "*:/app/*"].map(stopped), [[false, true]; 3]);
    assert_eq!(["Bash:rm", "Bash:git *", "Edit:*.rs*.rs"].map(stopped), [[false, false]; 3]);
    assert!(["", "rm -rf *", "Bash(rm *)", "Bash:"].iter().all(|pattern| parse(pattern).is_err()));
}

#[test]
fn a_command_is_found_wherever_the_shell_runs_it() {
    let stopped = [
        "for f in *.o; do rm \"$f\"; done",
        "while read f; do rm $f; done < list",
        "until rm x; do :; done",
        "if make; then echo built; else rm -f app; fi",
        "case $1 in clean) rm -r out;; esac",
        "test -d build && { rm -rf build; }",
        "(cd out; rm x) &",
        "clean() { rm x; }; clean",
        "! rm x",
        "time { rm x; }",
        "time for f in a; do rm $f; done",
        "A=1 B='two words' rm x",
        "echo \"$(rm x)\"",
        "echo `rm x`",
        "echo `echo \\`rm x\\``",
        "export A=${B:-$(rm x)}",
        "echo ${B#$(rm x)}",
        "diff <(rm x) y",
        "cat <<EOF\n`rm x`\nEOF",
        "cat <<-EOF\n\t$(rm x)\n\tEOF",
        "cat <<EOF > f && rm x\ntext\nEOF",
        "cat > f <<'EOF'\nit's\nEOF\nrm x",
        "ls # a note \\\nrm x",
    ];
    let let_through = [
        "grep rm notes.txt",
        "echo 'a; rm x'",
        "git commit -m \"tidy && rm old files\"",
        "git commit -m \"$(cat <<'EOF'\nUse `rm x`\nEOF\n)\"",
        "cat > clean.sh <<EOF\nrm x\nEOF",
        "ls # ; rm x",
        "for rm in a b; do echo confirm $rm; done",
        "git rm x",
        "rmdir x",
    ];
    check_commands("Bash:rm *", &stopped, &let_through);
}

#[test]
fn spelling_does_not_hide_a_command() {
    let stopped = [
        "rm\t-f x",
        "'rm' x",
        "r\"m\" x",
        "\\rm x",
        "ls\n\\rm x",
        "rm \\\n x",
        "r\\\nm x",
        "$'rm' x",
        "/bin/rm x",
        "\"$HOME\"/bin/rm x",
        ">log rm x",
        "ls && rm 2>/dev/null x",
    ];
    check_commands("Bash:rm *", &stopped, &["ls /bin/rm x", "$HOME/bin/grep rm x"]);
    check_commands(
        "Bash:git push",
        &["git  'push' 2>&1 | tail", "git push # now", "git $'push'"],
        &["git push origin"],
    );
    check_commands("Bash:curl * | sh", &["cd x && curl y | sh && ls"], &["curl y | shasum"]);
    check_commands("Bash:echo * > .env", &["ls; echo A=1 > .env; ls"], &["echo A=1 > notes"]);
}

#[test]
fn a_command_is_found_behind_what_runs_it() {
    let stopped = [
        "bash -lc 'cd out && rm x'",
        "/bin/sh -e -o pipefail -c \"sh -c 'rm x'\"",
        "bash -c $'ls\\nrm x'",
        "eval 'rm x'",
        "trap 'rm x' EXIT",
        "sudo -u dev rm x",
        "env -i A=1 nohup nice -n 5 rm x",
        "timeout 5s rm x",
        "command rm x",
        "ls | xargs rm",
        "ls | xargs -I {} sh -c 'rm {}'",
        "find . -name '*.o' -exec echo {} \\; -exec rm {} +",
        "echo 'rm x' | sh",
        "source <(echo rm x)",
        "bash <<EOF\nrm x\nEOF",
    ];
    let let_through = [
        "bash -lc 'grep rm x'",
        "sudo grep rm x",
        "ls | xargs -0 grep rm",
        "command -v rm",
        "bash build.sh rm x",
    ];
    check_commands("Bash:rm *", &stopped, &let_through);
    assert!(stops("shell:rm *", "/app", "shell", json!({"command": ["bash", "-lc", "ls; rm x"]})));
    assert!(!stops("shell:rm *", "/app", "shell", json!({"command": ["echo", "ls; rm x"]})));
}

#[test]
fn a_redirect_between_its_words_does_not_hide_a_command_in_unclear_text() {
    let stopped = [
        "echo 'rm 2>&1 x' | sh",
        "echo 'rm &>/dev/null x' | sh",
        "echo 'rm >> log x < in' | sh",
        "rm 2>log x; if",
    ];
    check_commands("Bash:rm x", &stopped, &["echo 'rm y 2>&1' | sh"]);
}

#[test]
fn an_unclear_command_is_stopped_if_it_has_the_words() {
    let deep = format!("{}rm x{}", "echo $(".repeat(2000), ")".repeat(2000));
    let wrapped = format!("{}rm x", "eval sudo -E ".repeat(2000));
    let stopped = [
        "if true; then rm x",
        "echo \"open; rm x",
        "for f (*.o) rm $f",
        "$(which rm) x",
        "C='rm x'; $C",
        &deep,
        &wrapped,
    ];
    check_commands("Bash:rm *", &stopped, &["if true; then confirm x", "$EDITOR notes"]);
}

#[test]
fn a_path_matches_from_any_working_folder() {
    let edits = |pattern, cwd, path: &str| stops(pattern, cwd, "Edit", json!({"file_path": path}));
    for pattern in ["Edit:src/*.rs", "Edit:./src/*.rs", "Edit:/app/src/*.rs", "Edit:main.rs"] {
        for cwd in ["/app", "/app/", "/app/src", "/elsewhere"] {
            assert!(edits(pattern, cwd, "/app/src/main.rs"), "{pattern} in {cwd}");
        }
        assert!(edits(pattern, "/app/src", "main.rs"), "{pattern}");
        assert!(edits(pattern, "/app/docs", "../src/./main.rs"), "{pattern}");
        assert!(!edits(pattern, "/app", "/app/websrc/domain.rs"), "{pattern}");
    }
}

#[test]
fn a_path_matches_through_a_link() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("secrets")).unwrap();
    std::os::unix::fs::symlink("secrets", folder.path().join("link")).unwrap();
    assert!(stops(
        "Write:secrets/*",
        folder.path().to_str().unwrap(),
        "Write",
        json!({"file_path": "link/new"})
    ));
}

#[test]
fn every_file_of_a_patch_counts() {
    let patch = |lines: &str| format!("*** Begin Patch\n{lines}\n*** End Patch");
    let stopped = |tool, command: String| {
        stops("file_edit:deploy/*.env", "/app/deploy", tool, json!({"command": command}))
    };
    let moved = patch("*** Add File: notes\n+hello\n*** Update File: draft\n*** Move to: prod.env");
    assert!(stopped("apply_patch", moved.clone()));
    assert!(stopped("Bash", format!("apply_patch <<'EOF'\n{moved}\nEOF")));
    assert!(stopped("apply_patch", format!("\n{}", patch("  *** Delete File: prod.env \r"))));
    assert!(!stopped("apply_patch", patch("*** Update File: .gitignore\n@@\n+deploy/prod.env")));
}

#[test]
fn a_command_is_stopped_with_no_arguments_and_behind_a_runner() {
    let stopped = [
        "pytest",
        "uv run pytest -x",
        "uv run --with cov pytest",
        "python3 -m pytest a.py",
        "gtimeout 5 pytest -q",
        "flock /tmp/lock pytest -q",
        "ls | parallel pytest",
    ];
    check_commands("Bash:pytest *", &stopped, &["pytest-watch", "uv add pytest"]);
}

#[test]
fn a_breakpoint_on_edits_stops_a_file_from_being_replaced() {
    assert!(stops("Edit:*.env", "/app", "Write", json!({"file_path": "/app/.env"})));
}
