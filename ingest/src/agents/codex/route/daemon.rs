//! A second client of Codex's daemon, which speaks JSON-RPC.
//!
//! It subscribes to a thread only while a turn runs there, since a subscriber keeps a thread
//! loaded.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::time::Duration;

use serde_json::{Value, json};
use spanwatch_model::control::{Answer, OfferId};
use spanwatch_model::{Key, Role, Snapshot, State, Time};

use super::socket::Socket;
use crate::agents::codex::app_server::CLIENT_NAME;
use crate::agents::codex::app_server::{self, Request};
use crate::api::now;
use crate::api::route::{Offers, Withdrawal};
use crate::api::tools::Tools;
use crate::transport::feed::Feed;
use crate::wire::json::{Object, Raw};

/// After an error from any method, the connection and its requests are gone.
pub struct Daemon<'a> {
    socket: Socket,
    feed: &'a mut Feed,
    tools: Tools,
    offers: &'a dyn Offers,
    last_id: u64,
    /// Our calls that await their results.
    calls: HashMap<u64, Call>,
    loaded: BTreeSet<String>,
    subscribed: HashSet<String>,
    /// The threads whose status says that they wait for a person.
    waiting: HashSet<Key>,
    connected: Time,
    /// The waits from before this connection that were found to be over.
    missed: HashSet<Key>,
    /// The daemon's requests that await an answer, by their ids as JSON.
    requests: HashMap<String, Pending>,
    /// The changes that are under way, by their items' ids.
    patches: HashMap<String, String>,
}

enum Call {
    Initialize,
    List,
    Read,
    Resume(String),
    Unsubscribe,
    Steer,
}

struct Pending {
    message: String,
    /// None if it cannot be answered here.
    offer: Option<OfferId>,
}

impl<'a> Daemon<'a> {
    pub fn greet(
        socket: Socket,
        feed: &'a mut Feed,
        tools: Tools,
        offers: &'a dyn Offers,
    ) -> io::Result<Daemon<'a>> {
        let mut daemon = Daemon {
            socket,
            feed,
            tools,
            offers,
            last_id: 0,
            calls: HashMap::new(),
            loaded: BTreeSet::new(),
            subscribed: HashSet::new(),
            waiting: HashSet::new(),
            connected: now(),
            missed: HashSet::new(),
            requests: HashMap::new(),
            patches: HashMap::new(),
        };
        let client = json!({
            "name": CLIENT_NAME,
            "title": "spanwatch",
            "version": env!("CARGO_PKG_VERSION"),
        });
        daemon.call(Call::Initialize, json!({"clientInfo": client}))?;
        Ok(daemon)
    }

    /// Waits a moment for one message, and acts on it.
    pub fn read(&mut self) -> io::Result<()> {
        let Some(text) = self.socket.receive()? else { return Ok(()) };
        let message = Raw::of(&text).object();
        if let Some(request) = Request::of(&message) {
            let id = message.get("id").json().unwrap_or_default();
            // Subscribing again repeats what is pending.
            if !self.requests.contains_key(id) {
                self.record("received", &text);
                self.offer(id, &request, &text);
            }
            return Ok(());
        }
        let params = message.get("params").object();
        match &*message.get("method").text() {
            "" => self.take_result(&message)?,
            "serverRequest/resolved" => {
                self.record("received", &text);
                self.resolve(params.get("requestId").json().unwrap_or_default());
            }
            "thread/started" => self.take_thread(params.get("thread"))?,
            "thread/status/changed" => {
                self.take_status(&params.get("threadId").text(), params.get("status"))?;
            }
            "item/started" => {
                let item = params.get("item").object();
                self.record_call(&item, &text);
                self.remember_patch(&item);
            }
            "item/completed" => {
                let item = params.get("item").object();
                self.record_call(&item, &text);
                self.patches.remove(&*item.get("id").text());
            }
            _ => {}
        }
        Ok(())
    }

    /// Does nothing if the request has been resolved since. If the answer does not fit, the request
    /// is offered anew.
    pub fn answer(&mut self, offer: OfferId, answer: &Answer) -> io::Result<()> {
        let answered = self.requests.extract_if(|_, pending| pending.offer == Some(offer)).next();
        let Some((id, Pending { message, .. })) = answered else { return Ok(()) };
        let Some(request) = Request::of(&Raw::of(&message).object()) else { return Ok(()) };
        let response = match request.response(answer) {
            Ok(response) => response,
            Err(why) => {
                self.offers.report_failure(format!("Nothing was sent: {why}."));
                self.offer(&id, &request, &message);
                return Ok(());
            }
        };
        if let Answer::Deny(reason) = answer
            && !reason.trim().is_empty()
            && let Some(steering) = request.steering(reason)
        {
            self.call(Call::Steer, steering)?;
        }
        self.socket.send(&response)?;
        self.record("sent", &request.without_secrets(response).to_string());
        Ok(())
    }

    /// Whether the status of every loaded thread is known.
    pub fn has_caught_up(&self) -> bool {
        self.calls.is_empty()
    }

    /// Ends the prompts that an earlier connection left open, and that were answered while nobody
    /// listened.
    pub fn close_missed_prompts(&mut self, snapshot: &Snapshot) {
        for session in snapshot.sessions.iter().filter(|session| session.state == State::Waiting) {
            let has = |thread: &String| session.keys.contains(&Key::new(Role::Session, thread));
            let Some(thread) = self.loaded.iter().find(|thread| has(thread)).cloned() else {
                continue;
            };
            if self.waiting.iter().any(|thread| session.keys.contains(thread)) {
                continue;
            }
            for prompt in session.pending_prompts() {
                let wait = prompt.get().entity().key();
                if prompt.start() < self.connected
                    && app_server::has_asked(prompt.get().entity())
                    && self.missed.insert(wait)
                {
                    self.record("noted", &app_server::missed_answer(&thread, wait));
                }
            }
        }
    }

    fn offer(&mut self, id: &str, request: &Request<'_>, message: &str) {
        let patch = |item: &str| self.patches.get(item).cloned();
        let offer = match request.offer(self.tools, patch, now()) {
            Ok(offer) => Some(self.offers.post(offer)),
            Err(why) => {
                self.offers.mark_unanswerable(request.wait(), &why.to_string());
                None
            }
        };
        self.requests.insert(id.to_owned(), Pending { message: message.to_owned(), offer });
    }

    fn resolve(&mut self, id: &str) {
        if let Some(Pending { offer: Some(offer), .. }) = self.requests.remove(id) {
            self.offers.withdraw(offer, Withdrawal::AnsweredElsewhere);
        }
    }

    fn take_result(&mut self, message: &Object<'_>) -> io::Result<()> {
        let Some(call) = message.get("id").u64().and_then(|id| self.calls.remove(&id)) else {
            return Ok(());
        };
        // The error's message is left out, since it can quote what was sent.
        if let Some(code) = message.get("error").get("code").i64() {
            log::debug!("the daemon refused {} with code {code}", call.method());
        }
        let result = message.get("result");
        match call {
            Call::Initialize => {
                self.socket.send(&json!({"method": "initialized"}))?;
                self.call(Call::List, json!({}))?;
            }
            Call::List => {
                for thread in result.get("data").items() {
                    self.call(Call::Read, json!({"threadId": thread.text()}))?;
                }
            }
            Call::Read => self.take_thread(result.get("thread"))?,
            Call::Resume(thread) => {
                if result.exists() {
                    self.remember_open_patches(result.get("thread"));
                } else {
                    // A new thread cannot be resumed before its rollout exists. Its next status
                    // brings another try.
                    self.subscribed.remove(&thread);
                }
            }
            Call::Unsubscribe | Call::Steer => {}
        }
        Ok(())
    }

    fn take_thread(&mut self, thread: Raw<'_>) -> io::Result<()> {
        match thread.get("id").str() {
            Some(id) => self.take_status(&id, thread.get("status")),
            None => Ok(()),
        }
    }

    fn take_status(&mut self, thread: &str, status: Raw<'_>) -> io::Result<()> {
        let loaded_have_changed = if status.get("type").is("notLoaded") {
            self.loaded.remove(thread)
        } else {
            self.loaded.insert(thread.to_owned())
        };
        if loaded_have_changed {
            let sessions = self.loaded.iter().map(|thread| Key::new(Role::Session, thread));
            self.offers.set_sessions(sessions.collect());
        }

        let is_waiting = !status.get("activeFlags").items().is_empty();
        if is_waiting {
            self.waiting.insert(Key::new(Role::Session, thread));
        } else {
            self.waiting.remove(&Key::new(Role::Session, thread));
        }

        let is_active = status.get("type").is("active");
        if self.subscribed.is_empty() && self.requests.is_empty() {
            self.feed.allow_split(Duration::ZERO);
        }
        if is_active && self.subscribed.insert(thread.to_owned()) {
            // The history is wanted only for the changes of a request that is pending already.
            let params = json!({"threadId": thread, "excludeTurns": !is_waiting});
            self.call(Call::Resume(thread.to_owned()), params)?;
        } else if !is_active && self.subscribed.remove(thread) {
            self.call(Call::Unsubscribe, json!({"threadId": thread}))?;
        }
        Ok(())
    }

    fn remember_open_patches(&mut self, thread: Raw<'_>) {
        let last_turn = thread.get("turns").items().pop().unwrap_or_default();
        for item in last_turn.get("items").items() {
            let item = item.object();
            if item.get("status").is("inProgress") {
                self.remember_patch(&item);
            }
        }
    }

    fn remember_patch(&mut self, item: &Object<'_>) {
        if let Some(patch) = app_server::patch(item) {
            self.patches.insert(item.get("id").text().into(), patch);
        }
    }

    fn call(&mut self, call: Call, params: Value) -> io::Result<()> {
        self.last_id += 1;
        let message = json!({"id": self.last_id, "method": call.method(), "params": params});
        self.calls.insert(self.last_id, call);
        self.socket.send(&message)
    }

    /// Of the items, only those that a request can be about are kept.
    fn record_call(&mut self, item: &Object<'_>, message: &str) {
        if app_server::CALL_ITEMS.iter().any(|kind| item.get("type").is(kind)) {
            self.record("received", message);
        }
    }

    fn record(&mut self, direction: &str, message: &str) {
        let at = now().millis();
        let message = message.replace(['\n', '\r'], " ");
        self.feed.add(&format!(
            r#"{{"at_unix_ms":{at},"direction":"{direction}","message":{message}}}"#
        ));
    }
}

impl Call {
    fn method(&self) -> &'static str {
        match self {
            Call::Initialize => "initialize",
            Call::List => "thread/loaded/list",
            Call::Read => "thread/read",
            Call::Resume(_) => "thread/resume",
            Call::Unsubscribe => "thread/unsubscribe",
            Call::Steer => "turn/steer",
        }
    }
}
