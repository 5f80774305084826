use spanwatch_model::{Time, Tokens, Usage};

use super::*;

/// `prompt` is the whole prompt, and `read` and `written` are parts of it.
fn purchase(model: &str, [prompt, read, written, output]: [u64; 4]) -> Purchase<'_> {
    let tokens = Tokens::from_inclusive(Some(prompt), Some(output), Some(read), Some(written));
    Purchase::new(model, on("2027-01-01"), tokens.into())
}

fn on(date: &str) -> Time {
    let midday: jiff::Timestamp = format!("{date}T12:00:00Z").parse().expect("a date");
    Time::from_millis(midday.as_millisecond()).expect("after 1970")
}

fn list(overrides: &str) -> List {
    List::new(&toml::from_str(overrides).expect("valid overrides"))
}

#[track_caller]
fn check(list: &List, purchase: Purchase<'_>, usd: Option<f64>) {
    assert_eq!(list.cost(&purchase), usd.and_then(Cost::from_usd), "{purchase:?}");
}

#[test]
fn each_bucket_has_its_rate() {
    let plain = purchase("claude-opus-4-8", [10_000, 0, 0, 1_000]);
    let (list, cached) = (list(""), purchase("claude-opus-4-8", [54_007, 50_000, 4_000, 300]));
    check(&list, cached, Some(0.057535));
    check(
        &list,
        Purchase { usage: Usage { cache_write_1h: Some(3_000), ..cached.usage }, ..cached },
        Some(0.068785),
    );
    check(
        &list,
        Purchase { usage: Usage { web_searches: Some(3), ..plain.usage }, ..plain },
        Some(0.105),
    );
    check(&list, purchase("gpt-5", [20_000, 15_000, 0, 2_000]), Some(0.028125));
}

#[test]
fn a_long_prompt_reprices_the_whole_request() {
    let list = list("");
    check(&list, purchase("claude-sonnet-4-5", [200_000, 190_000, 0, 1_000]), Some(0.102));
    check(&list, purchase("claude-sonnet-4-5", [200_001, 190_000, 0, 1_000]), Some(0.196506));
    check(&list, purchase("gpt-6.3-astra", [272_000, 0, 0, 1_000]), Some(2.216));
    check(&list, purchase("gpt-6.3-astra", [300_000, 0, 0, 1_000]), Some(4.86));
}

#[test]
fn a_request_is_priced_on_its_own_date() {
    let (list, long) = (list(""), purchase("claude-opus-4-6", [300_000, 0, 0, 1_000]));
    for (date, usd) in [("2026-03-01", 3.0375), ("2026-04-01", 1.525), ("2026-03-12", 3.0375)] {
        check(&list, Purchase { at: on(date), ..long }, Some(usd));
    }
}

#[test]
fn tiers_of_service_speed_and_region_change_the_price() {
    let (list, gpt) = (list(""), purchase("gpt-5.5", [10_000, 0, 0, 1_000]));
    check(&list, gpt, Some(0.08));
    check(&list, Purchase { service_tier: Some("priority"), ..gpt }, Some(0.20));
    let opus = Purchase { model: "claude-opus-4-8", ..gpt };
    check(&list, Purchase { speed: Some("fast"), ..opus }, Some(0.15));
    check(&list, Purchase { region: Some("us"), ..opus }, Some(0.0825));
    check(&list, Purchase { speed: Some("fast"), model: "claude-sonnet-5", ..opus }, None);
    check(&list, Purchase { service_tier: Some("priority"), at: on("2026-07-22"), ..gpt }, None);
}

#[test]
fn names_are_understood_but_never_guessed() {
    let list = list("");
    let per_hundred_thousand = [
        ("claude-sonnet-4-5@20250929", Some(0.3)),
        ("claude-opus-5[1m]", Some(0.5)),
        ("anthropic/claude-opus-4.8", Some(0.5)),
        // By this date Google sends its requests to a newer model, and bills them at that one's rate.
        ("models/gemini-2.5-pro", Some(0.15)),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Some(0.33)),
        ("anthropic/claude-opus-5.6-20261201[1m]", Some(0.4)),
        ("us.anthropic.claude-opus-5-6", Some(0.44)),
        ("global.anthropic.claude-opus-5-6-v1:0", Some(0.4)),
        ("gemini-2.5-pro-preview-06-05", Some(0.15)),
        ("claude-opus-4-10", None),
        ("gpt-5-ultra", None),
        ("opus", None),
        ("claude-opus-4-9", None),
        ("codex-auto-review", None),
    ];
    for (model, usd) in per_hundred_thousand {
        check(&list, purchase(model, [100_000, 0, 0, 0]), usd);
    }
    check(
        &list,
        Purchase { provider: Some("my-proxy"), ..purchase("gpt-5", [100_000, 0, 0, 0]) },
        Some(0.125),
    );
    let windows = ["claude-haiku-4-5", "claude-haiku-4-5[1m]", "gpt-6.2-sol", "opus"]
        .map(|m| list.context_window(m));
    assert_eq!(windows, [Some(200_000), Some(1_000_000), Some(1_050_000), None]);
}

#[test]
fn the_users_rates_come_first() {
    let list = list(
        "gpt-5 = { input = 1, output = 2 }\nlocal = { input = 0, output = 0, context_window = 8192 }",
    );
    check(&list, purchase("gpt-5-2025-08-07", [1_000_000, 500_000, 0, 1_000_000]), Some(3.0));
    check(&list, purchase("ollama/local", [10, 0, 0, 10]), Some(0.0));
    assert_eq!(list.context_window("local"), Some(8192));
    assert!(toml::from_str::<Overrides>("a = { input = -1, output = 1 }").is_err());
}

#[test]
fn the_users_rates_leave_the_listed_context_window() {
    let own = list("[claude-haiku-4-5]\ninput = 1\noutput = 2");
    assert_eq!(own.context_window("claude-haiku-4-5"), Some(200_000));
}
