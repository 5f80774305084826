//! What a tool does, by its name.

use compact_str::CompactString;
use spanwatch_model::{Dialect, Fact, Key, Kind, Role, ToolClass};

use super::roster::Roster;

/// The names of every agent's tools. They are looked up together, because an eval's results or an
/// export can hold any agent's calls.
#[derive(Clone, Copy)]
pub struct Tools {
    roster: &'static dyn Roster,
}

impl Tools {
    pub fn of(roster: &'static dyn Roster) -> Tools {
        Tools { roster }
    }

    /// The fact that a call with this id and name exists.
    pub fn call(self, dialect: &'static Dialect, id: &str, name: &str) -> Fact {
        self.named(Fact::new(Kind::Tool, dialect, Key::new(Role::Tool, id)).with_id(id), name)
    }

    /// Gives a call its agent's name for the tool, and ours.
    pub fn named(self, call: Fact, name: &str) -> Fact {
        call.named(name).classed(self.class(name))
    }

    /// Case and separators are ignored, so `WebFetch`, `web_fetch` and `web.fetch` are one name.
    ///
    /// A reader calls [`Fact::classed`] itself where its agent gives a name another meaning.
    pub fn class(self, name: &str) -> Option<ToolClass> {
        if name.starts_with("mcp_") {
            return Some(ToolClass::Mcp);
        }
        let letters = name.chars().filter(char::is_ascii_alphanumeric);
        let name: CompactString = letters.map(|letter| letter.to_ascii_lowercase()).collect();
        common_class(&name).or_else(|| self.roster.tool_class(&name))
    }
}

/// Names that are plain enough for any agent to have.
fn common_class(name: &str) -> Option<ToolClass> {
    Some(match name {
        "bash" | "powershell" | "shell" | "exec" | "terminal" | "runcommand"
        | "runshellcommand" => ToolClass::Shell,
        "read" | "readfile" | "fileread" => ToolClass::FileRead,
        "edit" | "editfile" | "fileedit" | "patch" | "applypatch" | "strreplace"
        | "searchreplace" => ToolClass::FileEdit,
        "write" | "writefile" | "filewrite" | "createfile" => ToolClass::FileWrite,
        "grep" | "glob" | "ls" | "listdir" | "listdirectory" | "searchfiles" => ToolClass::Search,
        "webfetch" | "fetchurl" => ToolClass::WebFetch,
        "websearch" => ToolClass::WebSearch,
        "agent" | "task" | "agenttask" | "subagent" => ToolClass::Subagent,
        "mcp" => ToolClass::Mcp,
        "todo" => ToolClass::Todo,
        _ => return None,
    })
}
