//! Gemini CLI's sessions: `tmp/<project>/chats/session-….jsonl`, and those of their subagents in
//! `chats/<session id>/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::agents::gemini_cli::installation;
use crate::api::{Home, Places, Sink, is_plain_name};
use crate::transport::files::read_document;
use crate::wire::json::Raw;

const CHATS: &str = "chats";

pub fn home(places: &Places) -> Option<Home> {
    let root = installation::folder(places)?;
    let local = places.cwd.as_deref().and_then(|cwd| chats_of(cwd, &root));
    Some(Home { folder: root.join("tmp"), local, holds: is_chat, whole: false })
}

/// The working folder of a session's file, which the file itself does not name.
pub fn project_root(chat: &Path, out: &mut Sink<'_>) -> Option<String> {
    let chats = chat.parent().filter(|folder| folder.ends_with(CHATS))?;
    let path = chats.with_file_name(".project_root");
    let text = read_document(&path).ok();
    out.consulted(path, text.as_deref());
    Some(text?.trim().to_owned())
}

/// The id of the session that a subagent's file belongs to.
pub fn parent_session(chat: &Path) -> Option<&str> {
    let folder = chat.parent()?;
    if folder.parent()?.ends_with(CHATS) { folder.file_name()?.to_str() } else { None }
}

/// Where the files of a session's subagents are, or will be.
pub fn subagents_folder(chat: &Path, session: &str) -> Option<PathBuf> {
    let chats = chat.ancestors().skip(1).take(2).find(|folder| folder.ends_with(CHATS))?;
    is_plain_name(session).then(|| chats.join(session))
}

fn chats_of(cwd: &Path, root: &Path) -> Option<PathBuf> {
    let projects = read_document(&root.join("projects.json")).ok()?;
    let name = Raw::of(&projects).get("projects").get(cwd.to_str()?).str()?;
    is_plain_name(&name).then(|| root.join("tmp").join(&*name).join(CHATS))
}

fn is_chat(path: &Path) -> bool {
    matches!(path.extension().and_then(OsStr::to_str), Some("json" | "jsonl"))
        && path.ancestors().skip(1).take(2).any(|folder| folder.ends_with(CHATS))
}
