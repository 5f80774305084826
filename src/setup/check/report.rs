//! The set-up check as text and as JSON.

use serde_json::{Value, json};
use spanwatch_ingest::api::wiring::Level;
use spanwatch_report::sheet::{Sheet, Tone};

use super::examine::{Check, Folder, Subject};
use super::ports::Port;
use crate::setup::listener::Listener;

impl Check {
    pub fn report(&self, sheet: &mut Sheet) {
        sheet.heading("== Set-up");
        sheet.heading("Agents' folders");
        for Folder { path, exists } in &self.folders {
            if *exists {
                say(sheet, mark(Level::Ok), path);
            } else {
                say(sheet, mark(Level::Note), &format!("{path}: not there"));
            }
        }
        for subject in &self.subjects {
            report_subject(subject, sheet);
        }
    }

    pub fn json(&self) -> Value {
        let folders =
            self.folders.iter().map(|folder| json!({"path": folder.path, "exists": folder.exists}));
        json!({
            "listeners": self.ports.all.iter().map(port_json).collect::<Value>(),
            "folders": folders.collect::<Value>(),
            "settings": self.subjects.iter().flat_map(settings_json).collect::<Value>(),
            "findings": self.subjects.iter().flat_map(findings_json).collect::<Value>(),
        })
    }
}

fn report_subject(subject: &Subject, sheet: &mut Sheet) {
    sheet.heading(subject.title);
    for finding in &subject.findings {
        say(sheet, mark(finding.level), &finding.explanation);
        for fix in &finding.fixes {
            say(sheet, "    fix: ", fix);
        }
    }
    for (index, setting) in subject.settings.entries.iter().enumerate() {
        let fate = if subject.settings.overriding(index).is_some() { ", overridden" } else { "" };
        let line = format!("{}={} ({}{fate})", setting.name, setting.shown(), setting.source);
        say(sheet, "  ", &line);
    }
}

fn say(sheet: &mut Sheet, mark: &'static str, text: &str) {
    sheet.say(mark.into(), text, Tone::Plain, None);
}

fn mark(level: Level) -> &'static str {
    match level {
        Level::Ok => "✓ ",
        Level::Note => "· ",
        Level::Problem => "✗ ",
    }
}

fn port_json(port: &Port) -> Value {
    let holder = match port.listener {
        Listener::Spanwatch(_) => Some("spanwatch"),
        Listener::Other => Some("other"),
        Listener::Nobody => None,
    };
    json!({"address": port.address, "held_by": holder})
}

fn settings_json(subject: &Subject) -> Vec<Value> {
    let mut all = Vec::new();
    for (index, setting) in subject.settings.entries.iter().enumerate() {
        all.push(json!({
            "subject": subject.id,
            "name": setting.name,
            "value": setting.shown(),
            "source": setting.source,
            "overridden_by": subject.settings.overriding(index).map(|winner| &winner.source),
        }));
    }
    all
}

fn findings_json(subject: &Subject) -> Vec<Value> {
    let mut all = Vec::new();
    for finding in &subject.findings {
        let level = match finding.level {
            Level::Ok => "ok",
            Level::Note => "note",
            Level::Problem => "problem",
        };
        all.push(json!({
            "subject": subject.id,
            "level": level,
            "code": finding.code,
            "explanation": finding.explanation,
            "fix": finding.fixes,
        }));
    }
    all
}
