//! A second client of Codex's daemon: JSON-RPC in WebSocket frames, on a Unix socket.
//!
//! It subscribes to a thread only while a turn runs there, since a subscriber keeps a thread
//! loaded.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use spanwatch_model::control::{Answer, Offer};
use spanwatch_model::{Key, Role};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

use crate::agents::codex::app_server;
use crate::agents::codex::app_server::{Request, Unanswerable};
use crate::api::{Inlet, Places, now};
use crate::transport::feed::Feed;
use crate::wire::json::{Object, Raw};

const PATIENCE: Duration = Duration::from_secs(5);
/// How long [`Daemon::read`] waits, and so how long an answer can lie unsent.
const TICK: Duration = Duration::from_millis(50);
/// The daemon makes a client's name the `originator` and part of the `User-Agent` of every
/// session's requests to the model provider, unless the name is in its
/// `NON_ORIGINATING_CLIENT_NAMES`, as this one is. The title says who we are.
const CLIENT_NAME: &str = "codex_app_server_daemon";

pub struct Daemon {
    socket: WebSocket<UnixStream>,
    feed: Feed,
    inlet: Inlet,
    last_id: u64,
    /// Our calls whose results matter.
    calls: HashMap<u64, Call>,
    loaded: BTreeSet<String>,
    subscribed: HashSet<String>,
    /// The messages that await an answer, by their ids as JSON.
    requests: HashMap<String, String>,
    /// The changes that are under way, by their items' ids.
    patches: HashMap<String, String>,
}

enum Call {
    Initialize,
    List,
    Read,
    Resume(String),
}

pub enum News {
    /// A request with this id awaits an answer.
    Asked(String, Box<Offer>),
    /// This wait's request cannot be answered here.
    Unanswerable(Key, Unanswerable),
    Resolved(String),
    /// The sessions that the daemon runs.
    Serves(BTreeSet<Key>),
}

impl Daemon {
    pub fn path(places: &Places) -> Option<PathBuf> {
        Some(
            places
                .folder("CODEX_HOME", ".codex")?
                .join("app-server-control/app-server-control.sock"),
        )
    }

    pub fn connect(path: &Path, inlet: Inlet) -> io::Result<Daemon> {
        // The path is a link, to one that is short enough for a socket.
        let stream = UnixStream::connect(path.canonicalize()?)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        // A thread's whole history comes in one frame. With any limit, a long one would end each
        // connection in turn.
        let config = WebSocketConfig::default().max_frame_size(None).max_message_size(None);
        let connected =
            tungstenite::client::client_with_config("ws://localhost/", stream, Some(config));
        let (socket, _) = connected.map_err(io::Error::other)?;
        socket.get_ref().set_read_timeout(Some(TICK))?;
        let (calls, loaded, subscribed, requests, patches) = Default::default();
        let feed = Feed::daemon(inlet.clone());
        let mut daemon = Daemon {
            socket,
            feed,
            inlet,
            last_id: 0,
            calls,
            loaded,
            subscribed,
            requests,
            patches,
        };
        let client = json!({"name": CLIENT_NAME, "title": "spanwatch", "version": env!("CARGO_PKG_VERSION")});
        daemon.call("initialize", json!({"clientInfo": client}), Some(Call::Initialize))?;
        Ok(daemon)
    }

    /// Waits a moment for one message. After an error, the connection and its requests are gone.
    pub fn read(&mut self) -> io::Result<Option<News>> {
        match self.socket.read() {
            Ok(Message::Text(text)) => self.receive(&text),
            Ok(_) => Ok(None),
            Err(tungstenite::Error::Io(error))
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(io::Error::other(error)),
        }
    }

    /// Does nothing if the request has been resolved or answered already. If the answer does not
    /// fit, it is asked anew.
    pub fn answer(&mut self, id: &str, answer: &Answer) -> io::Result<Option<News>> {
        let Some(message) = self.requests.get(id).cloned() else { return Ok(None) };
        let Some(request) = Request::of(&Raw::of(&message).object()) else { return Ok(None) };
        let response = match request.response(answer) {
            Ok(response) => response,
            Err(why) => {
                self.inlet.notify(format!("Nothing was sent: {why}."));
                return Ok(Some(self.news_of(id.to_owned(), &request)));
            }
        };
        self.requests.remove(id);
        if let Answer::Deny(reason) = answer
            && !reason.trim().is_empty()
            && let Some(steering) = request.steering(reason)
        {
            self.call("turn/steer", steering, None)?;
        }
        self.send(&response)?;
        self.record("sent", &request.without_secrets(response).to_string());
        Ok(None)
    }

    fn receive(&mut self, text: &str) -> io::Result<Option<News>> {
        let message = Raw::of(text).object();
        let (params, threads_before) = (message.get("params").object(), self.loaded.len());
        if let Some(request) = Request::of(&message) {
            let id = message.get("id").json().unwrap_or_default().to_owned();
            // Subscribing again repeats what is pending.
            if self.requests.insert(id.clone(), text.to_owned()).is_some() {
                return Ok(None);
            }
            self.record("received", text);
            return Ok(Some(self.news_of(id, &request)));
        }
        match &*message.get("method").text() {
            "" => self.result(&message)?,
            "serverRequest/resolved" => {
                self.record("received", text);
                let id = params.get("requestId").json().unwrap_or_default();
                self.requests.remove(id);
                return Ok(Some(News::Resolved(id.to_owned())));
            }
            "thread/started" => self.thread(params.get("thread"))?,
            "thread/status/changed" => {
                self.status(&params.get("threadId").text(), params.get("status"))?
            }
            method @ ("item/started" | "item/completed") => {
                let item = params.get("item").object();
                if app_server::CALL_ITEMS.iter().any(|kind| item.get("type").is(kind)) {
                    self.record("received", text);
                }
                match method {
                    "item/started" => self.remember(&item),
                    _ => drop(self.patches.remove(&*item.get("id").text())),
                }
            }
            _ => {}
        }
        let sessions =
            || self.loaded.iter().map(|thread| Key::new(Role::Session, thread)).collect();
        Ok((self.loaded.len() != threads_before).then(|| News::Serves(sessions())))
    }

    fn news_of(&self, id: String, request: &Request<'_>) -> News {
        match request.offer(
            self.inlet.registry.tools(),
            |item| self.patches.get(item).cloned(),
            now(),
        ) {
            Ok(offer) => News::Asked(id, Box::new(offer)),
            Err(why) => News::Unanswerable(request.wait(), why),
        }
    }

    fn result(&mut self, message: &Object<'_>) -> io::Result<()> {
        let result = message.get("result");
        match message.get("id").u64().and_then(|id| self.calls.remove(&id)) {
            Some(Call::Initialize) => {
                self.send(&json!({"method": "initialized"}))?;
                self.call("thread/loaded/list", json!({}), Some(Call::List))?;
            }
            Some(Call::List) => {
                for thread in result.get("data").items() {
                    self.call("thread/read", json!({"threadId": thread.text()}), Some(Call::Read))?;
                }
            }
            Some(Call::Read) => self.thread(result.get("thread"))?,
            // A new thread cannot be resumed before its rollout exists. Its next status brings
            // another try.
            Some(Call::Resume(thread)) if !result.exists() => drop(self.subscribed.remove(&thread)),
            Some(Call::Resume(_)) => {
                let last_turn = result.get("thread").get("turns").items().pop().unwrap_or_default();
                let items = last_turn.get("items").items().into_iter().map(Raw::object);
                items
                    .filter(|item| item.get("status").is("inProgress"))
                    .for_each(|item| self.remember(&item));
            }
            None => {}
        }
        Ok(())
    }

    fn thread(&mut self, thread: Raw<'_>) -> io::Result<()> {
        thread.get("id").str().map_or(Ok(()), |id| self.status(&id, thread.get("status")))
    }

    fn status(&mut self, thread: &str, status: Raw<'_>) -> io::Result<()> {
        match status.get("type").is("notLoaded") {
            true => self.loaded.remove(thread),
            false => self.loaded.insert(thread.to_owned()),
        };
        match status.get("type").is("active") {
            true if self.subscribed.insert(thread.to_owned()) => {
                // The history is wanted only for the changes of a request that is pending already.
                let is_waiting = !status.get("activeFlags").items().is_empty();
                let params = json!({"threadId": thread, "excludeTurns": !is_waiting});
                self.call("thread/resume", params, Some(Call::Resume(thread.to_owned())))
            }
            false if self.subscribed.remove(thread) => {
                self.call("thread/unsubscribe", json!({"threadId": thread}), None)
            }
            _ => Ok(()),
        }
    }

    fn remember(&mut self, item: &Object<'_>) {
        self.patches
            .extend(app_server::patch(item).map(|patch| (item.get("id").text().into(), patch)));
    }

    fn call(&mut self, method: &str, params: Value, call: Option<Call>) -> io::Result<()> {
        self.last_id += 1;
        self.calls.extend(call.map(|call| (self.last_id, call)));
        self.send(&json!({"id": self.last_id, "method": method, "params": params}))
    }

    fn send(&mut self, message: &Value) -> io::Result<()> {
        self.socket.send(Message::text(message.to_string())).map_err(io::Error::other)
    }

    fn record(&mut self, direction: &str, message: &str) {
        let (at, message) = (now().millis(), message.replace(['\n', '\r'], " "));
        self.feed.add(&format!(
            r#"{{"at_unix_ms":{at},"direction":"{direction}","message":{message}}}"#
        ));
    }
}
