//! One connection to the server: which sessions are at work, and which prompts are open.
//!
//! Apart from an answer, every request is a `GET` about a session that is at work already.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spanwatch_model::Time;
use spanwatch_model::control::{Answer, OfferId};

use super::prompt::{Prompt, PromptKind};
use super::service::{Service, ServiceError};
use crate::agents::opencode::read::{STATUS_EVENT, is_read, keys};
use crate::api::route::{Offers, Withdrawal};
use crate::api::tools::Tools;
use crate::api::{is_plain_name, now};
use crate::transport::feed::Feed;
use crate::wire::json::{Object, Raw};

/// A session that waits for its user is silent, and silence would end it.
const KEEP_ALIVE: Duration = Duration::from_secs(5 * 60);
/// A prompt is queued a moment before its session is busy.
const QUIET: Duration = Duration::from_secs(60);
/// Bounds the climb from a subagent to its session.
const DEEPEST_SUBAGENT: usize = 32;

pub struct Connection<'a> {
    service: &'a Service,
    feed: &'a mut Feed,
    tools: Tools,
    offers: &'a dyn Offers,
    /// Each session that has been heard of, with its parent if it is a subagent.
    parents: HashMap<String, Option<String>>,
    busy: BTreeSet<String>,
    /// By their ids.
    open: HashMap<String, Open>,
    kept_alive: Instant,
}

struct Open {
    prompt: Prompt,
    /// None if it cannot be answered here, or has been.
    offer: Option<OfferId>,
}

impl<'a> Connection<'a> {
    pub fn new(
        service: &'a Service,
        feed: &'a mut Feed,
        tools: Tools,
        offers: &'a dyn Offers,
        were_busy: Vec<String>,
    ) -> Connection<'a> {
        Connection {
            service,
            feed,
            tools,
            offers,
            parents: HashMap::new(),
            busy: were_busy.into_iter().collect(),
            open: HashMap::new(),
            kept_alive: Instant::now(),
        }
    }

    pub fn take_event(&mut self, json: &str) -> Result<(), ServiceError> {
        let event = Raw::of(json).object();
        let kind = event.get("type").text();
        if kind == "server.connected" {
            // What its reader knew of the sessions may be out of date.
            self.feed.restart();
            self.feed.add(json);
            return self.catch_up();
        }
        let data = event.get("data");
        let data = if kind == "form.created" { data.get("form") } else { data }.object();
        let session = data.get("sessionID").text();
        // A form for signing in to a provider belongs to no session.
        if !is_read(&kind) || !session.starts_with("ses") || !is_plain_name(&session) {
            return Ok(());
        }
        // A new segment has to say again which sessions are subagents.
        if self.busy.is_empty() && self.feed.allow_split(QUIET) {
            self.feed.restart();
            self.parents.clear();
        }
        if kind == "session.created" {
            self.parents.insert(session.to_string(), data.get("parentID").str().map(String::from));
        }
        self.introduce(&session);

        let at = event.get("created").time().unwrap_or_else(now);
        if kind == "form.replied" {
            // What was typed into a form can be a secret.
            let data = json!({"id": data.get("id").text(), "sessionID": session});
            self.record(&kind, at, &data.to_string());
        } else {
            self.feed.add(json);
        }
        match &*kind {
            "permission.asked" => self.offer(PromptKind::Permission, &data, at),
            "form.created" => self.offer(PromptKind::Form, &data, at),
            "permission.replied" => self.close_prompt(&data.get("requestID").text()),
            "form.replied" | "form.cancelled" => self.close_prompt(&data.get("id").text()),
            "session.execution.started" => self.set_busy(&session, at),
            kind if kind.starts_with("session.execution.") => self.set_idle(&session, at),
            _ => {}
        }
        Ok(())
    }

    /// Does nothing if the prompt has closed since. An answer is sent once, whatever comes of it.
    pub fn answer(&mut self, offer: OfferId, answer: &Answer) {
        let Some(open) = self.open.values_mut().find(|open| open.offer == Some(offer)) else {
            return;
        };
        open.offer = None;
        if let Err(error) = open.prompt.answer(answer, self.service) {
            self.offers.mark_unanswerable(open.prompt.wait(), "your answer did not get through");
            self.offers.report_failure(format!("OpenCode did not take your answer: {error}."));
        }
    }

    pub fn keep_alive(&mut self) {
        if self.kept_alive.elapsed() > KEEP_ALIVE {
            self.kept_alive = Instant::now();
            for session in self.busy.clone() {
                self.record_status(&session, "busy", now());
            }
        }
    }

    /// Returns the sessions that may still be at work.
    pub fn close(mut self) -> Vec<String> {
        if self.service.is_alive() {
            return self.busy.into_iter().collect();
        }
        let sessions: Vec<String> = self.parents.keys().cloned().collect();
        for session in sessions {
            self.record_status(&session, "gone", now());
        }
        Vec::new()
    }

    /// The stream has no replay, so what is pending already is asked for.
    fn catch_up(&mut self) -> Result<(), ServiceError> {
        let active = self.service.get("session/active")?;
        let active = Raw::of(&active).object();
        for session in self.busy.clone() {
            if !active.has(&session) {
                self.introduce(&session);
                self.set_idle(&session, now());
            }
        }
        for (session, _) in active.0.iter().filter(|(session, _)| is_plain_name(session)) {
            self.introduce(session);
            self.set_busy(session, now());
            let permissions = self.service.get(&format!("session/{session}/permission"))?;
            for permission in Raw::of(&permissions).items() {
                self.take_pending(PromptKind::Permission, permission);
            }
            let forms = self.service.get(&format!("session/{session}/form"))?;
            for form in Raw::of(&forms).items() {
                self.take_pending(PromptKind::Form, form);
            }
        }
        Ok(())
    }

    fn take_pending(&mut self, kind: PromptKind, pending: Raw<'_>) {
        let json = pending.json().unwrap_or("{}");
        let at = time_in_id(&pending.get("id").text(), now());
        match kind {
            PromptKind::Permission => self.record("permission.asked", at, json),
            PromptKind::Form => self.record("form.created", at, &format!(r#"{{"form":{json}}}"#)),
        }
        self.offer(kind, &pending.object(), at);
    }

    /// Finds out whether a session is a subagent, if it was created before we connected.
    fn introduce(&mut self, session: &str) {
        if self.parents.contains_key(session) {
            return;
        }
        self.parents.insert(session.to_owned(), None);
        let info = match self.service.get(&format!("session/{session}")) {
            Ok(info) => info,
            Err(error) => return log::debug!("OpenCode does not describe a session: {error}"),
        };
        let info = Raw::of(&info).object();
        let parent = info.get("parentID").str().filter(|parent| is_plain_name(parent));
        let created = info.get("time").get("created").time().unwrap_or_else(now);
        let data = json!({"sessionID": session, "parentID": parent});
        self.record("session.created", created, &data.to_string());
        self.parents.insert(session.to_owned(), parent.map(String::from));
    }

    fn offer(&mut self, kind: PromptKind, data: &Object<'_>, at: Time) {
        let Some(prompt) = Prompt::new(kind, data) else { return };
        if self.open.contains_key(&prompt.id) {
            return;
        }
        let offer = match prompt.offer(data, at, self.service, self.tools) {
            Ok(offer) => Some(self.offers.post(offer)),
            Err(why) => {
                self.offers.mark_unanswerable(prompt.wait(), why);
                None
            }
        };
        self.open.insert(prompt.id.clone(), Open { prompt, offer });
    }

    fn close_prompt(&mut self, id: &str) {
        if let Some(Open { offer: Some(offer), .. }) = self.open.remove(id) {
            self.offers.withdraw(offer, Withdrawal::AnsweredElsewhere);
        }
    }

    fn set_busy(&mut self, session: &str, at: Time) {
        self.busy.insert(session.to_owned());
        self.record_status(session, "busy", at);
        self.claim_busy_sessions();
    }

    /// An interrupt drops a session's prompts, with no event for each.
    fn set_idle(&mut self, session: &str, at: Time) {
        let of_session = self.open.iter().filter(|(_, open)| open.prompt.session == session);
        for id in of_session.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.close_prompt(&id);
        }
        self.busy.remove(session);
        self.record_status(session, "idle", at);
        self.claim_busy_sessions();
    }

    /// An idle session is left to the plugin, since it may go on in a server of its own.
    fn claim_busy_sessions(&self) {
        let mut claimed = BTreeSet::new();
        for mut session in &self.busy {
            for _ in 0..DEEPEST_SUBAGENT {
                let Some(Some(parent)) = self.parents.get(session) else { break };
                session = parent;
            }
            claimed.insert(keys::session(session));
        }
        self.offers.set_sessions(claimed);
    }

    /// A subagent has none, since its being idle says nothing about its session.
    fn record_status(&mut self, session: &str, status: &str, at: Time) {
        if self.parents.get(session) == Some(&None) {
            let data = json!({"sessionID": session, "status": status});
            self.record(STATUS_EVENT, at, &data.to_string());
        }
    }

    /// Adds an event that the server did not send in this form.
    fn record(&mut self, kind: &str, at: Time, data: &str) {
        let kind = Value::from(kind);
        let at = at.millis();
        let data = data.replace(['\n', '\r'], " ");
        self.feed.add(&format!(r#"{{"id":"evt_","created":{at},"type":{kind},"data":{data}}}"#));
    }
}

/// When a prompt was made. After its prefix, an id has the last 36 bits of the time in milliseconds,
/// as 9 hex digits. `now` stands in for a time that is not from the past week.
fn time_in_id(id: &str, now: Time) -> Time {
    const PERIOD: i64 = 1 << 36;
    const WEEK: i64 = 7 * 24 * 60 * 60 * 1000;
    let digits = id.split_once('_').and_then(|(_, rest)| rest.get(..9)).unwrap_or_default();
    let Ok(last_bits) = i64::from_str_radix(digits, 16) else { return now };
    let age = (now.millis() - last_bits).rem_euclid(PERIOD);
    if age < WEEK { now - Duration::from_millis(age as u64) } else { now }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_prompt_is_dated_by_its_id() {
        let now = Time::from_millis(1_798_908_999_000).unwrap();
        assert_eq!(time_in_id("per_2d754770f001sGuN8T3eYLQyxU", now).millis(), 1_798_908_966_671);
        assert_eq!(time_in_id("per_000000000001", now), now);
        assert_eq!(time_in_id("another", now), now);
    }
}
