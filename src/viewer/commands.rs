//! Does for the screen what it may not do itself: files, the clipboard, other programs, quitting.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use spanwatch_ingest::api::tools;
use spanwatch_report::export::{Disclosure, Excerpt, Export, ExportFormat, IfExists};
use spanwatch_report::{figures, text};
use spanwatch_store::Change;
use spanwatch_store::journal::{self, Saved};
use spanwatch_ui::Command;

use super::background::{self, Waited};
use super::message::Message;
use super::state::Viewer;
use super::{clipboard, external, orders};
use crate::output;
use crate::registry::provider_of;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Continue,
    End,
}

impl Viewer {
    pub(super) fn perform_commands(&mut self) -> Result<Flow> {
        for command in self.app.take_commands() {
            if self.perform(command)? == Flow::End {
                return Ok(Flow::End);
            }
        }
        Ok(Flow::Continue)
    }

    fn perform(&mut self, command: Command) -> Result<Flow> {
        match command {
            Command::Quit => return self.quit(),
            Command::Suspend => return self.suspend(),
            Command::CaptureMouse(on) => self.screen.capture_mouse(on)?,
            Command::Order(order) => {
                if let Err(error) = orders::carry_out(order, self) {
                    self.app.warn(format!("{error:#}."));
                }
            }
            Command::Open(session, whereabouts) => {
                self.engine.open(session, whereabouts);
                self.publisher.changes().send(Change::News).ok();
            }
            Command::Load(attempt) => self.sources.load(attempt),
            Command::Copy(text) => match clipboard::copy(&text) {
                Ok(done) if clipboard::has_secret(&text) => {
                    self.app
                        .warn(format!("It seems to hold a secret, which is not masked. {done}"));
                }
                Ok(done) => self.app.tell(done),
                Err(error) => self.app.warn(format!("Not copied: {error:#}.")),
            },
            Command::Export { format, with_content } => {
                let disclosure =
                    if with_content { Disclosure::Masked } else { Disclosure::NoContent };
                self.export(format, disclosure);
            }
            Command::Page(text) => self.show_in(&external::PAGER, &text)?,
            Command::Edit(text) => self.show_in(&external::EDITOR, &text)?,
            Command::EditFile { path, line } => {
                if let Err(error) = self.lend_terminal(|| external::edit_file(&path, line))? {
                    self.app.warn(format!("{error:#}."));
                }
            }
            Command::Save => self.save(),
        }
        Ok(Flow::Continue)
    }

    /// The desk stays busy meanwhile, so prompts go back to their agents.
    pub(super) fn suspend(&mut self) -> Result<Flow> {
        self.app.disarm();
        self.hooks.leave_alerts_to_others();
        Ok(match self.screen.lend(background::suspend)?? {
            Waited::InForeground => Flow::Continue,
            Waited::ToldToEnd => Flow::End,
        })
    }

    /// Only this way out lifts the breakpoints.
    fn quit(&self) -> Result<Flow> {
        self.hooks.leave().context("cannot lift the breakpoints")?;
        Ok(Flow::End)
    }

    fn show_in(&mut self, program: &external::Program, text: &str) -> Result<()> {
        if let Err(error) = self.lend_terminal(|| external::show(program, text))? {
            self.app.warn(format!("{error:#}."));
        }
        Ok(())
    }

    fn export(&mut self, format: ExportFormat, disclosure: Disclosure) {
        let Some((session, now)) = self.app.shown() else { return };
        let bodies = self.engine.bodies.clone();
        let messages = self.messages.clone();
        self.app.tell("Exporting…");
        self.exports.push(std::thread::spawn(move || {
            let home = std::env::home_dir();
            let session = session.with_whole_turns();
            let export = Export {
                excerpts: &[Excerpt::whole(&session)],
                bodies: &*bodies,
                format,
                disclosure,
                now,
                home: home.as_deref(),
                provider_of,
                read_input: tools::parse,
            };
            let path = output::fresh_name(format.extension());
            let done = export.save(&path, IfExists::Refuse).map(|masked| {
                let secrets = figures::plural(masked, "secret");
                format!("Exported to {}, with {secrets} masked.", path.display())
            });
            messages.send(Message::Done(done.map_err(Into::into))).ok();
            None
        }));
    }

    /// The agent's own files are not copied.
    fn save(&mut self) {
        let Some((session, _)) = self.app.shown() else { return };
        let engine = self.engine.clone();
        let messages = self.messages.clone();
        self.exports.push(std::thread::spawn(move || {
            let path = output::fresh_name("spanwatch");
            let done = match journal::save(&session, &engine, &path) {
                Ok(saved) if saved.records > 0 => Ok(how_to_open(&path, &saved)),
                Ok(saved) => {
                    messages.send(Message::Done(Ok(why_nothing_is_saved(&saved)))).ok();
                    return None;
                }
                Err(error) => Err(anyhow!("Not saved: {error}.")),
            };
            let reminder = done.as_ref().ok().cloned();
            messages.send(Message::Done(done)).ok();
            reminder
        }));
    }
}

fn how_to_open(recording: &Path, saved: &Saved) -> String {
    let mut words = vec![shell_word(recording)];
    words.extend(saved.files.iter().map(|file| shell_word(file)));
    format!("Saved. Open it with: spanwatch {}", words.join(" "))
}

fn why_nothing_is_saved(saved: &Saved) -> String {
    match saved.files.first() {
        Some(file) => format!("Nothing to save: this session is in {} already.", shell_word(file)),
        None => "Nothing to save: the journal has none of this session.".to_owned(),
    }
}

/// A path as it can be typed.
fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    match shlex::try_quote(&path) {
        Ok(quoted) if quoted != path => quoted.into_owned(),
        _ => text::shorten_path(&path, output::home().as_deref()),
    }
}
