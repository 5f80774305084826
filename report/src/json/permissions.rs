//! `permissions --json`.

use std::time::Duration;

use serde::Serialize;
use spanwatch_model::Figure;
use spanwatch_model::permissions::{self as model, Interruptions, Proposal};

use crate::{figures, permissions};

/// The history can hold thousands of different calls that one rule reaches.
const MOST_EXAMPLES: usize = 100;

#[derive(Serialize)]
pub struct Permissions<'a> {
    version: u32,
    groups: Vec<Group<'a>>,
    totals: Waiting,
    possible_prompts: u64,
}

#[derive(Serialize)]
struct Group<'a> {
    agent: &'a str,
    rules: Vec<&'a str>,
    no_rule: Option<NoRule<'a>>,
    #[serde(flatten)]
    waiting: Waiting,
    sessions: u64,
    last: String,
    asked: Vec<Example<'a>>,
    also_allowed: Vec<Example<'a>>,
    also_allowed_calls: u64,
}

#[derive(Serialize)]
struct Waiting {
    prompts: Option<u64>,
    prompts_standing: &'static str,
    waited_ms: Option<u64>,
    waited_standing: &'static str,
}

#[derive(Serialize)]
struct NoRule<'a> {
    topic: &'a str,
    reason: &'static str,
    explanation: &'static str,
    evidence: Option<&'a str>,
}

#[derive(Serialize)]
struct Example<'a> {
    call: &'a str,
    count: u64,
}

impl<'a> Permissions<'a> {
    pub fn new(interruptions: &'a Interruptions) -> Permissions<'a> {
        Permissions {
            version: 1,
            groups: interruptions.groups.iter().map(group).collect(),
            totals: waiting(interruptions.count, interruptions.waited),
            possible_prompts: interruptions.possible_prompts,
        }
    }
}

fn group(group: &model::Group) -> Group<'_> {
    let mut json = Group {
        agent: &group.agent,
        rules: Vec::new(),
        no_rule: None,
        waiting: waiting(group.count, group.waited),
        sessions: group.sessions,
        last: figures::timestamp(group.last),
        asked: examples(&group.asked),
        also_allowed: Vec::new(),
        also_allowed_calls: 0,
    };
    match &group.proposal {
        Proposal::Rules { rules, also_allowed, .. } => {
            json.rules = rules.iter().map(|rule| rule.text.as_str()).collect();
            json.also_allowed = examples(also_allowed);
            json.also_allowed_calls = also_allowed.iter().map(|example| example.count).sum();
        }
        Proposal::None { topic, reason, evidence } => {
            json.no_rule = Some(NoRule {
                topic,
                reason: reason.name(),
                explanation: permissions::why(*reason),
                evidence: evidence.as_deref(),
            });
        }
    }
    json
}

fn waiting(count: Figure<u64>, waited: Figure<Duration>) -> Waiting {
    Waiting {
        prompts: count.value(),
        prompts_standing: count.standing(),
        waited_ms: waited.value().map(|waited| waited.as_millis() as u64),
        waited_standing: waited.standing(),
    }
}

fn examples(examples: &[model::Example]) -> Vec<Example<'_>> {
    let first = examples.iter().take(MOST_EXAMPLES);
    first.map(|example| Example { call: &example.text, count: example.count }).collect()
}
