//! The words for permission prompts and the rules that would end them.

use jiff::tz::TimeZone;
use spanwatch_model::Figure;
use spanwatch_model::permissions::{Example, Group, Interruptions, NoRule, Proposal};

use crate::sheet::{Piece, Row, Sheet, Tone};
use crate::{figures, text};

/// How many calls the printed report lists under a rule, and how many groups without one.
const PRINTED_EXAMPLES: usize = 3;
const PRINTED_WITHOUT_RULE: usize = 15;
/// The columns of a count and a time, before a rule.
const FIGURE_CELLS: usize = 17;

/// `31 permission prompts, and the agents stood still for ≈12m04s.`
pub fn total(interruptions: &Interruptions) -> String {
    if interruptions.groups.is_empty() {
        return "No permission prompts are recorded.".to_owned();
    }
    let count = |count| figures::plural(count, "permission prompt");
    format!(
        "{}, and the agents stood still for {}.",
        figures::marked(interruptions.count, count),
        figures::took(interruptions.waited)
    )
}

/// `asked 6 times today`.
pub fn times_today(count: Figure<u64>) -> String {
    format!("asked {} times today", figures::marked(count, |count| count.to_string()))
}

/// How often, how long, and the rules or the reason for none.
pub fn row(group: &Group) -> Row {
    let mut pieces = vec![Piece::new(figure_columns(group), Tone::Warning)];
    match &group.proposal {
        Proposal::Rules { rules, .. } => {
            let texts: Vec<&str> = rules.iter().map(|rule| rule.text.as_str()).collect();
            pieces.push(Piece::new(texts.join(" + "), Tone::Code));
        }
        Proposal::None { topic, reason, .. } => {
            pieces.push(Piece::new(text::fit(&text::line(topic), 40), Tone::Plain));
            pieces.push(Piece::new(format!(" · no rule: {}", why(*reason)), Tone::Muted));
        }
    }
    Row { pieces, node: None }
}

/// A group's rules, one on each line.
pub fn rule_lines(group: &Group) -> Option<String> {
    let Proposal::Rules { rules, .. } = &group.proposal else { return None };
    Some(rules.iter().map(|rule| rule.text.as_str()).collect::<Vec<_>>().join("\n"))
}

/// The whole report, for a command to print.
pub fn sheet(interruptions: &Interruptions, width: usize) -> Sheet {
    let mut sheet = Sheet::new(width);
    sheet.say("".into(), &total(interruptions), Tone::Plain, None);
    let mut agents: Vec<&str> = Vec::new();
    for group in &interruptions.groups {
        if !agents.contains(&group.agent.as_str()) {
            agents.push(&group.agent);
        }
    }
    for agent in agents {
        let groups: Vec<&Group> =
            interruptions.groups.iter().filter(|group| group.agent == agent).collect();
        add_agent(&mut sheet, agent, &groups, width);
    }
    add_doubt(&mut sheet, interruptions);
    sheet
}

/// For the screen: all about one group, and what the counts leave out. Each list has at most `most`
/// calls.
pub fn details(
    interruptions: &Interruptions,
    group: Option<&Group>,
    most: usize,
    zone: &TimeZone,
    width: usize,
) -> Sheet {
    let mut sheet = Sheet::new(width);
    if let Some(group) = group {
        add_details(&mut sheet, group, most, zone, width);
    }
    add_doubt(&mut sheet, interruptions);
    sheet
}

pub fn why(reason: NoRule) -> &'static str {
    match reason {
        NoRule::Denied => "it would allow something that was denied",
        NoRule::Deletes => "it would allow deleting",
        NoRule::RaisesRights => "it runs as another user",
        NoRule::RunsAnything => "it would allow any code",
        NoRule::TooParticular => "none that fits is narrow enough",
        NoRule::Protected => "it touches hidden files, such as settings",
        NoRule::ShellSyntax => "the agent asks about such a script whatever the rules",
        NoRule::Variables => "a command with variables matches no plain rule",
        NoRule::Redirect => "the agent asks about this redirect whatever the rules",
        NoRule::OutsideProject => "it names a path outside the project",
        NoRule::NoSuchRule => "none is known to end this prompt",
        NoRule::NotRecorded => "what was asked is not recorded",
        NoRule::UnknownAgent => "this agent's rules are not known",
    }
}

fn add_details(sheet: &mut Sheet, group: &Group, most: usize, zone: &TimeZone, width: usize) {
    let facts = format!(
        "{} · {} · last on {}",
        group.agent,
        figures::plural(group.sessions, "session"),
        figures::local(group.last, zone, "%Y-%m-%d at %H:%M")
    );
    sheet.say("".into(), &facts, Tone::Muted, None);
    match &group.proposal {
        Proposal::Rules { rules, place, .. } => {
            for rule in rules {
                sheet.say("".into(), &rule.text, Tone::Code, None);
            }
            if let Some(place) = place {
                sheet.say("".into(), place, Tone::Muted, None);
            }
        }
        Proposal::None { reason, evidence, .. } => {
            sheet.say("".into(), &format!("No rule: {}.", why(*reason)), Tone::Plain, None);
            if let Some(evidence) = evidence {
                sheet.say("It would reach: ".into(), evidence, Tone::Error, None);
            }
        }
    }
    sheet.heading("Asked about");
    add_examples(sheet, &group.asked, most, 2, width);
    if let Proposal::Rules { also_allowed, .. } = &group.proposal {
        sheet.heading("It would also have let through");
        if also_allowed.is_empty() {
            sheet.say("  ".into(), "nothing else in the history", Tone::Muted, None);
        }
        add_examples(sheet, also_allowed, most, 2, width);
    }
}

/// What the counts leave out, if anything.
fn add_doubt(sheet: &mut Sheet, interruptions: &Interruptions) {
    if interruptions.possible_prompts == 0 {
        return;
    }
    let doubt = format!(
        "Not counted: {} whose records do not say whether you were asked. The hooks of `spanwatch \
         setup` mark every prompt.",
        figures::plural(interruptions.possible_prompts, "slow call")
    );
    sheet.rows.push(Row::default());
    sheet.say("".into(), &doubt, Tone::Muted, None);
}

fn add_agent(sheet: &mut Sheet, agent: &str, groups: &[&Group], width: usize) {
    sheet.heading(agent);
    sheet.rows.push(plain(format!("{:>6} {:>8}  RULE", "ASKED", "WAITED")));
    let mut last_place = None;
    let mut without_rule = 0;
    for group in groups {
        let Proposal::Rules { rules, place, also_allowed } = &group.proposal else {
            without_rule += 1;
            if without_rule <= PRINTED_WITHOUT_RULE {
                sheet.rows.push(row(group));
            }
            continue;
        };
        last_place = *place;
        // A rule is never wrapped, so that it can be copied.
        let mut lead = figure_columns(group);
        for rule in rules {
            sheet.rows.push(plain(format!("{lead}{}", rule.text)));
            lead = format!("{:>FIGURE_CELLS$}", "and ");
        }
        if !also_allowed.is_empty() {
            sheet.rows.push(plain(format!("{:FIGURE_CELLS$}  would also have let through", "")));
            add_examples(sheet, also_allowed, PRINTED_EXAMPLES, FIGURE_CELLS + 4, width);
        }
    }
    if without_rule > PRINTED_WITHOUT_RULE {
        let more = without_rule - PRINTED_WITHOUT_RULE;
        sheet.rows.push(plain(format!("{:FIGURE_CELLS$}and {more} more; --json has all", "")));
    }
    if let Some(place) = last_place {
        sheet.say("".into(), place, Tone::Muted, None);
    }
}

fn add_examples(sheet: &mut Sheet, examples: &[Example], most: usize, indent: usize, width: usize) {
    for example in examples.iter().take(most) {
        let count = format!("{:indent$}{}× ", "", example.count);
        let call = text::line(&example.text);
        let call = text::fit(&call, width.saturating_sub(text::width(&count)));
        let pieces = vec![Piece::new(count, Tone::Muted), Piece::new(call, Tone::Plain)];
        sheet.rows.push(Row { pieces, node: None });
    }
    if examples.len() > most {
        let more = format!("{:indent$}and {} more", "", examples.len() - most);
        sheet.rows.push(Row { pieces: vec![Piece::new(more, Tone::Muted)], node: None });
    }
}

fn figure_columns(group: &Group) -> String {
    let count = figures::marked(group.count, |count| format!("{count}×"));
    format!("{count:>6} {:>8}  ", figures::took(group.waited))
}

fn plain(text: String) -> Row {
    Row { pieces: vec![Piece::new(text, Tone::Plain)], node: None }
}
