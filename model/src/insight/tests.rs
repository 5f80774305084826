//! The rules, on sessions made up of facts.

use std::time::Duration;

use super::*;
use crate::fact::BodyError;
use crate::fact::{
    BodyStore, Cause, Channel, Content, Cost, Counted, Dialect, Fact, Field, Hint, Key, Kind,
    Location, Observation, Outcome, Purpose, Remedy, Role, Time, Tokens, Usage,
};
use crate::session::{Session, World};
use crate::tree::{Figure, PriceList, Prices, Purchase};

static DIALECT: Dialect =
    Dialect { name: "test", channel: Channel::Transcript, counts: Counted::all(), expects: &[] };
static HIDDEN: Remedy = Remedy::new(Cause::Redacted, "hidden", &[]);

fn at(seconds: u64) -> Time {
    Time::MIN + Duration::from_secs(1_800_000_000 + seconds)
}

/// A dollar for each million tokens, a tenth of that from the cache, and no price for any model but
/// `known`.
struct Flat;

impl PriceList for Flat {
    fn cost(&self, purchase: &Purchase<'_>) -> Option<Cost> {
        let tokens = purchase.usage.tokens;
        let full = tokens.total()? as f64 - 0.9 * tokens.cache_read.unwrap_or(0) as f64;
        Cost::from_usd(full / 1e6).filter(|_| purchase.model == "known")
    }

    fn context_window(&self, model: &str) -> Option<u64> {
        (model == "known").then_some(100_000)
    }
}

struct Inline;

impl BodyStore for Inline {
    fn text(&self, content: &Content) -> Result<String, BodyError> {
        Ok(content.preview().to_string())
    }

    fn record(&self, _: Location) -> Result<String, BodyError> {
        Err(BodyError::Evicted)
    }
}

/// Writes a session one step after another. Each request and each call takes a second.
struct Script {
    facts: Vec<Fact>,
    agent: Key,
    clock: u64,
}

impl Script {
    fn new() -> Script {
        let mut script = Script { facts: Vec::new(), agent: Key::new(Role::Turn, ""), clock: 0 };
        script.turn();
        script
    }

    fn add(&mut self, kind: Kind, role: Role, change: impl FnOnce(Fact) -> Fact) -> Key {
        let key = Key::new(role, self.facts.len().to_le_bytes());
        self.facts.push(change(
            Fact::new(kind, &DIALECT, key).with_id(format!("{key:?}")).starting(at(self.clock)),
        ));
        key
    }

    fn turn(&mut self) {
        self.agent = self
            .add(Kind::Turn, Role::Turn, |turn| turn.with([Content::inline(Field::Prompt, "go")]));
    }

    fn timed(
        &mut self,
        kind: Kind,
        role: Role,
        parent: Key,
        change: impl FnOnce(Fact) -> Fact,
    ) -> Key {
        let end = at(self.clock + 1);
        let key = self.add(kind, role, |fact| {
            change(fact.under(parent).until(end).ended(Outcome::Completed))
        });
        self.clock += 1;
        key
    }

    fn request(&mut self, model: &str, [input, cache_read, cache_write]: [u64; 3]) -> Key {
        let [input, output, cache_read, cache_write] =
            [input, 0, cache_read, cache_write].map(Some);
        let usage = Usage::from(Tokens { input, output, cache_read, cache_write });
        self.timed(Kind::Request, Role::Request, self.agent, |request| {
            request.named(model).used(usage)
        })
    }

    fn call(&mut self, request: Key, input: &str, output: Content, outcome: Outcome) -> Key {
        let (name, input) = input.split_once(' ').expect("a tool and its input");
        let contents = [Content::inline(Field::Input, input), output];
        self.timed(Kind::Tool, Role::Tool, request, |call| {
            call.named(name).with(contents).ended(outcome)
        })
    }

    /// Each step is `tool input > output`, and fails if its output starts with `!`.
    fn steps<'a>(mut self, steps: impl IntoIterator<Item = &'a str>) -> Script {
        for step in steps {
            let (input, output) = step.split_once(" > ").expect("an output");
            let outcome =
                if output.starts_with('!') { Outcome::Failed } else { Outcome::Completed };
            let output = match output {
                "withheld" => Content::withheld(Field::Output, &HIDDEN),
                output => Content::inline(Field::Output, output),
            };
            let request = self.request("known", [100, 0, 0]);
            self.call(request, input, output, outcome);
        }
        self
    }

    fn world(&self) -> World {
        let mut world = World::default();
        let addressed =
            |fact: &Fact| (Key::new(Role::Session, "s"), Observation::Fact(fact.clone()));
        world.add(self.facts.iter().map(addressed).collect(), None);
        world
    }

    fn session(&self) -> Session {
        let mut world = self.world();
        // The first view is made without prices, as the viewer's is.
        world.sessions(at(self.clock));
        world.set_prices(Prices::new(Flat));
        Session::clone(&world.sessions(at(self.clock))[0])
    }

    fn rules(&self) -> Vec<Rule> {
        self.session().findings(at(self.clock)).iter().map(|finding| finding.rule).collect()
    }
}

fn seconds(split: TimeSplit) -> [u64; 5] {
    [Phase::Model, Phase::Tools, Phase::You, Phase::Retries, Phase::Unaccounted]
        .map(|phase| split.part(phase).value().expect("a part is known").as_secs())
}

#[test]
fn overlapping_work_is_counted_once_and_an_open_turn_runs_to_now() {
    let mut script = Script::new();
    let turn = script.agent;
    script.timed(Kind::Request, Role::Request, turn, |request| request.ended(Outcome::Failed));
    script.clock += 2;
    let request = script.request("known", [1, 0, 0]);
    script.clock += 1;
    for _ in 0..2 {
        script.add(Kind::Tool, Role::Tool, |call| call.under(request).until(at(9)));
    }
    script.clock = 8;
    let call = script.add(Kind::Tool, Role::Tool, |call| call.under(request));
    script.add(Kind::Wait, Role::Wait, |wait| wait.under(call).asked());

    let session = script.session();
    assert_eq!(seconds(session.time_split(at(20))), [1, 3, 12, 3, 1]);
    assert_eq!(seconds(session.at(at(7)).time_split(at(7))), [1, 2, 0, 3, 1]);
    let shares = session.time_split(at(21)).shares();
    assert_eq!(shares.iter().filter_map(|share| share.percent.value()).sum::<u8>(), 100);
}

#[test]
fn a_loop_needs_the_same_result_and_nothing_between() {
    let rules = |steps: &[&str]| Script::new().steps(steps.iter().copied()).rules();
    assert_eq!(rules(&["Bash test > !red"; 8]), [Rule::Loop { rounds: 8, calls_per_round: 1 }]);
    assert_eq!(
        rules(&["Read a > 1", "Grep b > 2"].repeat(3)),
        [Rule::Loop { rounds: 3, calls_per_round: 2 }]
    );
    assert_eq!(rules(&["Bash test > ok"; 2]), []);
    assert_eq!(rules(&["Bash poll > 1%", "Bash poll > 2%", "Bash poll > 3%"]), []);
    assert_eq!(
        rules(&[
            "Bash test > ok",
            "Edit a > ok",
            "Bash test > ok",
            "Edit b > ok",
            "Bash test > ok"
        ]),
        []
    );
    assert_eq!(rules(&["Bash test > withheld"; 8]), []);
}

#[test]
fn a_loop_is_live_until_another_call_ends_and_folds_after_its_first_round() {
    let stuck = Script::new().steps(["Bash test > !red"; 5]);
    let session = stuck.session();
    let (found, _) = session.looping().expect("it loops");
    assert_eq!((found.call, found.repeats.clone(), found.latest), (2, 3..11, 10));
    assert!(session.at(at(4)).looping().is_none());
    assert_eq!(session.at(at(7)).looping().map(|(found, _)| found.rounds), Some(3));
    assert!(stuck.steps(["Edit a > ok"]).session().looping().is_none());
}

#[test]
fn failures_count_until_the_tool_succeeds() {
    let steps = ["Bash a > !1", "Edit x > ok", "Bash b > !2", "Bash c > !3"];
    assert_eq!(Script::new().steps(steps).rules(), [Rule::Failures { count: 3 }]);
    assert_eq!(
        Script::new().steps(["Bash a > !1", "Bash b > !2", "Bash c > ok", "Bash d > !3"]).rules(),
        []
    );
}

#[test]
fn a_cache_miss_is_priced_unless_a_compaction_explains_it() {
    let after_a_break = |compacts: bool| {
        let mut script = Script::new();
        script.request("known", [0, 40_000, 10_000]);
        script.clock += 600;
        script.turn();
        if compacts {
            script.timed(Kind::Other, Role::Record, script.agent, |other| {
                other.made_for(Purpose::Compaction)
            });
        }
        script.request("known", [0, 0, 51_000]);
        script.request("known", [0, 51_000, 500]);
        script
    };
    let miss = Rule::CacheMiss {
        tokens: 50_000,
        extra: Cost::from_usd(0.045),
        cause: super::MissCause::Expired {
            pause: Duration::from_secs(600),
            lifetime: Duration::from_secs(300),
        },
    };
    assert_eq!(after_a_break(false).rules(), [miss]);
    assert_eq!(after_a_break(true).rules(), []);
    let marks: Vec<bool> = after_a_break(true)
        .session()
        .context_series()
        .iter()
        .map(|s| s.follows_compaction)
        .collect();
    assert_eq!(marks, [false, true, false]);
}

#[test]
fn cache_misses_add_up_to_one_finding_unless_one_was_dear() {
    let mut script = Script::new();
    for written in [50_000, 50_000, 50_000, 3_000_000, 3_000_000] {
        script.request("known", [0, 0, written]);
    }
    let names: Vec<&str> = script.rules().iter().map(Rule::name).collect();
    assert_eq!(names, ["cache miss", "cache misses"]);
    let cheap = Rule::CacheMisses { count: 3, tokens: 150_000, extra: Cost::from_usd(0.135) };
    assert_eq!(script.rules()[1], cheap);
    assert_eq!(script.session().findings_in(0).len(), 1);
}

#[test]
fn an_early_automatic_compaction_overrules_the_listed_window() {
    let compacted_at = |tokens: u64| {
        let mut script = Script::new();
        script.request("known", [tokens, 0, 0]);
        script.turn();
        script.timed(Kind::Other, Role::Record, script.agent, |other| {
            other.made_for(Purpose::Compaction).hint(Hint::Automatic)
        });
        assert_eq!(script.session().context(), None);
        script.request("known", [10_000, 0, 0]);
        let context = script.session().context().expect("a request has followed");
        (context.percent(), context.compacts_at)
    };
    assert_eq!(compacted_at(17_000), (Figure::Unknown, Some(17_000)));
    assert_eq!(compacted_at(85_000), (Figure::Estimated(10), None));
}

#[test]
fn times_that_only_give_the_order_give_no_split() {
    let mut script = Script::new();
    script.timed(Kind::Request, Role::Request, script.agent, |request| request.hint(Hint::Untimed));
    assert_eq!(script.session().time_split(at(1)).shares(), []);
}

#[test]
fn a_turn_that_was_taken_back_is_abandoned() {
    let mut script = Script::new().steps(["Read a > x"]);
    script.add(Kind::Turn, Role::Turn, |turn| turn.hint(Hint::Abandoned));
    let session = script.session();
    assert_eq!([session.is_abandoned(0), session.is_abandoned(1)], [false, true]);
}

#[test]
fn a_swell_is_blamed_only_on_a_result_that_is_large_enough() {
    let with_result = |bytes| {
        let mut script = Script::new();
        let request = script.request("known", [1_000, 0, 0]);
        script.call(
            request,
            "Read log",
            Content::inline(Field::Output, "x").of_size(Some(bytes)),
            Outcome::Completed,
        );
        script.request("known", [31_000, 0, 0]);
        script
    };
    assert_eq!(with_result(120_000).rules(), [Rule::Swell { tokens: 30_000 }]);
    assert_eq!(with_result(500).rules(), []);
    assert_eq!(
        with_result(500).session().context().map(|context| context.percent()),
        Some(Figure::Estimated(31))
    );
}

#[test]
fn silence_is_a_finding_only_while_work_is_open() {
    let mut script = Script::new().steps(["Bash make > ok"]);
    assert_eq!(script.session().silence(at(200)), None);
    let silence = script.session().silence(at(402)).map(|finding| finding.rule);
    assert_eq!(silence, Some(Rule::Silent { since: Duration::from_secs(400) }));
    script.request("known", [1, 0, 0]);
    assert_eq!(script.session().silence(at(402)), None);
}

#[test]
fn a_subagents_cost_is_inclusive_above_it_and_an_unknown_model_is_named() {
    let mut script = Script::new();
    let request = script.request("known", [1_000_000, 0, 0]);
    let call = script.add(Kind::Tool, Role::Tool, |call| call.under(request));
    script.agent = script.add(Kind::Subagent, Role::Agent, |agent| agent.under(call));
    script.request("known", [2_000_000, 0, 0]);
    script.request("mystery", [5, 0, 0]);

    let session = script.session();
    let spending = session.spending();
    let usd = |spender: &Spender| {
        [spender.own, spender.inclusive].map(|totals| totals.cost().value().map(Cost::usd))
    };
    assert_eq!(usd(&spending.turns[0]), [Some(1.0), Some(3.0)]);
    assert_eq!(usd(&spending.subagents[0]), [Some(2.0), Some(2.0)]);
    assert_eq!(session.turns[0].root().own_spending(), spending.turns[0].own);
    let mystery = crate::Unpriced { model: "mystery".into(), rate: None };
    assert_eq!((session.totals.estimated, session.unpriced_models()), (2, vec![mystery]));
    assert_eq!(session.at(at(1)).totals.cost, Cost::from_usd(1.0));
}

#[test]
fn runs_diverge_where_they_first_act_differently() {
    let left = Script::new()
        .steps(["Bash date > 1", "Read a > x", "Edit one > ok", "Bash test > ok"])
        .session();
    let right = Script::new().steps([
        "Bash date > 2",
        "Read a > x",
        "Grep b > x",
        "Edit two > ok",
        "Bash test > !no",
    ]);
    let right = right.session();
    let align = |sessions: [&Session; 2]| {
        Alignment::of(sessions.map(|session| Run { session, bodies: &Inline }), None)
    };
    let alignment = align([&left, &right]);
    let differences: Vec<Difference> = alignment.pairs.iter().map(|pair| pair.difference).collect();
    use Difference::{Input, Missing, Outcome, Output};
    assert_eq!(differences, [Difference::None, Output, Difference::None, Missing, Input, Outcome]);
    assert_eq!((alignment.divergence(), align([&left, &left]).divergence()), (Some(3), None));
}
