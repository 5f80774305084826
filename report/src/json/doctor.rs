//! `doctor --json`.

use serde::Serialize;
use spanwatch_model::{self as model, Channel, Diagnosis, Intake};

use super::skipped::Skipped;
use super::totals::Tokens;

#[derive(Serialize)]
pub struct Doctor<'a, Setup> {
    version: u32,
    gaps: Vec<Gap>,
    /// None if the set-up was not checked.
    setup: Option<Setup>,
    sessions: Vec<Session<'a>>,
    skipped: Vec<Skipped<'a>>,
}

#[derive(Serialize)]
struct Gap {
    /// None for a gap in an eval run.
    session: Option<String>,
    field: &'static str,
    cause: &'static str,
    count: u64,
    filled_from: Option<&'static str>,
    explanation: &'static str,
    fix: Vec<&'static str>,
}

#[derive(Serialize)]
struct Session<'a> {
    id: String,
    switches: Vec<Switch>,
    coverage: Vec<Coverage>,
    totals_by_channel: Vec<ChannelTotals<'a>>,
}

#[derive(Serialize)]
struct Switch {
    setting: &'static str,
    exposes: &'static str,
}

#[derive(Serialize)]
struct Coverage {
    field: &'static str,
    channel: &'static str,
    present: u64,
    filled: u64,
    truncated: u64,
    redacted: u64,
    absent: u64,
}

#[derive(Serialize)]
struct ChannelTotals<'a> {
    channel: &'static str,
    llm_requests: Option<u64>,
    tool_calls: Option<u64>,
    tokens: Tokens,
    differences: Vec<&'a str>,
}

impl<'a, Setup: Serialize> Doctor<'a, Setup> {
    pub fn new(
        diagnoses: &'a [(&model::Session, Diagnosis)],
        intake: &'a Intake,
        setup: Option<Setup>,
    ) -> Self {
        let mut gaps = Vec::new();
        let mut sessions = Vec::new();
        for (examined, diagnosis) in diagnoses {
            gaps.extend(diagnosis.gaps.iter().map(|found| gap(Some(examined.id()), found)));
            sessions.push(session(examined.id(), diagnosis));
        }
        gaps.extend(intake.gaps().map(|found| gap(None, &found)));
        Doctor { version: 1, gaps, setup, sessions, skipped: Skipped::all(intake) }
    }
}

fn gap(session: Option<String>, gap: &model::Gap) -> Gap {
    Gap {
        session,
        field: gap.field.name(),
        cause: gap.cause.name(),
        count: gap.count,
        filled_from: gap.filled_from.map(Channel::name),
        explanation: gap.explanation,
        fix: gap.fix.iter().map(|switch| switch.setting).collect(),
    }
}

fn session(id: String, diagnosis: &Diagnosis) -> Session<'_> {
    let mut switches = Vec::new();
    for switch in diagnosis.switches() {
        switches.push(Switch { setting: switch.setting, exposes: switch.exposes });
    }
    let mut coverage = Vec::new();
    for ((field, channel), counts) in &diagnosis.coverage {
        coverage.push(Coverage {
            field: field.name(),
            channel: channel.name(),
            present: counts.present,
            filled: counts.filled,
            truncated: counts.truncated,
            redacted: counts.redacted,
            absent: counts.absent,
        });
    }
    let totals_by_channel = diagnosis.totals.iter().map(channel_totals).collect();
    Session { id, switches, coverage, totals_by_channel }
}

fn channel_totals(totals: &model::ChannelTotals) -> ChannelTotals<'_> {
    ChannelTotals {
        channel: totals.channel.name(),
        llm_requests: totals.requests,
        tool_calls: totals.calls,
        tokens: Tokens::new(totals.tokens),
        differences: totals.differences.iter().map(|found| found.sentence.as_str()).collect(),
    }
}
