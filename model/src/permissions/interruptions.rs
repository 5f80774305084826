//! The prompts of many sessions, grouped by the rules that would end them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, RangeBounds};
use std::time::Duration;

use super::log::{Call, Log, Prompt};
use super::rule::{NoRule, Rule, Target, TargetKind};
use crate::fact::{Key, Precision, Time};
use crate::tree::Figure;

#[derive(Clone, Debug)]
pub struct Interruptions {
    /// Those with rules come first, and within each kind the longest wait.
    pub groups: Vec<Group>,
    pub count: Figure<u64>,
    pub waited: Figure<Duration>,
    /// Calls that may have had a prompt, which are in no count.
    pub possible_prompts: u64,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub agent: String,
    pub proposal: Proposal,
    pub prompts: Vec<Key>,
    pub count: Figure<u64>,
    pub sessions: u64,
    /// How long sessions stood still. Prompts that were open together count once.
    pub waited: Figure<Duration>,
    pub last: Time,
    /// The calls that were asked about, commonest first.
    pub asked: Vec<Example>,
}

#[derive(Clone, Debug)]
pub enum Proposal {
    Rules {
        rules: Vec<Rule>,
        place: Option<&'static str>,
        /// The agent's other calls in all the logs that the rules reach, commonest first.
        also_allowed: Vec<Example>,
    },
    None {
        topic: String,
        reason: NoRule,
        /// The denied or deleting call that a rule would have reached.
        evidence: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    pub text: String,
    pub count: u64,
}

/// What the prompts of a group have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subject<'a> {
    agent: &'a str,
    rules: Result<&'a [Rule], (NoRule, &'a str)>,
}

/// A prompt, and the position of its log.
#[derive(Clone, Copy)]
struct Asked<'a> {
    log: usize,
    prompt: &'a Prompt,
}

/// All the logs by target, so that a rule finds what it reaches without a search.
#[derive(Default)]
struct Index<'a> {
    denied: BTreeMap<&'a Target, &'a str>,
    deletions: BTreeMap<&'a Target, &'a str>,
    calls: BTreeMap<&'a Target, BTreeSet<(&'a str, &'a Call)>>,
    /// By agent and call.
    counts: BTreeMap<(&'a str, &'a Call), u64>,
}

impl Interruptions {
    /// Only the prompts within `period` are counted, but a denial at any time rules a rule out.
    pub fn new(logs: &[Log], period: &impl RangeBounds<Time>) -> Interruptions {
        let mut by_subject: BTreeMap<Subject<'_>, Vec<Asked<'_>>> = BTreeMap::new();
        let mut all = Vec::new();
        for (position, log) in logs.iter().enumerate() {
            for prompt in log.prompts.iter().filter(|prompt| period.contains(&prompt.start)) {
                let rules = prompt.rules.as_deref().map_err(|&reason| (reason, &*prompt.topic));
                let asked = Asked { log: position, prompt };
                by_subject.entry(Subject { agent: &log.agent, rules }).or_default().push(asked);
                all.push(asked);
            }
        }

        let index = Index::new(logs);
        let mut groups = Vec::new();
        for (subject, mut prompts) in by_subject {
            prompts.sort_by_key(|asked| (asked.prompt.start, asked.prompt.key));
            let proposal = index.proposal(&subject, &prompts, logs[prompts[0].log].place_of_rules);
            groups.push(group(subject.agent, proposal, &prompts));
        }
        groups.sort_by_key(|group| {
            let has_no_rule = matches!(group.proposal, Proposal::None { .. });
            (has_no_rule, Reverse(group.waited.value()), Reverse(group.prompts.len()))
        });
        let possible = logs.iter().flat_map(|log| &log.possible_prompts);
        Interruptions {
            groups,
            count: count(&all),
            waited: standstill(&all),
            possible_prompts: possible.filter(|start| period.contains(start)).count() as u64,
        }
    }
}

impl<'a> Index<'a> {
    fn new(logs: &'a [Log]) -> Index<'a> {
        let mut index = Index::default();
        for log in logs {
            for call in &log.denied {
                for target in &call.targets {
                    keep_least(&mut index.denied, target, &call.text);
                }
            }
            for (target, text) in &log.deletions {
                keep_least(&mut index.deletions, target, text);
            }
            let asked = log.prompts.iter().map(|prompt| (&prompt.call, &1));
            for (call, count) in asked.chain(&log.unasked) {
                *index.counts.entry((&log.agent, call)).or_default() += count;
                for target in &call.targets {
                    index.calls.entry(target).or_default().insert((&log.agent, call));
                }
            }
        }
        index
    }

    fn proposal(
        &self,
        subject: &Subject<'_>,
        prompts: &[Asked<'_>],
        place: Option<&'static str>,
    ) -> Proposal {
        let topic = prompts[0].prompt.topic.clone();
        let rules = match subject.rules {
            Ok(rules) => rules,
            Err((reason, _)) => return Proposal::None { topic, reason, evidence: None },
        };
        for (barred, reason) in [(&self.denied, NoRule::Denied), (&self.deletions, NoRule::Deletes)]
        {
            if let Some((_, text)) = rules.iter().find_map(|rule| reached(barred, rule).next()) {
                return Proposal::None { topic, reason, evidence: Some((*text).to_owned()) };
            }
        }
        let also_allowed = self.also_allowed(subject.agent, rules, prompts);
        Proposal::Rules { rules: rules.to_vec(), place, also_allowed }
    }

    fn also_allowed(&self, agent: &str, rules: &[Rule], prompts: &[Asked<'_>]) -> Vec<Example> {
        let own: BTreeSet<&Call> = prompts.iter().map(|asked| &asked.prompt.call).collect();
        let mut others = BTreeSet::new();
        for rule in rules {
            for (target, calls) in reached(&self.calls, rule) {
                for &(maker, call) in calls {
                    if maker == agent && !own.contains(call) {
                        others.insert((
                            allowed_part(call, target),
                            self.counts[&(maker, call)],
                            call,
                        ));
                    }
                }
            }
        }
        examples(others.iter().map(|(text, count, _)| (text.as_str(), *count)))
    }
}

/// A rule that reaches one command of a script does not let the others through.
fn allowed_part(call: &Call, target: &Target) -> String {
    if target.kind == TargetKind::Command && call.targets.len() > 1 {
        format!("{} (in a script)", target.words.join(" "))
    } else {
        call.text.clone()
    }
}

/// The logs come in no order, and the result must not depend on it.
fn keep_least<'a>(texts: &mut BTreeMap<&'a Target, &'a str>, target: &'a Target, text: &'a str) {
    let kept = texts.entry(target).or_insert(text);
    *kept = text.min(kept);
}

/// Targets that start with the same words lie together in a sorted map.
fn reached<'a, T>(
    by_target: &'a BTreeMap<&Target, T>,
    rule: &'a Rule,
) -> impl Iterator<Item = (&'a Target, &'a T)> {
    let from_rule = by_target.range::<Target, _>(&rule.target..);
    from_rule.take_while(|(target, _)| rule.covers(target)).map(|(target, value)| (*target, value))
}

/// `prompts` are in order of time.
fn group(agent: &str, proposal: Proposal, prompts: &[Asked<'_>]) -> Group {
    let sessions: BTreeSet<usize> = prompts.iter().map(|asked| asked.log).collect();
    Group {
        agent: agent.to_owned(),
        proposal,
        prompts: prompts.iter().map(|asked| asked.prompt.key).collect(),
        count: count(prompts),
        sessions: sessions.len() as u64,
        waited: standstill(prompts),
        last: prompts[prompts.len() - 1].prompt.start,
        asked: examples(prompts.iter().map(|asked| (asked.prompt.call.text.as_str(), 1))),
    }
}

fn count(prompts: &[Asked<'_>]) -> Figure<u64> {
    let precision = prompts.iter().map(|asked| asked.prompt.precision).max();
    Figure::new(prompts.len() as u64, precision.unwrap_or(Precision::Measured))
}

fn standstill(prompts: &[Asked<'_>]) -> Figure<Duration> {
    let mut prompts = prompts.to_vec();
    prompts.sort_by_key(|asked| asked.prompt.start);
    let mut counted_until: BTreeMap<usize, Time> = BTreeMap::new();
    let mut parts = Vec::new();
    for Asked { log, prompt } in prompts {
        let until = counted_until.entry(log).or_insert(prompt.start);
        let from = prompt.start.max(*until);
        let end = prompt.start + prompt.waited.value().unwrap_or_default();
        parts.push(prompt.waited.map(|_| end.since(from)));
        *until = end.max(*until);
    }
    parts.into_iter().reduce(Add::add).unwrap_or(Figure::Measured(Duration::ZERO))
}

fn examples<'a>(calls: impl Iterator<Item = (&'a str, u64)>) -> Vec<Example> {
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for (text, count) in calls {
        *counts.entry(text).or_default() += count;
    }
    let mut examples: Vec<Example> =
        counts.into_iter().map(|(text, count)| Example { text: text.to_owned(), count }).collect();
    examples.sort_by_key(|example| Reverse(example.count));
    examples
}
