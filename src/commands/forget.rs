//! `spanwatch forget`: erases sessions from the journal and the catalog.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use spanwatch_ingest::storage::journal::is_segment;
use spanwatch_report::{figures, text};
use spanwatch_store::{Options, journal, with_id};

use crate::cli::ForgetArgs;
use crate::config::Config;
use crate::load::collect;
use crate::output;

const MOST_FILES_NAMED: usize = 5;

pub fn run(args: &ForgetArgs) -> Result<()> {
    let options = Config::load()?.open_store();
    match &args.id {
        Some(id) => forget_one(id, args, &options),
        None => forget_all(args, &options),
    }
}

fn forget_one(id: &str, args: &ForgetArgs, options: &Options) -> Result<()> {
    let collection = collect(&[])?;
    let sessions = with_id(&collection.sessions, id)?;
    let mut files = BTreeSet::new();
    for session in &sessions {
        let digest = &session.digest;
        let about = [Some(digest.id.as_str()), digest.agent.as_deref(), digest.title()];
        output::warn(&text::line(&about.into_iter().flatten().collect::<Vec<_>>().join(" · ")));
        files.extend(collection.files_of(session));
    }
    if !args.yes && !output::confirm("Erase it from the journal and the catalog?")? {
        return Ok(());
    }
    let mut erased = 0;
    for session in &sessions {
        erased +=
            journal::erase(session, &collection.sessions, options).context("cannot erase it")?;
    }
    if erased == 0 {
        output::warn("The journal had nothing of it. The catalog is cleared.");
    } else {
        let records = figures::plural(erased, "record");
        output::warn(&format!("Erased {records} from the journal, and cleared the catalog."));
    }
    files.retain(|file| !is_segment(file));
    say_what_stays(&files);
    Ok(())
}

fn forget_all(args: &ForgetArgs, options: &Options) -> Result<()> {
    let size = figures::bytes(journal::size(options).context("cannot read the journal")?);
    let question = format!("Erase the whole journal ({size}) and the catalog?");
    if !args.yes && !output::confirm(&question)? {
        return Ok(());
    }
    journal::erase_all(options).context("cannot erase the journal")?;
    output::warn(&format!("Erased the journal ({size}) and the catalog."));
    output::warn(
        "The agents' own files stay, and so do the recordings and exports that you saved.",
    );
    Ok(())
}

fn say_what_stays(files: &BTreeSet<Arc<Path>>) {
    if files.is_empty() {
        return;
    }
    output::warn("It stays in the agent's own files, and is listed for as long as they exist:");
    // A session's own file comes before its subagents'.
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|file| file.components().count());
    let home = output::home();
    for file in files.iter().take(MOST_FILES_NAMED) {
        output::warn(&format!(
            "  {}",
            text::shorten_path(&file.to_string_lossy(), home.as_deref())
        ));
    }
    if files.len() > MOST_FILES_NAMED {
        output::warn(&format!("  and {} more", files.len() - MOST_FILES_NAMED));
    }
}
