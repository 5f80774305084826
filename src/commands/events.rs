//! `spanwatch events`: the merged event stream, a line each, for pipes and screen readers.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Event, EventKind, Key, Kind, NodeRef, Session, Snapshot, Status, Turn};
use spanwatch_report::{export, figures, label, text};
use spanwatch_store::Engine;

use crate::cli::EventsArgs;
use crate::load::load;
use crate::output;
use crate::registry::registry;
use crate::viewer::sources::{Inputs, Sources};

/// Files that are written together are read one after the other, so their events are sorted over
/// this long.
const GATHERING: Duration = Duration::from_millis(50);
/// A process that has gone ends its calls with no data arriving.
const CLOCK: Duration = Duration::from_secs(1);

pub fn run(args: &EventsArgs) -> Result<()> {
    // Masking reads the whole of each text, so those that no file holds have to be kept.
    let bodies = Bodies::new(if args.no_mask { None } else { Some(Bodies::DEFAULT_CAP) }, None);
    // A stream on stdin is worth following only until it ends.
    let is_stream = args.paths == [Path::new("-")];
    if !args.follow {
        let engine = load(&args.paths, bodies)?;
        let snapshot = engine.snapshot();
        output::warn_of_damage(&snapshot.intake);
        return Printer::new(args, &engine).print_news(&snapshot);
    }
    let inputs = Inputs::Paths(args.paths.clone());
    inputs.check()?;
    let engine = Engine::new(registry(), bodies);
    let mut printer = Printer::new(args, &engine);
    let (changes, changed) = mpsc::channel();
    let inlet = engine.inlet(move |_| _ = changes.send(()));
    let sources = Sources::start(inputs, None, &engine, inlet)?;
    output::when_closed(|| std::process::exit(0));
    let mut told = None;
    loop {
        let is_over = is_stream && sources.pipes_have_ended();
        if changed.recv_timeout(if is_stream { GATHERING } else { CLOCK }).is_ok() {
            let until = Instant::now() + GATHERING;
            while until
                .checked_duration_since(Instant::now())
                .is_some_and(|left| changed.recv_timeout(left).is_ok())
            {}
        }
        let snapshot = engine.snapshot();
        let notices = &snapshot.intake.notices;
        notices
            .iter()
            .filter(|notice| Some(notice.at) > told)
            .for_each(|notice| output::warn(&notice.text));
        told = notices.iter().map(|notice| notice.at).max();
        if snapshot.intake.loading.is_none() {
            printer.print_news(&snapshot)?;
        }
        if is_over {
            return Ok(());
        }
    }
}

struct Printer {
    json: bool,
    masking: Masking,
    zone: TimeZone,
    /// By the key of its session.
    seen: HashMap<Key, Seen>,
}

enum Masking {
    On(Arc<Bodies>),
    Off,
}

#[derive(Default)]
struct Seen {
    session: Option<Arc<Session>>,
    /// By every key of its node, since a node gains keys as other channels report it.
    events: HashSet<(Key, EventKind, Option<Status>)>,
}

impl Printer {
    fn new(args: &EventsArgs, engine: &Engine) -> Printer {
        let masking = if args.no_mask { Masking::Off } else { Masking::On(engine.bodies.clone()) };
        Printer { json: args.json, masking, zone: TimeZone::system(), seen: HashMap::new() }
    }

    fn print_news(&mut self, snapshot: &Snapshot) -> Result<()> {
        let mut news: Vec<(Event, NodeRef<'_>, &Session)> = Vec::new();
        for session in &snapshot.sessions {
            let seen = self.seen_of(session);
            let before = seen.session.replace(session.clone());
            if before.as_ref().is_some_and(|before| Arc::ptr_eq(before, session)) {
                continue;
            }
            let is_known = |number, turn| {
                before
                    .as_ref()
                    .and_then(|b| b.turns.get(number))
                    .is_some_and(|t| Arc::ptr_eq(t, turn))
            };
            for (_, turn) in
                session.turns.iter().enumerate().filter(|&(number, turn)| !is_known(number, turn))
            {
                news.extend(seen.take_news(turn).map(|(event, node)| (event, node, &**session)));
            }
        }
        news.sort_by_key(|(event, ..)| event.at);
        let mut out = output::stdout();
        for (event, node, session) in news {
            if self.json {
                writeln!(
                    out,
                    "{}",
                    text::inert_json(&self.object(event, node, session).to_string())
                )?;
            } else {
                writeln!(out, "{}", self.line(event, node, session))?;
            }
        }
        Ok(out.flush()?)
    }

    fn seen_of(&mut self, session: &Session) -> &mut Seen {
        let absorbed: Vec<Seen> =
            session.keys.iter().skip(1).filter_map(|key| self.seen.remove(key)).collect();
        let seen = self.seen.entry(session.key()).or_default();
        absorbed.into_iter().for_each(|other| seen.events.extend(other.events));
        seen
    }

    /// Words and no symbols, so that it reads aloud.
    fn line(&self, event: Event, node: NodeRef<'_>, session: &Session) -> String {
        let label = label::event(node, event, session);
        let has_ended = event.kind == EventKind::Ended && label.text != node.status().name();
        let outcome = if has_ended { format!(" {}", node.status().name()) } else { String::new() };
        let agent =
            self.subagent(node, session).map(|name| format!("in {name}: ")).unwrap_or_default();
        let time = figures::local(event.at, &self.zone, "%Y-%m-%d %H:%M:%S");
        let id = text::line(&self.masking.name(&session.id()));
        let said = format!(
            "{}{outcome}: {}",
            self.masking.name(&label.name),
            self.masking.label(&label.text, node)
        );
        format!("{time} {} {agent}{}", text::start_within(&id, 8), said.trim_matches([':', ' ']))
    }

    fn object(&self, event: Event, node: NodeRef<'_>, session: &Session) -> Value {
        let label = label::event(node, event, session);
        let is_over = matches!(event.kind, EventKind::Ended | EventKind::Answered);
        let status =
            if event.kind == EventKind::Answered { node.answer() } else { node.status().name() };
        let identified = if node.kind() == Kind::Wait { node.call().unwrap_or(node) } else { node };
        let duration = if is_over { node.duration(event.at) } else { None };
        json!({
            "time": figures::timestamp(event.at),
            "session": self.masking.name(&session.id()),
            "event": format!("{:?}", event.kind).to_lowercase(),
            "kind": node.kind().name(),
            "id": identified.entity().id().map(|id| self.masking.name(id)),
            "name": (!node.name().is_empty()).then(|| self.masking.name(node.name())),
            "subagent": self.subagent(node, session),
            "status": is_over.then_some(status),
            "duration_ms": duration.map(|took| took.as_millis() as u64),
            "text": self.masking.label(&label.text, node),
        })
    }

    /// The name of the subagent that a node is in.
    fn subagent(&self, node: NodeRef<'_>, session: &Session) -> Option<String> {
        let agent = node.agent();
        (agent.kind() == Kind::Subagent)
            .then(|| self.masking.name(&label::node(agent, session).name))
    }
}

impl Masking {
    fn name(&self, name: &str) -> String {
        match self {
            Masking::On(_) => export::mask(name),
            Masking::Off => name.to_owned(),
        }
    }

    fn label(&self, label: &str, node: NodeRef<'_>) -> String {
        match self {
            Masking::On(bodies) => export::mask_label(label, node, &**bodies),
            Masking::Off => label.to_owned(),
        }
    }
}

impl Seen {
    fn take_news<'a>(&mut self, turn: &'a Turn) -> impl Iterator<Item = (Event, NodeRef<'a>)> {
        turn.events().iter().map(|event| (*event, turn.node(event.node as usize))).filter(
            |(event, node)| {
                // What was taken for unfinished can still end, and that is news.
                let outcome = matches!(event.kind, EventKind::Ended | EventKind::Answered)
                    .then_some(node.status());
                let identities = || node.entity().keys().map(|key| (key, event.kind, outcome));
                let is_new = !identities().any(|identity| self.events.contains(&identity));
                self.events.extend(identities());
                is_new && !node.is_copy()
            },
        )
    }
}
