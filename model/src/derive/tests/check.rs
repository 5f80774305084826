//! Small builders for facts, and [`check`]. Times are in seconds.

use std::time::Duration;

use crate::fact::{
    Activity, Author, Batch, Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind,
    Observation, Outcome, Precision, Presence, Role, Time,
};
use crate::session::World;
use crate::tree::{Node, Status};

/// `tree` has a line for each node, as [`line`] writes it, and may be indented as a whole.
#[track_caller]
pub fn check(facts: &[Fact], tree: &str) {
    check_with_status(facts, &[], tree);
}

/// `statuses` is what the agent's process said that it was doing, and from when.
#[track_caller]
pub fn check_with_status(facts: &[Fact], statuses: &[(u64, Activity)], tree: &str) {
    let session = Key::new(Role::Session, "session");
    let mut batch = Batch::new();
    for fact in facts {
        batch.push((session, Observation::Fact(fact.clone())));
    }
    for (since, activity) in statuses {
        let presence = Presence {
            process: session,
            at: time(*since),
            activity: activity.clone(),
            started: None,
            watched: true,
            dialect: &STATUS.0,
        };
        batch.push((session, Observation::Presence(presence)));
    }
    let mut world = World::default();
    world.add(batch, None);

    // The session is still alive then, so open nodes stay open.
    let sessions = world.sessions(time(60));
    let actual: Vec<String> = sessions[0].nodes().map(|node| line(&node)).collect();
    let tree = tree.trim_start_matches('\n').trim_end();
    let margin = tree.len() - tree.trim_start().len();
    let expected: Vec<&str> = tree.lines().map(|line| &line[margin..]).collect();
    assert!(
        actual == expected,
        "expected:\n{}\n\ngot:\n{}",
        expected.join("\n"),
        actual.join("\n")
    );
}

/// As in `request r ≈1..2 "prompt", failed`. An open node has no end.
fn line(node: &Node) -> String {
    let mut line = "  ".repeat(node.depth() as usize) + node.kind().name();
    if !node.name().is_empty() {
        line += &format!(" {}", node.name());
    }
    line += &format!(" {}..", seconds(node.start(), node.provenance().start));
    if let Some(end) = node.end() {
        line += &seconds(end, node.provenance().end);
    }
    if let Some(prompt) = node.preview(Field::Prompt) {
        line += &format!(" {prompt:?}");
    }
    if !matches!(node.status(), Status::Completed | Status::Running) {
        line += &format!(", {}", node.status().name());
    }
    let channels: Vec<&str> = node.entity().channels().iter().map(Channel::name).collect();
    if channels.len() > 1 {
        line += &format!(", in {}", channels.join(" and "));
    }
    let provenance = node.provenance();
    let remarks = [
        ("side call", node.is_side_call()),
        ("command", node.author() == Some(Author::Command)),
        ("bookkeeping", node.is_bookkeeping()),
        ("copy", provenance.is_copy),
        ("stand-in", provenance.is_implied),
        ("untimed", provenance.is_untimed),
        ("echo", provenance.is_echo),
        ("may have waited", provenance.may_have_waited),
        ("usage missing", node.gap(Field::Usage).is_some() && node.kind() == Kind::Request),
        ("joined by guess", provenance.is_joined_by_guess),
        ("placed by guess", provenance.is_placed_by_guess),
    ];
    for (remark, holds) in remarks {
        if holds {
            line += &format!(", {remark}");
        }
    }
    line
}

fn seconds(at: Time, precision: Precision) -> String {
    let mark = if precision == Precision::Estimated { "≈" } else { "" };
    format!("{mark}{:.0}", at.since(time(0)).as_secs_f64())
}

pub fn time(seconds: u64) -> Time {
    Time::MIN + Duration::from_secs(1_800_000_000 + seconds)
}

/// Makes the facts of one channel. Each has its name as its key, which no other channel shares.
pub struct Source(Dialect);

pub static TRANSCRIPT: Source = Source::on(Channel::Transcript);
pub static HOOKS: Source = Source::on(Channel::Hooks);
pub static SPANS: Source = Source::on(Channel::Spans);
pub static MESSAGES: Source = Source::on(Channel::Messages);
static STATUS: Source = Source::on(Channel::Status);

impl Source {
    const fn on(channel: Channel) -> Source {
        Source(Dialect { name: "test", channel, counts: Counted::all(), expects: &[] })
    }

    fn fact(&'static self, kind: Kind, role: Role, name: &str) -> Fact {
        let key = Key::new(role, name).and(self.0.channel.name());
        Fact::new(kind, &self.0, key).named(name)
    }

    pub fn turn(&'static self, name: &str) -> Fact {
        self.fact(Kind::Turn, Role::Turn, name)
    }

    /// The root of an instrumented program's trace.
    pub fn trace(&'static self, name: &str) -> Fact {
        self.fact(Kind::Turn, Role::Trace, name).hint(Hint::Trace)
    }

    pub fn request(&'static self, name: &str) -> Fact {
        self.fact(Kind::Request, Role::Request, name)
    }

    pub fn call(&'static self, name: &str) -> Fact {
        self.fact(Kind::Tool, Role::Tool, name)
    }

    pub fn subagent(&'static self, name: &str) -> Fact {
        self.fact(Kind::Subagent, Role::Agent, name)
    }

    pub fn span(&'static self, name: &str) -> Fact {
        self.fact(Kind::Other, Role::Span, name)
    }

    pub fn wait(&'static self) -> Fact {
        self.fact(Kind::Wait, Role::Wait, "").asked()
    }

    pub fn execution(&'static self) -> Fact {
        self.fact(Kind::Execution, Role::Execution, "")
    }

    pub fn prompt(&'static self, text: &str) -> Fact {
        self.fact(Kind::Prompt, Role::Record, text).named("").saying(text)
    }
}

/// Short forms of [`Fact`]'s own builders.
pub trait Shorthand {
    /// Begun, and still open.
    fn since(self, start: u64) -> Fact;
    /// Begun and completed.
    fn during(self, start: u64, end: u64) -> Fact;
    fn failed(self) -> Fact;
    fn below(self, parent: &Fact) -> Fact;
    fn saying(self, prompt: &str) -> Fact;
}

impl Shorthand for Fact {
    fn since(self, start: u64) -> Fact {
        self.starting(time(start))
    }

    fn during(self, start: u64, end: u64) -> Fact {
        self.since(start).until(time(end)).ended(Outcome::Completed)
    }

    fn failed(self) -> Fact {
        self.ended(Outcome::Failed)
    }

    fn below(self, parent: &Fact) -> Fact {
        self.under(parent.key())
    }

    fn saying(self, prompt: &str) -> Fact {
        self.with([Content::inline(Field::Prompt, prompt)])
    }
}
