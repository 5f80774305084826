//! `usage`.

use serde_json::{Value, json};

use super::{stderr, stdout};
use crate::sandbox::Sandbox;
use crate::script::Script;

/// 2025-06-15 at 23:30 UTC.
const LATE: i64 = 1_750_030_200_000;

/// A reply on `main` before midnight, and two on `fix` after it.
fn night_session(sandbox: &Sandbox) {
    let mut script = Script { clock: LATE, ..Script::old() };
    for (branch, pause) in [("main", 0), ("fix", 3600), ("fix", 60)] {
        script.pause(pause).prompt("count the orders").amend("/gitBranch", json!(branch));
        script.reply("Done.").amend("/gitBranch", json!(branch));
    }
    script.save_in(sandbox);
}

/// Each row's output tokens.
fn rows(sandbox: &Sandbox, zone: &str, args: &[&str]) -> Value {
    let output = sandbox.command(["usage", "--json"]).args(args).env("TZ", zone).output().unwrap();
    let usage: Value = serde_json::from_str(&stdout(output)).unwrap();
    let row = |row: &Value| {
        (row["key"].as_str().unwrap_or("?").to_owned(), row["totals"]["tokens"]["output"].clone())
    };
    usage["rows"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn each_request_goes_to_its_own_local_day_and_branch() {
    let sandbox = Sandbox::new();
    night_session(&sandbox);
    assert_eq!(rows(&sandbox, "UTC", &[]), json!({"2025-06-15": 5, "2025-06-16": 10}));
    assert_eq!(rows(&sandbox, "<+0545>-5:45", &[]), json!({"2025-06-16": 15}));
    assert_eq!(rows(&sandbox, "UTC", &["--by", "branch"]), json!({"fix": 10, "main": 5}));
    assert_eq!(rows(&sandbox, "UTC", &["--by", "agent"]), json!({"claude-code": 15}));
    let one_day = ["--by", "model", "--since", "2025-06-16", "--until", "2025-06-16"];
    assert_eq!(rows(&sandbox, "UTC", &one_day), json!({"claude-haiku-4-5": 10}));
}

#[test]
fn a_worktree_and_a_subfolder_belong_to_their_project() {
    let sandbox = Sandbox::new();
    let home = sandbox.home().canonicalize().unwrap();
    let shop = home.join("shop");
    sandbox.write("shop/.git/HEAD", "");
    sandbox.write("beside/.git", &format!("gitdir: {}/.git/worktrees/beside\n", shop.display()));
    let mut script = Script::old();
    for folder in ["shop/src", "beside", "shop/.claude/worktrees/gone", "blog"] {
        script.session = folder.replace('/', "-");
        script.prompt("go").amend("/cwd", json!(home.join(folder))).reply("Done.");
        script.save_in(&sandbox);
    }
    let expected = json!({shop.to_str().unwrap(): 15, home.join("blog").to_str().unwrap(): 5});
    assert_eq!(rows(&sandbox, "UTC", &["--by", "project"]), expected);
}

#[test]
fn the_table_has_short_figures_with_their_standing_a_bar_and_a_total() {
    let sandbox = Sandbox::new();
    night_session(&sandbox);
    super::configure(&sandbox, "[prices.claude-haiku-4-5]\ninput = 0\noutput = 200000\n");
    let expected = "\
DAY             REQUESTS  INPUT  OUTPUT  CACHE READ  CACHE WRITE    COST
2025-06-15 Sun         1     10       5           ?            ?  ≈$1.00 ████████████
2025-06-16 Mon         2     20      10           ?            ?  ≈$2.00 ████████████████████████
────────────────────────────────────────────────────────────────────────
total                  3     30      15           ?            ?  ≈$3.00
";
    let table = stdout(sandbox.run(["usage"]));
    assert!(table.starts_with(expected), "{table}");
}

#[test]
fn an_embedding_outside_any_conversation_counts() {
    let sandbox = Sandbox::new();
    let attributes = json!({"openinference.span.kind": "EMBEDDING", "llm.token_count.prompt": 14});
    let index = crate::script::span(1, 1, 0, "embed", LATE..LATE + 10, attributes);
    super::receive_and_kill(&sandbox, &[index]);
    assert_eq!(sandbox.json(&["usage", "--json"], &[])["totals"]["tokens"]["input"], 14);
}

#[test]
fn an_empty_or_reversed_period_is_said() {
    let sandbox = Sandbox::new();
    night_session(&sandbox);
    let later = sandbox.run(["usage", "--since", "2025-07-01"]);
    assert_eq!(stdout(later), "No usage since 2025-07-01.\n");
    let reversed = sandbox.run(["usage", "--since", "2025-07-01", "--until", "2025-06-01"]);
    assert!(!reversed.status.success() && stderr(&reversed).contains("is after --until"));
}

#[test]
fn a_total_is_a_lower_bound_if_a_run_reports_tokens_and_no_cost() {
    let result = |session: &str, run: u64, so_far: u64| {
        let model = json!({"inputTokens": so_far, "outputTokens": so_far, "costUSD": so_far});
        json!({
            "type": "result", "subtype": "success", "session_id": session, "uuid": so_far.to_string(),
            "usage": {"input_tokens": run, "output_tokens": run}, "modelUsage": {"claude-x": model},
        })
    };
    let codex = [
        json!({"type": "thread.started", "thread_id": "thread"}),
        json!({"type": "turn.started"}),
        json!({"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 10}}),
    ];
    // What the first run of a resumed session cost cannot be told from what came before it.
    let resumed = [result("resumed", 1, 5), result("resumed", 2, 7)];
    let fresh = [result("fresh", 1, 1), result("fresh", 2, 3)];

    let sandbox = Sandbox::new();
    let save = |name: &str, lines: &[Value]| {
        sandbox.write(name, &String::from_iter(lines.iter().map(|line| format!("{line}\n"))))
    };
    let (codex, resumed) = (save("codex.jsonl", &codex), save("resumed.jsonl", &resumed));
    let fresh = save("fresh.jsonl", &fresh);
    for (paths, cost, standing) in [
        (vec![fresh.clone()], 3.0, "measured"),
        (vec![fresh, codex], 3.0, "at_least"),
        (vec![resumed], 2.0, "at_least"),
    ] {
        for command in ["usage", "summary"] {
            let totals = &sandbox.json(&[command, "--json"], &paths)["totals"];
            assert_eq!(totals["cost_usd"], cost, "{command} {paths:?}");
            assert_eq!(totals["cost_standing"], standing, "{command} {paths:?}");
        }
    }
}
