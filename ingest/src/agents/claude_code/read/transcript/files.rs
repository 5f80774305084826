//! The files that belong with a transcript. No part of a path is taken from a record unchecked.

use std::path::{Path, PathBuf};

use spanwatch_model::{Content, Field};

use crate::agents::claude_code::read::message::ResultDetails;
use crate::agents::claude_code::read::switches;
use crate::api::{Origin, Sink, is_plain_name};
use crate::wire::json::Raw;

/// A session's file leads to its subagents', and any other file of the session to the session's.
pub fn follow_relatives(origin: &Origin, session: &str, out: &mut Sink<'_>) {
    let Some(folder) = origin.folder() else { return };
    if !is_plain_name(session) {
        return;
    }
    if origin.stem() == Some(session) {
        out.follow(folder.join(session).join("subagents"));
    } else if origin.discovered {
        let own = folder.ancestors().find(|above| above.ends_with(session));
        let project = own.and_then(Path::parent).unwrap_or(folder);
        out.follow(project.join(format!("{session}.jsonl")));
    }
}

/// 2.0 keeps a subagent's file beside the session's, under a name that only the result gives.
pub fn follow_old_subagent(origin: &Origin, details: &ResultDetails<'_>, out: &mut Sink<'_>) {
    if let Some(id) = details.agent_id.str()
        && id.len() <= 8
        && is_plain_name(&id)
        && let Some(folder) = origin.folder()
    {
        out.follow(folder.join(format!("agent-{id}.jsonl")));
    }
}

/// An oversized result is moved to a file, and leaves a notice. None for any other result.
pub fn side_file(
    origin: &Origin,
    session: &str,
    content: Raw<'_>,
    details: &ResultDetails<'_>,
    out: &mut Sink<'_>,
) -> Option<Content> {
    if !content.json()?.starts_with("\"<persisted-output>") {
        return None;
    }
    let notice = content.str()?;
    let stated = details.persisted_output_path.str();
    let stated = stated.as_deref().or_else(|| notice.split_once("saved to: ")?.1.lines().next());
    let whole = match stated.and_then(|stated| side_file_path(origin, session, stated)) {
        Some(path) if path.is_file() => {
            let start = notice.split_once("):\n").map_or(&*notice, |(_, start)| start);
            out.side_file(Field::Output, &path, start)
        }
        _ => out.text(Field::Output, &notice).cut(&switches::SIDE_FILE_MISSING),
    };
    Some(whole.of_size(details.persisted_output_size.u64()))
}

/// Only the name is taken from the stated path, so it cannot lead astray.
fn side_file_path(origin: &Origin, session: &str, stated: &str) -> Option<PathBuf> {
    let name = stated.rsplit(['/', '\\']).next()?;
    if !is_plain_name(name) || !is_plain_name(session) {
        return None;
    }
    let folder = origin.folder()?;
    let own = match folder.ancestors().take(2).find(|above| above.ends_with(session)) {
        Some(own) => own.to_owned(),
        None => folder.join(session),
    };
    Some(own.join("tool-results").join(name))
}
