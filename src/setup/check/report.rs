//! The set-up check as text and as JSON.

use serde_json::{Value, json};
use spanwatch_report::sheet::{Sheet, Tone};

use super::{Check, Level, Subject};
use crate::setup::listener::Listener;

impl Check {
    pub fn report(&self, report: &mut Sheet) {
        let say = |report: &mut Sheet, mark: &'static str, text: &str| {
            report.say(mark.into(), text, Tone::Plain, None)
        };
        report.heading("== Set-up");
        report.heading("Agents' folders");
        for (path, exists) in &self.folders {
            let (mark, state) = if *exists { ("✓ ", "") } else { ("· ", ": not there") };
            say(report, mark, &format!("{path}{state}"));
        }
        for Subject { title, settings, findings, .. } in &self.subjects {
            report.heading(title);
            for finding in findings {
                say(report, finding.level.words().0, &finding.explanation);
                finding.fix.iter().for_each(|fix| say(report, "    fix: ", fix));
            }
            for (index, setting) in settings.entries.iter().enumerate() {
                let fate = if settings.overriding(index).is_some() { ", overridden" } else { "" };
                say(
                    report,
                    "  ",
                    &format!("{}={} ({}{fate})", setting.name, setting.shown(), setting.source),
                );
            }
        }
    }

    pub fn json(&self) -> Value {
        let listeners = self.listeners.iter().map(|(address, listener)| {
            let holder = match listener {
                Listener::Spanwatch(_) => Some("spanwatch"),
                Listener::Other => Some("other"),
                Listener::Nobody => None,
            };
            json!({"address": address, "held_by": holder})
        });
        let (mut settings, mut findings) = (Vec::new(), Vec::new());
        for subject in &self.subjects {
            settings.extend(subject.settings.entries.iter().enumerate().map(|(index, setting)| {
                json!({
                    "subject": subject.id, "name": setting.name, "value": setting.shown(), "source": setting.source,
                    "overridden_by": subject.settings.overriding(index).map(|winner| &winner.source),
                })
            }));
            findings.extend(subject.findings.iter().map(|finding| {
                json!({
                    "subject": subject.id, "level": finding.level.words().1, "code": finding.code,
                    "explanation": finding.explanation, "fix": finding.fix,
                })
            }));
        }
        json!({
            "listeners": listeners.collect::<Value>(),
            "folders": self.folders.iter().map(|(path, exists)| json!({"path": path, "exists": exists})).collect::<Value>(),
            "settings": settings,
            "findings": findings,
        })
    }
}

impl Level {
    /// Its mark, and its name.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Level::Ok => ("✓ ", "ok"),
            Level::Note => ("· ", "note"),
            Level::Problem => ("✗ ", "problem"),
        }
    }
}
