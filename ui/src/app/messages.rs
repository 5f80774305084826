//! What the footer says for a moment.

use std::collections::VecDeque;
use std::time::Duration;

use spanwatch_model::Time;

const MESSAGE_TIME: Duration = Duration::from_secs(6);
const WARNING_TIME: Duration = Duration::from_secs(12);
/// A flood of notices must not keep the keys off the footer. The doctor's page has them all.
const MOST_WAITING: usize = 3;

#[derive(Default)]
pub struct Messages {
    pub shown: Option<Message>,
    /// Oldest first.
    waiting: VecDeque<String>,
}

pub struct Message {
    pub text: String,
    pub is_warning: bool,
    pub until: Time,
}

impl Messages {
    pub fn tell(&mut self, text: String, now: Time) {
        self.shown = Some(Message { text, is_warning: false, until: now + MESSAGE_TIME });
    }

    pub fn warn(&mut self, text: String, now: Time) {
        self.shown = Some(Message { text, is_warning: true, until: now + WARNING_TIME });
    }

    /// A notice answers no key, so it waits until the footer is free.
    pub fn add_notice(&mut self, text: &str) {
        let is_shown = self.shown.as_ref().is_some_and(|shown| shown.text == text);
        if is_shown || self.waiting.iter().any(|waiting| waiting == text) {
            return;
        }
        if self.waiting.len() == MOST_WAITING {
            self.waiting.pop_front();
        }
        self.waiting.push_back(text.to_owned());
    }

    pub fn tick(&mut self, now: Time) {
        self.shown.take_if(|message| now >= message.until);
        if self.shown.is_none()
            && let Some(notice) = self.waiting.pop_front()
        {
            self.warn(notice, now);
        }
    }
}
