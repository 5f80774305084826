//! Answers Codex through its daemon, where its own dialog stays up and the first answer wins.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use spanwatch_ingest::agents::codex::route::daemon::{Daemon, News};
use spanwatch_ingest::api::Inlet;
use spanwatch_model::control::{Answer, OfferId};

use super::Desk;

const RETRY: Duration = Duration::from_secs(1);

/// Connects whenever a daemon is there. It never starts one.
pub fn start(path: PathBuf, desk: Arc<Desk>, inlet: Inlet) {
    std::thread::spawn(move || {
        loop {
            if let Ok(daemon) = Daemon::connect(&path, inlet.clone()) {
                let mut posted = HashMap::new();
                serve(daemon, &desk, &mut posted).ok();
                posted
                    .into_values()
                    .for_each(|offer| desk.withdraw(offer, "the agent's daemon has gone"));
                desk.set_served(Default::default());
            }
            std::thread::sleep(RETRY);
        }
    });
}

/// A request's id means something only on its own connection, so the answers' channel ends with
/// that.
fn serve(mut daemon: Daemon, desk: &Desk, posted: &mut HashMap<String, OfferId>) -> io::Result<()> {
    let (sender, answers) = mpsc::channel::<(String, Answer)>();
    loop {
        let mut all_news = Vec::from_iter(daemon.read()?);
        for (request, answer) in answers.try_iter() {
            all_news.extend(daemon.answer(&request, &answer)?);
        }
        for news in all_news {
            match news {
                News::Asked(request, offer) => {
                    let sender = sender.clone();
                    let answered = request.clone();
                    posted.insert(
                        request,
                        desk.post(*offer, move |answer| drop(sender.send((answered, answer)))),
                    );
                }
                News::Unanswerable(wait, why) => desk.excuse(wait, &why.to_string()),
                News::Resolved(request) => {
                    if let Some(offer) = posted.remove(&request) {
                        desk.withdraw(offer, "answered elsewhere");
                    }
                }
                News::Serves(sessions) => desk.set_served(sessions),
            }
        }
    }
}
