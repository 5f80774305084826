//! What `gemini -p … -o stream-json` prints. It marks no requests, and has tokens only as a total.

use spanwatch_model::{
    About, Channel, Counted, Dialect, Fact, Field, Key, Kind, Observation, Outcome, Report, Role,
    Tokens,
};

use super::nodes::session_key;
use super::results;
use crate::agents::gemini_cli::installation::AGENT;
use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::formats::run::{Growing, Progress, Run};
use crate::wire::json::{self, Object};

pub static STREAM: RecordFormat = RecordFormat {
    recognises: |record| {
        record.get("type").is("init")
            && ["session_id", "model", "timestamp"].iter().all(|member| record.has(member))
    },
    reader: |origin| Box::new(Stream { run: Run::new(&WORDS, origin), reply: None }),
    can_start_at: None,
};

/// The prompt and the replies have no ids, so they give way to any channel that has requests.
static WORDS: Dialect = Dialect {
    name: "Gemini CLI stream's messages",
    channel: Channel::Stream,
    counts: Counted::TOOL_CALLS.union(Counted::SUBAGENTS),
    expects: &[],
};
static CALLS: Dialect =
    Dialect { name: "Gemini CLI stream", counts: WORDS.counts.union(Counted::CALL_IDS), ..WORDS };

struct Stream {
    run: Run,
    /// The reply that is coming in pieces.
    reply: Option<(Key, Growing)>,
}

impl Reader for Stream {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        let kind = record.get("type").text();
        let is_reply = kind == "message" && record.get("role").is("assistant");
        if !is_reply {
            self.end_reply(out);
        }
        self.run.tick(record.get("timestamp").time(), out);
        match &*kind {
            "init" => {
                let id = record.get("session_id").text();
                self.run.session = session_key(&id);
                out.about(self.run.session, About::new(AGENT, &id));
            }
            "message" if is_reply => self.add_to_reply(&record.get("content").text(), out),
            "message" => {
                let prompt = out.json(Field::Prompt, record.get("content"));
                let turn = self.run.begin_turn(self.run.here()).with(prompt);
                out.fact(self.run.session, turn);
            }
            "tool_use" => self.start_call(&record, out),
            "tool_result" => self.end_call(&record, out),
            "result" => self.end(&record, out),
            // A warning. An error that ends the run is in the result.
            "error" => {}
            other => out.unknown("record", other),
        }
        Ok(())
    }
}

impl Stream {
    fn add_to_reply(&mut self, piece: &str, out: &mut Sink<'_>) {
        let (key, text) = self.reply.get_or_insert_with(|| (self.run.here(), Growing::default()));
        if text.push(piece) {
            let text = out.text(Field::Reply, text.text());
            self.run.say(*key, Some(text), Progress::Partial, out);
        }
    }

    fn end_reply(&mut self, out: &mut Sink<'_>) {
        if let Some((key, text)) = self.reply.take() {
            let text = out.text(Field::Reply, text.text());
            self.run.say(key, Some(text), Progress::Whole, out);
        }
    }

    fn start_call(&self, record: &Object<'_>, out: &mut Sink<'_>) {
        let (id, name) = (record.get("tool_id").text(), record.get("tool_name").text());
        let input = record.get("parameters").json().map(|json| tools::input(json, out));
        let call = out.tools().call(&CALLS, &id, &name).under(self.run.turn);
        let call = tools::with_tasks(call, record.get("parameters").json());
        out.fact(self.run.session, call.starting(self.run.now).with(input));
    }

    /// A command's exit code is not here, so one that failed reads as a success.
    fn end_call(&self, record: &Object<'_>, out: &mut Sink<'_>) {
        let error = record.get("error").get("message");
        let outcome = if record.get("status").is("success") {
            Outcome::Completed
        } else if results::is_block(&error.text()) {
            Outcome::Rejected
        } else {
            Outcome::Failed
        };
        let key = Key::new(Role::Tool, &*record.get("tool_id").text());
        // The results of one reply's calls are printed together.
        let call = Fact::new(Kind::Tool, &CALLS, key)
            .until(self.run.now)
            .end_estimated()
            .ended(outcome)
            .with(out.json(Field::Output, record.get("output")))
            .with(out.json(Field::Error, error));
        out.fact(self.run.session, call);
    }

    fn end(&self, record: &Object<'_>, out: &mut Sink<'_>) {
        let has_failed = record.get("status").is("error");
        let outcome = if has_failed { Outcome::Failed } else { Outcome::Completed };
        let error = out.json(Field::Error, record.get("error").get("message"));
        self.run.end_turn(outcome, error, out);

        let stats = record.get("stats").object();
        let input = stats.get("input_tokens").u64();
        // In older versions, `output_tokens` leaves out the thoughts.
        let total = stats.get("total_tokens").u64();
        let output = total.zip(input).map(|(total, input)| total.saturating_sub(input));
        let report = Report {
            key: self.run.session.and(self.run.now.nanos().to_le_bytes()),
            channel: Channel::Stream,
            at: Some(self.run.now),
            usage: Tokens::from_inclusive(input, output, stats.get("cached").u64(), None).into(),
            llm_requests: None,
        };
        out.report(self.run.session, report);
        out.observe(self.run.session, Observation::Over(self.run.now));
    }
}
