//! Going to what the search has found, in the tree and in a page that shares the search.

use spanwatch_model::Session;
use spanwatch_model::insight::Place;
use spanwatch_model::query::Direction;

use super::App;

impl App {
    pub(super) fn go_to_first_match(&mut self) {
        if let Some(session) = self.data.shown()
            && let Some(first) = self.search.update(session, &self.data.host)
            && let Some(place) = first.find(session)
        {
            self.show_match(place);
        }
    }

    pub(super) fn go_to_match(&mut self, session: &Session, direction: Direction) {
        let from = self.searched_from();
        match from.and_then(|from| self.search.matches().next(session, from, direction)) {
            Some(place) => self.show_match(place),
            None => self.tell("No match."),
        }
    }

    pub(super) fn searched_from(&mut self) -> Option<Place> {
        self.cursor_of_page().or_else(|| self.selected())
    }

    pub(super) fn is_page_searched(&self) -> bool {
        self.cursor_of_page().is_some()
    }

    fn cursor_of_page(&self) -> Option<Place> {
        self.mode.page()?.searched_from(self.data.shown()?)
    }

    fn show_match(&mut self, place: Place) {
        self.reveal(place);
        if let Some(page) = self.mode.page_mut()
            && let (Some(pattern), Some(session)) = (self.search.regex(), self.data.shown())
        {
            page.show_match(place, pattern, session);
        }
    }
}
