//! Finds what a person asked. Requests, agents and chains each carry the user text that ends
//! their input, so one prompt is quoted many times, and so are subagents' tasks.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::structure::owners;
use crate::derive::forest::{Draft, Forest, NodeId};
use crate::fact::{Content, Fact, Field, Hint, Hints, Kind, Role, Time};

/// This many bytes of a text are enough to know it inside another.
const TELLING_START: usize = 24;

/// A user's text, and the request, agent or chain that carries it.
struct Quote {
    carrier: NodeId,
    text: Content,
}

/// The times at which some call was running.
struct RunningCalls {
    /// When each call began, with the latest end of any that had begun by then.
    begun: Vec<(Time, Time)>,
}

/// Moves each prompt from the requests that quote it to its turn, and each task to its subagent.
///
/// ```text
/// turn                        turn "Hi"
///   request "Hi"                request
///   request "Hi"         →      request
///   request "And now?"          prompt "And now?"
///                               request
/// ```
pub fn find_prompts(forest: &mut Forest) {
    let owners = owners(forest);
    for root in forest.roots() {
        let tree = forest.subtree(root);
        if !forest[root].hints.has(Hint::Trace) {
            // A chain that asks no model was given no prompt.
            for id in tree {
                if forest[id].hints.has(Hint::Chain) {
                    drop_quote(&mut forest[id]);
                }
            }
            continue;
        }
        let mut carriers_by_owner: FxHashMap<NodeId, Vec<NodeId>> = FxHashMap::default();
        for &id in &tree {
            if forest[id].kind() == Kind::Request || is_run(forest[id].hints) {
                let owner =
                    if takes_prompts(&forest[id]) { id } else { owners[id].unwrap_or(root) };
                carriers_by_owner.entry(owner).or_default().push(id);
            }
        }
        let running = RunningCalls::in_tree(forest, &tree);
        for owner in tree {
            let Some(mut carriers) = carriers_by_owner.remove(&owner) else { continue };
            carriers.sort_by_key(|&carrier| forest[carrier].start());
            let quotes = match forest[owner].kind() {
                Kind::Turn => new_prompts(forest, &carriers, &running),
                Kind::Subagent => Vec::from_iter(opening(forest, &carriers)),
                _ => readable_quotes(forest, &carriers),
            };
            keep_as_context(forest, &carriers, &quotes);
            for carrier in carriers {
                drop_quote(&mut forest[carrier]);
            }
            place(forest, owner, quotes);
        }
    }
}

fn takes_prompts(draft: &Draft) -> bool {
    matches!(draft.kind(), Kind::Turn | Kind::Subagent)
}

/// An agent's or a chain's run has one prompt.
pub fn is_run(hints: Hints) -> bool {
    hints.has(Hint::AgentSpan) || hints.has(Hint::Chain)
}

fn quote(forest: &Forest, carrier: NodeId) -> Option<Quote> {
    if forest[carrier].hints.has(Hint::Resumes) {
        return None;
    }
    let text = forest[carrier].entity.first_piece(Field::Prompt)?.clone();
    Some(Quote { carrier, text })
}

fn readable_quotes(forest: &Forest, carriers: &[NodeId]) -> Vec<Quote> {
    let askers = carriers.iter().filter(|&&carrier| !forest[carrier].hints.has(Hint::Chain));
    let quotes = askers.filter_map(|&carrier| quote(forest, carrier));
    quotes.filter(|quote| !quote.text.is_withheld()).collect()
}

/// What a run began with.
fn opening(forest: &Forest, carriers: &[NodeId]) -> Option<Quote> {
    let (mut requests, mut agents): (Vec<NodeId>, Vec<NodeId>) =
        carriers.iter().partition(|&&carrier| forest[carrier].kind() == Kind::Request);
    agents.retain(|&agent| forest[agent].hints.has(Hint::AgentSpan));
    let first = *requests.first().or(agents.first())?;
    if forest[first].hints.has(Hint::Resumes) {
        return None;
    }
    // Those up to the first answer are attempts at one request.
    if let Some(answered) = requests.iter().position(|&id| forest[id].entity.usage().is_some()) {
        requests.truncate(answered + 1);
    }
    let quotes = requests.iter().chain(&agents).filter_map(|&carrier| quote(forest, carrier));
    let sent = quotes.min_by_key(|quote| quote.text.is_withheld())?;
    Some(as_given(forest, first, sent))
}

/// In a graph or a pipeline it is the code that writes to the model, and a person's words are the
/// input of the outermost run around the request. But that can be any argument, such as an id.
fn as_given(forest: &Forest, request: NodeId, sent: Quote) -> Quote {
    let mut given = None;
    for run in runs_around(forest, request) {
        let Some(task) = quote(forest, run) else { continue };
        let is_part_of_sent = task.text.size() < sent.text.size() && holds(&sent.text, &task.text);
        let is_dump_of_sent = task.text.size() > sent.text.size() && holds(&task.text, &sent.text);
        if is_part_of_sent || (reads_as_words(task.text.preview()) && !is_dump_of_sent) {
            given = Some(task);
        }
    }
    given.unwrap_or(sent)
}

/// The agents and chains around a request within its turn or subagent, innermost first.
fn runs_around(forest: &Forest, request: NodeId) -> impl Iterator<Item = NodeId> {
    let outward = std::iter::successors(Some(request), |&id| {
        if takes_prompts(&forest[id]) { None } else { forest[id].parent() }
    });
    outward.filter(|&id| is_run(forest[id].hints))
}

/// Whether one text has another in it, as far as their starts can tell.
pub(super) fn holds(outer: &Content, inner: &Content) -> bool {
    let start = &inner.preview()[..inner.preview().floor_char_boundary(TELLING_START)];
    !start.is_empty() && outer.preview().contains(start)
}

/// As opposed to an id, or an object as a program prints it.
fn reads_as_words(text: &str) -> bool {
    let Some(first) = text.split_whitespace().next() else { return false };
    let is_id = first == text && text.is_ascii() && text.contains(|c: char| c.is_ascii_digit());
    let is_object = first.starts_with(['{', '[', '<']) || first.contains(['(', '=']);
    !is_id && !is_object
}

/// An agent's or a chain's run has one prompt. Outside them, each new text is one, unless a call was
/// waiting for it.
fn new_prompts(forest: &Forest, carriers: &[NodeId], running: &RunningCalls) -> Vec<Quote> {
    let mut quotes = Vec::from_iter(opening(forest, carriers));
    let mut texts: FxHashSet<u64> = quotes.iter().map(|quote| quote.text.hash()).collect();
    let mut runs: FxHashSet<NodeId> = FxHashSet::default();
    for &request in carriers {
        if forest[request].kind() != Kind::Request {
            continue;
        }
        let run = runs_around(forest, request).last().unwrap_or(request);
        // The first run's prompt is the opening.
        let is_later_run = runs.insert(run) && runs.len() > 1;
        if is_later_run
            && !running.cover(&forest[request])
            && let Some(sent) = quote(forest, request)
        {
            let prompt = as_given(forest, request, sent);
            if !prompt.text.is_withheld() && texts.insert(prompt.text.hash()) {
                quotes.push(prompt);
            }
        }
    }
    quotes
}

/// What a request was sent in the place of the prompt, such as the question with retrieved
/// documents around it, stays with the first request that has it.
fn keep_as_context(forest: &mut Forest, carriers: &[NodeId], prompts: &[Quote]) {
    let mut shown: FxHashSet<u64> = prompts.iter().map(|prompt| prompt.text.hash()).collect();
    for &carrier in carriers {
        if forest[carrier].kind() == Kind::Request
            && let Some(Quote { text, .. }) = quote(forest, carrier)
            && !text.is_withheld()
            && shown.insert(text.hash())
        {
            let mut facts = forest[carrier].facts_mut().iter_mut();
            if let Some(fact) = facts.find(|fact| fact.pieces(Field::Prompt).contains(&text)) {
                fact.add_content(text.in_field(Field::Context).in_slot(u32::MAX));
            }
        }
    }
}

/// Also drops an empty reply, which only said that nothing was withheld.
fn drop_quote(carrier: &mut Draft) {
    let is_empty = |text: &Content| text.gap().is_none() && text.size().is_none();
    let reply = carrier.entity.content(Field::Reply);
    let said_nothing = reply.is_some_and(|(_, pieces)| pieces.iter().all(is_empty));
    if !said_nothing && carrier.entity.content(Field::Prompt).is_none() {
        return;
    }
    for fact in carrier.facts_mut() {
        fact.retain_contents(|content| match content.field() {
            Field::Prompt => false,
            Field::Reply => !said_nothing,
            _ => true,
        });
    }
}

/// The first prompt is its owner's, and later ones are rows of their own. A request that a call or
/// a guardrail made is the only place for what it asked.
fn place(forest: &mut Forest, owner: NodeId, quotes: Vec<Quote>) {
    for (position, Quote { carrier, text }) in quotes.into_iter().enumerate() {
        if !takes_prompts(&forest[owner]) {
            forest[carrier].facts_mut()[0].add_content(text);
        } else if position == 0 {
            forest[owner].facts_mut()[0].add_content(text);
        } else {
            let entity = &forest[carrier].entity;
            let source = &entity.facts()[0];
            let key = entity.key().as_role(Role::Record).and("prompt");
            let prompt = Fact::new(Kind::Prompt, source.dialect(), key)
                .read_from(source.record())
                .starting(forest[carrier].start() - Duration::from_nanos(1))
                .with([text]);
            forest.add(Draft::of_fact(prompt), Some(owner));
        }
    }
}

impl RunningCalls {
    fn in_tree(forest: &Forest, tree: &[NodeId]) -> RunningCalls {
        let mut begun = Vec::new();
        for &id in tree {
            let call = &forest[id];
            if call.kind() == Kind::Tool {
                let end = if call.is_open() { Time::MAX } else { call.end.unwrap_or(call.start()) };
                begun.push((call.start(), end));
            }
        }
        begun.sort_unstable();
        let mut latest = Time::MIN;
        for (_, end) in &mut begun {
            latest = latest.max(*end);
            *end = latest;
        }
        RunningCalls { begun }
    }

    /// Whether a call ran from before a request until after it.
    fn cover(&self, request: &Draft) -> bool {
        let before = self.begun.partition_point(|(start, _)| *start <= request.start());
        let end = request.end.unwrap_or(Time::MAX);
        self.begun[..before].last().is_some_and(|(_, until)| end <= *until)
    }
}
