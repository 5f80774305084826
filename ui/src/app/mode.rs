//! What has the screen and the keyboard.

use std::mem;

use crate::field::TextField;
use crate::pages::Page;
use crate::pages::runs::Browser;

/// A mode that covers another keeps it in `behind`, to go back to. From the front, there may be a
/// question or the card, then any pages, and last the panes:
///
/// ```text
/// Question (search)  →  Page (help)  →  Runs  →  Zoomed
/// ```
#[derive(Default)]
pub enum Mode {
    #[default]
    Panes,
    /// The pane that has the focus, at full size.
    Zoomed,
    /// A page about the session on screen.
    Page { page: Box<dyn Page>, behind: Box<Mode> },
    /// The run browser. It is about no one session, so the tabs and the status line are hidden.
    Runs { browser: Box<Browser>, behind: Box<Mode> },
    /// The footer has the keyboard, and what is behind stays on screen.
    Question { question: Question, behind: Box<Mode> },
    /// The user is typing or choosing on the card. The card is not kept here, since it is on screen
    /// before and after.
    Card { behind: Box<Mode> },
}

/// What the footer is asking.
pub enum Question {
    Search(QueryField),
    Filter(QueryField),
    Breakpoint(TextField),
}

/// A query that takes effect while it is typed.
#[derive(Default)]
pub struct QueryField {
    pub field: TextField,
    /// Why the text so far cannot be used.
    pub error: Option<String>,
}

/// The keyboard.
impl Mode {
    pub fn ask(&mut self, question: Question) {
        *self = Mode::Question { question, behind: Box::new(mem::take(self)) };
    }

    pub fn give_keyboard_to_card(&mut self) {
        if !matches!(self, Mode::Card { .. }) {
            *self = Mode::Card { behind: Box::new(mem::take(self)) };
        }
    }

    /// Ends a question, or the typing on the card.
    pub fn release_keyboard(&mut self) {
        if let Mode::Question { behind, .. } | Mode::Card { behind } = self {
            *self = mem::take(behind);
        }
    }
}

/// The pages. They open and close beneath a question or the card, which keeps the keyboard.
impl Mode {
    /// The page on screen.
    pub fn page(&self) -> Option<&dyn Page> {
        match self.screen() {
            Mode::Page { page, .. } => Some(&**page),
            Mode::Runs { browser, .. } => Some(&**browser),
            _ => None,
        }
    }

    pub fn page_mut(&mut self) -> Option<&mut dyn Page> {
        match self.screen_mut() {
            Mode::Page { page, .. } => Some(&mut **page),
            Mode::Runs { browser, .. } => Some(&mut **browser),
            _ => None,
        }
    }

    pub fn open_page(&mut self, page: Box<dyn Page>) {
        let screen = self.screen_mut();
        *screen = Mode::Page { page, behind: Box::new(mem::take(screen)) };
    }

    pub fn open_runs(&mut self, browser: Box<Browser>) {
        let screen = self.screen_mut();
        *screen = Mode::Runs { browser, behind: Box::new(mem::take(screen)) };
    }

    /// Closes the page on screen, and returns it if it is the run browser.
    pub fn close_page(&mut self) -> Option<Box<Browser>> {
        let screen = self.screen_mut();
        match mem::take(screen) {
            Mode::Page { behind, .. } => *screen = *behind,
            Mode::Runs { browser, behind } => {
                *screen = *behind;
                return Some(browser);
            }
            panes => *screen = panes,
        }
        None
    }

    /// Returns the run browser if it was among them.
    pub fn close_pages(&mut self) -> Option<Box<Browser>> {
        let mut browser = None;
        while self.page().is_some() {
            browser = self.close_page().or(browser);
        }
        browser
    }

    /// Whether the run browser is open, on screen or behind a page.
    pub fn is_browsing(&self) -> bool {
        matches!(self, Mode::Runs { .. }) || self.behind().is_some_and(Mode::is_browsing)
    }

    /// The mode that fills the screen, whichever has the keyboard.
    pub fn screen(&self) -> &Mode {
        match self {
            Mode::Question { behind, .. } | Mode::Card { behind } => behind.screen(),
            _ => self,
        }
    }

    pub fn screen_mut(&mut self) -> &mut Mode {
        match self {
            Mode::Question { behind, .. } | Mode::Card { behind } => behind.screen_mut(),
            _ => self,
        }
    }

    fn behind(&self) -> Option<&Mode> {
        match self {
            Mode::Panes | Mode::Zoomed => None,
            Mode::Page { behind, .. }
            | Mode::Runs { behind, .. }
            | Mode::Question { behind, .. }
            | Mode::Card { behind } => Some(behind),
        }
    }
}

/// The panes, also while something covers them.
impl Mode {
    pub fn is_zoomed(&self) -> bool {
        matches!(self, Mode::Zoomed) || self.behind().is_some_and(Mode::is_zoomed)
    }

    pub fn zoom(&mut self) {
        *self.panes_mut() = Mode::Zoomed;
    }

    pub fn unzoom(&mut self) {
        *self.panes_mut() = Mode::Panes;
    }

    pub fn toggle_zoom(&mut self) {
        if self.is_zoomed() { self.unzoom() } else { self.zoom() }
    }

    fn panes_mut(&mut self) -> &mut Mode {
        match self {
            Mode::Panes | Mode::Zoomed => self,
            Mode::Page { behind, .. }
            | Mode::Runs { behind, .. }
            | Mode::Question { behind, .. }
            | Mode::Card { behind } => behind.panes_mut(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::help::Help;

    #[test]
    fn pages_come_and_go_beneath_a_question_and_leave_the_zoom_as_it_was() {
        let mut mode = Mode::Zoomed;
        mode.ask(Question::Search(QueryField::default()));
        mode.open_runs(Box::default());
        mode.open_page(Box::<Help>::default());
        assert!(matches!(mode, Mode::Question { .. }));
        assert!(matches!(mode.screen(), Mode::Page { .. }) && mode.is_browsing());

        assert!(mode.close_pages().is_some());
        assert!(matches!(mode, Mode::Question { .. }) && !mode.is_browsing());
        mode.release_keyboard();
        assert!(matches!(mode, Mode::Zoomed));
    }
}
