//! Carries hooks' records to the model. The model can be busy for seconds, so adding to the queue
//! never waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

const MOST_BYTES: usize = 64 << 20;

pub enum Entry {
    Record(String),
    /// The record of what became of a hook that was held.
    Settlement(String),
    Notice(String),
}

#[derive(Clone)]
pub struct Queue {
    messages: Sender<Message>,
    load: Arc<Load>,
}

enum Message {
    Entry(Entry),
    /// The sender is dropped once all before it has been delivered.
    Flush(Sender<()>),
}

#[derive(Default)]
struct Load {
    bytes: AtomicUsize,
    /// The records that were dropped since the last notice.
    dropped: AtomicUsize,
}

impl Queue {
    /// `deliver` runs on a thread of its own.
    pub fn start(mut deliver: impl FnMut(Entry) + Send + 'static) -> Queue {
        let (messages, queued) = mpsc::channel();
        let load = Arc::new(Load::default());
        let queue = Queue { messages, load: load.clone() };
        std::thread::spawn(move || {
            for message in queued {
                let entry = match message {
                    Message::Entry(entry) => entry,
                    Message::Flush(done) => {
                        drop(done);
                        continue;
                    }
                };
                if let Entry::Record(record) = &entry {
                    load.bytes.fetch_sub(record.len(), Relaxed);
                }
                deliver(entry);
                let dropped = load.dropped.swap(0, Relaxed);
                if dropped > 0 {
                    deliver(Entry::Notice(format!(
                        "Hooks came faster than they could be read: {dropped} lost."
                    )));
                }
            }
        });
        queue
    }

    /// For the record of a prompt, a stopped call or an exit. There are never many.
    pub fn add(&self, record: String) {
        self.load.bytes.fetch_add(record.len(), Relaxed);
        self.send(Entry::Record(record));
    }

    pub fn add_settlement(&self, record: String) {
        self.send(Entry::Settlement(record));
    }

    pub fn add_unless_full(&self, record: String) {
        if self.load.bytes.load(Relaxed) < MOST_BYTES {
            self.add(record);
        } else {
            self.load.dropped.fetch_add(1, Relaxed);
        }
    }

    pub fn notify(&self, text: impl Into<String>) {
        self.send(Entry::Notice(text.into()));
    }

    /// Waits until all that is queued has been delivered, or for `patience`.
    pub fn flush(&self, patience: Duration) {
        let (done, flushed) = mpsc::channel();
        self.messages.send(Message::Flush(done)).ok();
        flushed.recv_timeout(patience).ok();
    }

    fn send(&self, entry: Entry) {
        self.messages.send(Message::Entry(entry)).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_waits_for_nothing_keeps_prompts_and_says_what_it_dropped() {
        // Nothing is delivered until this test receives it.
        let (sender, delivered) = mpsc::sync_channel(0);
        let queue = Queue::start(move |entry| sender.send(entry).unwrap());
        queue.notify("first");
        queue.add_unless_full("x".repeat(MOST_BYTES));
        queue.add_unless_full("a result".into());
        queue.add("a prompt".into());
        drop(queue);
        let starts: Vec<String> = delivered
            .iter()
            .map(|(Entry::Record(text) | Entry::Settlement(text) | Entry::Notice(text))| {
                text.chars().take(60).collect()
            })
            .collect();
        assert_eq!(
            starts,
            [
                "first",
                "Hooks came faster than they could be read: 1 lost.",
                &"x".repeat(60),
                "a prompt"
            ]
        );
    }
}
