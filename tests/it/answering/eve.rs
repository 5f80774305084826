//! eve, through a stand-in server that streams what the real one did.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};

use super::records;
use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};

#[derive(Clone)]
struct Server(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    version: u32,
    lines: Vec<String>,
    /// How many lines have happened.
    stored: usize,
    /// Followers get nothing new until someone has read to the tail.
    lags: bool,
    /// The statuses of the next answers, last first. After them, answers are taken.
    refusals: Vec<u16>,
    /// Somebody else answers while ours is refused.
    is_overtaken: bool,
    posts: Vec<Value>,
}

impl Server {
    fn start(sandbox: &Sandbox, version: u32) -> (Server, Terminal) {
        let lines = records("eve").iter().map(|line| format!("{line}\n")).collect();
        let server = Server(Arc::new(Mutex::new(State { version, lines, ..State::default() })));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/eve/v1/session/s1", listener.local_addr().unwrap());
        let serving = server.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = serving.clone();
                std::thread::spawn(move || server.serve(stream));
            }
        });
        server.go_to_next_prompt();
        (server, Terminal::start(sandbox, [url]))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn go_to_next_prompt(&self) {
        let mut state = self.state();
        let ahead =
            state.lines[state.stored..].iter().position(|line| line.contains("interaction.opened"));
        state.stored = ahead.map_or(state.lines.len(), |ahead| state.stored + ahead + 1);
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let number = |label: &str| {
            let digits = head
                .iter()
                .find_map(|line| line.split_once(label))
                .unwrap()
                .1
                .split(['&', ' '])
                .next();
            digits.unwrap().parse::<usize>().unwrap()
        };
        if head[0].starts_with("POST") {
            let body = serde_json::from_reader(reader.take(number("content-length: ") as u64))?;
            self.state().posts.push(body);
            let status = self.state().refusals.pop().unwrap_or(202);
            if self.state().is_overtaken {
                self.go_to_next_prompt();
            }
            return write!(
                stream,
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            );
        }
        let follows = !head[0].contains("follow=false");
        let mut sent = number("startIndex=");
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nconnection: close\r\nx-eve-stream-version: {}\r\n\r\n",
            self.state().version
        )?;
        loop {
            let mut state = self.state();
            state.lags &= follows;
            if !state.lags {
                stream.write_all(state.lines[sent..state.stored].concat().as_bytes())?;
                sent = state.stored;
            }
            // The test is over once only the listener and this connection hold the state.
            if !follows || Arc::strong_count(&self.0) <= 2 {
                return Ok(());
            }
            drop(state);
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
fn eve_gets_each_answer_once() {
    let sandbox = Sandbox::new();
    let (server, mut screen) = Server::start(&sandbox, 27);
    let facts: Vec<Value> = records("eve")
        .iter()
        .filter_map(|line| line["facts"].as_array())
        .flatten()
        .cloned()
        .collect();
    let submitted = facts.iter().filter(|fact| fact["type"] == "response.submitted").map(|fact| {
        let mut answer = fact["data"]["value"].clone();
        answer["interactionId"] = fact["data"]["interactionId"].clone();
        json!({"answers": [answer]})
    });
    let posted = |count| {
        eventually(
            || format!("answer {count}"),
            || (server.state().posts.len() >= count).then_some(()),
        )
    };

    screen.wait_for_card("1881");
    screen.steps(&[("A", "your answer is on its way"), ("A", "Cannot answer here")]);
    posted(1);
    server.go_to_next_prompt();
    screen.wait_for_card("1882");
    screen.deny("Too late for that.");
    posted(2);
    server.go_to_next_prompt();
    screen.wait_for_card("Which carrier?");
    screen.steps(&[("A", "▸ 1."), ("2", "▸ 2."), ("\r", "on its way")]);
    posted(3);
    server.go_to_next_prompt();
    screen.wait_for_card("gift note");
    screen.steps(&[
        ("A", "Enter send"),
        ("\x1b[200~Happy birthday\x1b[201~", "Happy birthday"),
        ("\r", "on its way"),
    ]);
    posted(4);
    assert_eq!(server.state().posts, submitted.collect::<Vec<_>>());
}

#[test]
fn nothing_is_sent_for_a_prompt_that_was_settled_unseen_and_a_failure_is_not_retried() {
    let sandbox = Sandbox::new();
    let (server, mut screen) = Server::start(&sandbox, 27);
    screen.wait_for_card("1881");
    server.state().lags = true;
    server.go_to_next_prompt();
    screen.steps(&[("A", "answered elsewhere first")]);
    assert!(server.state().posts.is_empty());

    server.state().refusals = vec![500];
    screen.wait_for_card("1882");
    screen.steps(&[("A", "is not sent again"), ("A", "Cannot answer here: sending failed")]);
    assert_eq!(server.state().posts.len(), 1);
}

#[test]
fn an_answer_that_came_too_early_is_sent_again_while_its_prompt_is_open() {
    let sandbox = Sandbox::new();
    let (server, mut screen) = Server::start(&sandbox, 27);
    server.state().refusals = vec![425, 409];
    screen.wait_for_card("1881");
    screen.press("A");
    eventually(|| "three tries".into(), || (server.state().posts.len() == 3).then_some(()));
    server.go_to_next_prompt();

    screen.wait_for_card("1882");
    server.state().refusals = vec![409];
    server.state().is_overtaken = true;
    screen.steps(&[("A", "answered elsewhere first")]);
    let posts = &server.state().posts;
    assert!(posts.len() == 4 && posts[0] == posts[2] && posts[0] != posts[3], "{posts:?}");
}

#[test]
fn an_old_server_cannot_be_answered_and_the_pane_says_why() {
    let sandbox = Sandbox::new();
    Server::start(&sandbox, 16).1.wait_for("only a session's starter answer");
}
