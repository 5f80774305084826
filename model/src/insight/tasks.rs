//! The agent's own list of tasks, as its calls have left it.

use crate::fact::{Effect, Progress, Task};
use crate::session::Session;
use crate::tree::NodeRef;

const STALE_AFTER_PROMPTS: usize = 3;

/// Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tasks<'a> {
    pub checklist: Vec<ListedTask<'a>>,
    /// The agent has not touched it for several prompts, so it says little about its work now.
    pub is_stale: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListedTask<'a> {
    /// As the agent wrote it, so not cleaned for a terminal.
    pub text: &'a str,
    pub progress: Progress,
    id: Option<&'a str>,
}

impl Session {
    /// None if it keeps no list. It is cheap enough for every frame.
    pub fn tasks(&self) -> Option<Tasks<'_>> {
        let mut since_last_list = Vec::new();
        let mut latest_turn = None;
        for (place, effect) in self.effects() {
            let is_whole_list = matches!(effect, Effect::ListsTasks(_));
            let is_list = is_whole_list || matches!(effect, Effect::MergesTasks { .. });
            // A subagent's list is its own, but tasks that are added one by one are shared.
            if is_list && place.within(self).agent().index != 0 {
                continue;
            }
            if matches!(effect, Effect::StartsShell { .. } | Effect::EndsShell { .. }) {
                continue;
            }
            latest_turn = latest_turn.or(Some(place.turn));
            since_last_list.push(effect);
            if is_whole_list {
                break;
            }
        }
        let later_turns = self.turns.iter().rev().take(self.turns.len() - latest_turn? - 1);
        let mut prompted = later_turns.filter(|turn| turn.totals().user_prompts > 0);
        let is_stale = prompted.nth(STALE_AFTER_PROMPTS - 1).is_some();
        let mut tasks = Tasks { checklist: Vec::new(), is_stale };
        for effect in since_last_list.into_iter().rev() {
            tasks.apply(effect);
        }
        if tasks.checklist.is_empty() { None } else { Some(tasks) }
    }

    /// The words of the task that a call names only by its id.
    pub fn task_changed_by(&self, call: NodeRef<'_>) -> Option<&str> {
        let (Effect::ChangesTask { id, .. } | Effect::RemovesTask { id }) = call.get().effect()?
        else {
            return None;
        };
        for (place, effect) in self.effects() {
            if let Effect::AddsTask { id: added, text } = effect
                && added == id
                && place.within(self).start() <= call.start()
            {
                return Some(text);
            }
        }
        None
    }
}

impl<'a> Tasks<'a> {
    pub fn done(&self) -> usize {
        self.checklist.iter().filter(|task| task.progress == Progress::Done).count()
    }

    pub fn total(&self) -> usize {
        self.checklist.len()
    }

    /// The task that is under way, or else the next. None once all are done.
    pub fn current(&self) -> Option<&'a str> {
        Some(self.checklist[self.current_index()?].text)
    }

    pub fn current_index(&self) -> Option<usize> {
        let first = |progress| self.checklist.iter().position(|task| task.progress == progress);
        first(Progress::Started).or_else(|| first(Progress::Pending))
    }

    fn apply(&mut self, effect: &'a Effect) {
        match effect {
            Effect::ListsTasks(tasks) => {
                self.checklist.clear();
                self.checklist.extend(tasks.iter().map(ListedTask::of));
            }
            Effect::MergesTasks { tasks, removed } => {
                for task in tasks {
                    self.merge(ListedTask::of(task));
                }
                for id in removed {
                    self.remove(id);
                }
            }
            Effect::AddsTask { id, text } => {
                // A task that follows a finished list begins a new one.
                if self.current_index().is_none() {
                    self.checklist.clear();
                }
                self.remove(id);
                self.checklist.push(ListedTask { text, progress: Progress::Pending, id: Some(id) });
            }
            Effect::ChangesTask { id, text, progress } => {
                if let Some(task) = self.checklist.iter_mut().find(|task| task.id == Some(id)) {
                    task.text = text.as_deref().unwrap_or(task.text);
                    task.progress = progress.unwrap_or(task.progress);
                }
            }
            Effect::RemovesTask { id } => self.remove(id),
            Effect::StartsShell { .. } | Effect::EndsShell { .. } => {}
        }
    }

    fn merge(&mut self, task: ListedTask<'a>) {
        match self.checklist.iter_mut().find(|known| task.id.is_some() && known.id == task.id) {
            Some(known) if task.text.is_empty() => known.progress = task.progress,
            Some(known) => *known = task,
            None if task.text.is_empty() => {}
            None => self.checklist.push(task),
        }
    }

    fn remove(&mut self, id: &str) {
        self.checklist.retain(|task| task.id != Some(id));
    }
}

impl<'a> ListedTask<'a> {
    fn of(task: &'a Task) -> ListedTask<'a> {
        ListedTask { text: &task.text, progress: task.progress, id: task.id.as_deref() }
    }
}
