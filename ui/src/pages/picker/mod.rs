//! A fuzzy list of every agent's sessions: those in memory, most urgent first, and then the ones on
//! disk.

mod ranking;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Archived, Whereabouts};
use spanwatch_model::{Key, Session, State, Time};
use spanwatch_report::{figures, text};

use super::{Input, Page, Reaction};
use crate::field::TextField;
use crate::job::Job;
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, paint};

#[derive(Default)]
pub struct Picker {
    query: TextField,
    list: List,
    entries: Vec<Entry>,
    /// How many of the entries are in memory.
    loaded: usize,
    /// Indexes into `entries`, best match first.
    matches: Vec<usize>,
    job: Job<(), Archive>,
    archive: Archive,
}

/// The sessions on disk.
enum Archive {
    Reading { percent: usize },
    Read(Vec<Archived>),
}

impl Default for Archive {
    fn default() -> Archive {
        Archive::Reading { percent: 0 }
    }
}

struct Entry {
    session: Key,
    whereabouts: Option<Arc<Whereabouts>>,
    state: State,
    when: Option<Time>,
    agent: String,
    folder: String,
    title: String,
    /// What the query is matched against.
    words: String,
}

impl Picker {
    pub fn new(cx: &Context<'_>) -> Picker {
        let mut picker = Picker::default();
        picker.job.request((), cx.host, |progress| {
            let report = |percent| progress.publish(Archive::Reading { percent });
            progress.publish(Archive::Read(progress.host().archived(&report)));
        });
        picker.gather(cx);
        picker
    }

    /// The order is fixed until sessions come or go, so that rows do not move under the cursor.
    fn gather(&mut self, cx: &Context<'_>) {
        let mut sessions: Vec<_> = cx.snapshot.sessions.iter().collect();
        sessions.sort_by_key(|session| (session.state, Reverse(session.heard)));
        let archived = match &self.archive {
            Archive::Reading { .. } => &[][..],
            Archive::Read(sessions) => sessions,
        };
        let by_key: HashMap<Key, &Archived> =
            archived.iter().map(|archived| (archived.digest.key(), archived)).collect();
        let mut known: HashSet<Key> = HashSet::new();
        self.entries.clear();
        for session in sessions {
            let mut entry = Entry::in_memory(session, cx);
            // Only its latest part may be in memory, and its title is at its start.
            if let Some(archived) = session.keys.iter().find_map(|key| by_key.get(key)) {
                known.insert(archived.digest.key());
                entry =
                    Entry { state: entry.state, when: entry.when, ..Entry::on_disk(archived, cx) };
                entry.session = session.key();
            }
            self.entries.push(entry);
        }
        self.loaded = self.entries.len();
        let mut others: Vec<_> =
            archived.iter().filter(|it| !known.contains(&it.digest.key())).collect();
        others.sort_by_key(|archived| Reverse(archived.digest.last));
        self.entries.extend(others.into_iter().map(|archived| Entry::on_disk(archived, cx)));
        self.rank();
    }

    fn rank(&mut self) {
        let texts = self.entries.iter().map(|entry| entry.words.as_str());
        self.matches = ranking::rank(&self.query.text(), texts);
    }

    fn choose(&self) -> Reaction {
        let Some(&index) = self.matches.get(self.list.selected) else { return Reaction::Handled };
        let entry = &self.entries[index];
        let command = entry.whereabouts.clone().map(|it| Command::Open(entry.session, it));
        Reaction::Show { session: entry.session, node: None, command }
    }
}

impl Entry {
    fn in_memory(session: &Session, cx: &Context<'_>) -> Entry {
        let title = session.title().map_or_else(|| session.id(), str::to_owned);
        let agent = session.about.agent.get().unwrap_or_default();
        let entry = Entry::new(session.key(), agent, session.about.cwd.get(), &title, cx);
        Entry { state: session.state, when: session.heard, ..entry }
    }

    fn on_disk(archived: &Archived, cx: &Context<'_>) -> Entry {
        let Archived { digest, whereabouts } = archived;
        let agent = digest.agent.as_deref().unwrap_or_default();
        let title = digest.title().unwrap_or(&digest.id);
        let entry = Entry::new(digest.key(), agent, digest.cwd.as_deref(), title, cx);
        Entry { whereabouts: Some(whereabouts.clone()), when: digest.last, ..entry }
    }

    fn new(session: Key, agent: &str, cwd: Option<&str>, title: &str, cx: &Context<'_>) -> Entry {
        let agent = text::line(agent);
        let folder = text::line(&cx.settings.shorten(cwd.unwrap_or_default()));
        let title = text::line(title);
        let words = format!("{title} {folder} {agent}");
        Entry {
            session,
            whereabouts: None,
            state: State::Ended,
            when: None,
            agent,
            folder,
            title,
            words,
        }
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
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        if let Some(archive) = self.job.take() {
            self.archive = archive;
            self.gather(cx);
        } else if self.loaded != cx.snapshot.sessions.len() {
            self.gather(cx);
        }
        self.list.update(self.matches.len(), paint::below_first_row(paint::inside(area)));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let more = match self.archive {
            Archive::Reading { percent: 0 } => "…".to_owned(),
            Archive::Reading { percent } => format!(", reading {percent}%"),
            Archive::Read(_) => String::new(),
        };
        let count = format!("{} of {}{more}", self.matches.len(), self.entries.len());
        let inner = paint::frame("sessions", &count, true, cx.theme, area, buffer);
        let mut query = Line::from(Span::styled(" › ", cx.theme.focus));
        query.extend(self.query.spans(inner.width.saturating_sub(3).into()));
        paint::put(query, paint::row(inner, 0), buffer);
        let line = |index: usize| self.entries[self.matches[index]].line(inner.width, cx);
        self.list.draw(line, cx.theme, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let before = self.query.text();
        match input {
            Input::Key(key, _) if key.code == KeyCode::Enter => return self.choose(),
            Input::Key(key, action) => {
                if !self.query.edit(key) {
                    let len = self.matches.len();
                    let moved = action.is_some_and(|action| self.list.handle(action, len));
                    return Reaction::handled_if(moved);
                }
            }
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
