//! A fuzzy list of every agent's sessions: those in memory, most urgent first, and then the ones on
//! disk.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::PathBuf;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::{Archived, Key, State, Time};
use spanwatch_report::{figures, text};

use super::{Input, Page, Reaction};
use crate::field::TextField;
use crate::job::Job;
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, paint};

pub struct Picker {
    query: TextField,
    list: List,
    entries: Vec<Entry>,
    loaded: usize,
    /// Indexes into `entries`, best match first.
    matches: Vec<usize>,
    archive: Job<(), (Vec<Archived>, bool)>,
    archived: Vec<Archived>,
    listed: bool,
}

struct Entry {
    session: Key,
    /// Where it is, if it has yet to be read.
    path: Option<PathBuf>,
    state: State,
    when: Option<Time>,
    agent: String,
    folder: String,
    title: String,
    words: String,
}

impl Picker {
    pub fn new(cx: &Context<'_>) -> Picker {
        let (mut archive, host) = (Job::default(), cx.host.clone());
        archive.request((), cx.host, move |progress| {
            let mut found = Vec::new();
            host.archived(&mut |session| {
                found.push(session);
                if found.len().is_power_of_two() {
                    progress.publish((found.clone(), false));
                }
                if progress.is_wanted() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            progress.publish((found, true));
        });
        let (query, list, entries, matches, archived) = Default::default();
        let mut picker =
            Picker { query, list, entries, loaded: 0, matches, archive, archived, listed: false };
        picker.gather(cx);
        picker
    }

    /// The order is fixed until sessions come or go, so that rows do not move under the cursor.
    fn gather(&mut self, cx: &Context<'_>) {
        let mut sessions: Vec<_> = cx.snapshot.sessions.iter().collect();
        sessions.sort_by_key(|session| (session.state, std::cmp::Reverse(session.heard)));
        let entries = sessions.into_iter().map(|session| {
            let (about, title) =
                (&session.about, session.title().map_or_else(|| session.id(), str::to_owned));
            let described = Entry::new(
                session.key(),
                about.agent.get().unwrap_or_default(),
                about.cwd.get(),
                &title,
                cx,
            );
            Entry { state: session.state, when: session.heard, ..described }
        });
        self.entries = entries.collect();
        self.loaded = self.entries.len();
        let known: HashSet<Key> =
            cx.snapshot.sessions.iter().flat_map(|session| session.keys.iter().copied()).collect();
        self.entries.extend(
            self.archived.iter().filter(|archived| !known.contains(&archived.session)).map(
                |archived| {
                    let described = Entry::new(
                        archived.session,
                        &archived.agent,
                        archived.cwd.as_deref(),
                        &archived.title,
                        cx,
                    );
                    Entry {
                        path: Some(archived.path.clone()),
                        when: Some(archived.modified),
                        ..described
                    }
                },
            ),
        );
        self.rank();
    }

    fn rank(&mut self) {
        let words: Vec<&str> = self.entries.iter().map(|entry| entry.words.as_str()).collect();
        let query = self.query.text();
        self.matches = match query.trim() {
            "" => (0..words.len()).collect(),
            query => {
                let found = frizbee::Matcher::from_query(query, &frizbee::Config::default())
                    .match_list(&words);
                found.into_iter().map(|found| found.index as usize).collect()
            }
        };
    }

    fn choose(&self) -> Reaction {
        let Some(entry) = self.matches.get(self.list.selected).map(|&index| &self.entries[index])
        else {
            return Reaction::Handled;
        };
        Reaction::Show {
            session: entry.session,
            node: None,
            load: entry.path.clone().map(Command::Open),
        }
    }
}

impl Entry {
    fn new(session: Key, agent: &str, cwd: Option<&str>, title: &str, cx: &Context<'_>) -> Entry {
        let [agent, folder, title] =
            [agent, &cx.settings.shorten(cwd.unwrap_or_default()), title].map(text::line);
        let words = format!("{title} {folder} {agent}");
        Entry { session, path: None, state: State::Ended, when: None, agent, folder, title, words }
    }

    fn line(&self, width: u16, cx: &Context<'_>) -> Line<'static> {
        let (glyph, word, style) = cx.theme.state(self.state);
        let when = self
            .when
            .map(|when| figures::local(when, &cx.settings.zone, "%b %d %H:%M"))
            .unwrap_or_default();
        let wide = |cells: usize| if width >= 90 { cells } else { 0 };
        let quarter = usize::from(width) / 4;
        Line::from(vec![
            Span::styled(format!(" {glyph} {}", text::pad(word, wide(10))), style),
            Span::styled(
                format!("{when:<12}  {}", text::pad(&self.agent, wide(13))),
                cx.theme.muted,
            ),
            Span::styled(
                text::pad(&text::fit_end(&self.folder, quarter), quarter) + " ",
                cx.theme.tool,
            ),
            self.title.clone().into(),
        ])
    }
}

impl Page for Picker {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        if let Some(progress) = self.archive.take() {
            (self.archived, self.listed) = progress;
            self.gather(cx);
        } else if self.loaded != cx.snapshot.sessions.len() {
            self.gather(cx);
        }
        let count = format!(
            "{} of {}{}",
            self.matches.len(),
            self.entries.len(),
            if self.listed { "" } else { "…" }
        );
        let inner = paint::frame("sessions", &count, true, cx.theme, area, buffer);
        let query = [
            vec![Span::styled(" › ", cx.theme.focus)],
            self.query.spans(inner.width.saturating_sub(3).into()),
        ]
        .concat();
        paint::put(query.into(), paint::row(inner, 0), buffer);
        let rows = Rect {
            y: inner.y + inner.height.min(1),
            height: inner.height.saturating_sub(1),
            ..inner
        };
        self.list.draw(
            self.matches.len(),
            |index| self.entries[self.matches[index]].line(rows.width, cx),
            cx.theme,
            rows,
            buffer,
        );
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let before = self.query.text();
        match input {
            Input::Key(key, _) if key.code == KeyCode::Enter => return self.choose(),
            Input::Key(key, _) if self.query.edit(key) => {}
            Input::Key(_, Some(action)) if self.list.handle(action, self.matches.len()) => {}
            Input::Key(..) => return Reaction::Ignored,
            Input::Paste(pasted) => self.query.paste(&pasted),
            Input::Click { y, .. } => {
                let Some(index) = self.list.at(y) else { return Reaction::Handled };
                self.list.selected = index;
                return self.choose();
            }
        }
        if self.query.text() != before {
            self.list.selected = 0;
            self.rank();
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        vec![(Action::Up, "move"), (Action::Select, "open"), (Action::Back, "back")]
    }
}
