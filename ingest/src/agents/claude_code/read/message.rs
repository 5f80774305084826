//! The messages that transcripts and the SDK's stream have in common: replies, and the results of
//! calls.

use std::borrow::Cow;

use spanwatch_model::{Content, Dialect, Field, Key, Precision, Time, Tokens};

use crate::api::Sink;
use crate::wire::json::{Blocks, Nested, Raw, record};

/// The tags around what the editor and Claude Code itself add to a prompt.
const ADDED_CONTEXT: [&str; 4] =
    ["ide_opened_file", "ide_selection", "ide_diagnostics", "system-reminder"];

record! {
    pub struct Message<'a> {
        pub id: Raw<'a> = "id",
        pub model: Raw<'a> = "model",
        pub stop_reason: Raw<'a> = "stop_reason",
        pub usage: Nested<ApiUsage<'a>> = "usage",
        pub content: Blocks<'a, Block<'a>> = "content",
    }
}

record! {
    pub struct ApiUsage<'a> {
        input_tokens: Raw<'a> = "input_tokens" | "inputTokens",
        output_tokens: Raw<'a> = "output_tokens" | "outputTokens",
        cache_read_input_tokens: Raw<'a> = "cache_read_input_tokens" | "cacheReadInputTokens",
        cache_creation_input_tokens: Raw<'a> =
            "cache_creation_input_tokens" | "cacheCreationInputTokens",
        pub cache_creation: Nested<CacheCreation<'a>> = "cache_creation",
        pub server_tool_use: Nested<ServerToolUse<'a>> = "server_tool_use",
        pub speed: Raw<'a> = "speed",
        pub inference_geo: Raw<'a> = "inference_geo",
        /// The passes that the API made to answer one request, each a usage of its own.
        pub iterations: Blocks<'a, ApiUsage<'a>> = "iterations",
        /// These two are only on a pass.
        pub kind: Raw<'a> = "type",
        pub model: Raw<'a> = "model",
    }
}

record! {
    pub struct ServerToolUse<'a> {
        pub web_search_requests: Raw<'a> = "web_search_requests",
    }
}

record! {
    pub struct CacheCreation<'a> {
        pub ephemeral_1h_input_tokens: Raw<'a> = "ephemeral_1h_input_tokens",
    }
}

record! {
    pub struct Block<'a> {
        pub kind: Raw<'a> = "type",
        pub text: Raw<'a> = "text",
        pub thinking: Raw<'a> = "thinking",
        pub id: Raw<'a> = "id",
        pub name: Raw<'a> = "name",
        pub input: Raw<'a> = "input",
        pub tool_use_id: Raw<'a> = "tool_use_id",
        pub content: Raw<'a> = "content",
        pub is_error: Raw<'a> = "is_error",
        source: Raw<'a> = "source",
    }
}

record! {
    /// The structured copy of a result. It is often a string or a list, and then has none of these.
    pub struct ResultDetails<'a> {
        pub agent_id: Raw<'a> = "agentId",
        pub task_type: Raw<'a> = "taskType",
        pub task_id: Raw<'a> = "taskId",
        pub task: Raw<'a> = "task",
        pub background_task_id: Raw<'a> = "backgroundTaskId",
        pub shell_id: Raw<'a> = "shellId",
        pub killed_shell_id: Raw<'a> = "shell_id",
        pub stopped_task_id: Raw<'a> = "task_id",
        pub run_id: Raw<'a> = "runId",
        pub workflow_name: Raw<'a> = "workflowName",
        pub status: Raw<'a> = "status",
        pub content: Raw<'a> = "content",
        pub interrupted: Raw<'a> = "interrupted",
        pub structured_patch: Raw<'a> = "structuredPatch",
        pub persisted_output_path: Raw<'a> = "persistedOutputPath",
        pub persisted_output_size: Raw<'a> = "persistedOutputSize",
    }
}

record! {
    pub struct Decision<'a> {
        pub decision: Raw<'a> = "decision",
        pub source: Raw<'a> = "source",
    }
}

/// Where and when a line stands.
#[derive(Clone, Copy)]
pub struct Context {
    pub dialect: &'static Dialect,
    pub session: Key,
    /// The turn or subagent.
    pub parent: Option<Key>,
    pub at: Option<Time>,
    /// An estimate for a line without a time of its own.
    pub precision: Precision,
    pub asking: Asking,
}

/// Whether a call can be held up by a permission prompt.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Asking {
    #[default]
    Possible,
    /// The mode settles every permission, though a plan still needs approval.
    OnlyForPlans,
    /// There is nobody to ask.
    Never,
}

impl ApiUsage<'_> {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.u64(),
            output: self.output_tokens.u64(),
            cache_read: self.cache_read_input_tokens.u64(),
            cache_write: self.cache_creation_input_tokens.u64(),
        }
    }
}

impl Message<'_> {
    /// A local error or filler message, and no request.
    pub fn is_synthetic(&self) -> bool {
        self.model.is("<synthetic>")
    }

    /// Its first text that is not added context.
    pub fn first_text(&self) -> Cow<'_, str> {
        match &self.content {
            Blocks::Text(text) => Cow::Borrowed(text),
            _ => self.own_blocks().find_map(|block| block.text.str()).unwrap_or_default(),
        }
    }

    /// Whether it holds added context and nothing else.
    pub fn is_only_context(&self) -> bool {
        match &self.content {
            Blocks::Text(text) => is_added_context(text),
            blocks => blocks.iter().next().is_some() && self.own_blocks().next().is_none(),
        }
    }

    fn own_blocks(&self) -> impl Iterator<Item = &Block<'_>> {
        self.content.iter().filter(|block| {
            let opens_tag = block.text.json().is_some_and(|json| json.starts_with("\"<"));
            !(opens_tag && is_added_context(&block.text.text()))
        })
    }

    pub fn results(&self) -> impl Iterator<Item = &Block<'_>> {
        self.content.iter().filter(|block| block.tool_use_id.exists())
    }

    /// A prompt's text, with a mention of each attachment.
    pub fn prompt(&self, out: &mut Sink<'_>) -> Content {
        let mut texts: Vec<Cow<'_, str>> = self.own_blocks().map(Block::describe).collect();
        if texts.is_empty() {
            // A person can type such a tag too.
            texts.extend(self.content.iter().map(Block::describe));
        }
        match &self.content {
            Blocks::Text(text) => out.text(Field::Prompt, text),
            _ => out.text(Field::Prompt, &texts.join("\n")),
        }
    }
}

impl Block<'_> {
    pub fn is_call(&self) -> bool {
        matches!(&*self.kind.text(), "tool_use" | "server_tool_use" | "mcp_tool_use")
    }

    /// Its text, or else its kind and size, as in `[image 2.1 MB]`.
    pub fn describe(&self) -> Cow<'_, str> {
        self.text.str().unwrap_or_else(|| {
            let size = self.source.json().map(|base64| match base64.len() * 3 / 4000 {
                kilobytes @ ..1000 => format!(" {kilobytes} kB"),
                kilobytes => format!(" {:.1} MB", kilobytes as f64 / 1000.0),
            });
            format!("[{}{}]", self.kind.text(), size.unwrap_or_default()).into()
        })
    }
}

/// Whether a text is one of those tags from its start to its end.
fn is_added_context(text: &str) -> bool {
    let Some((name, _)) = text.strip_prefix('<').and_then(|rest| rest.split_once('>')) else {
        return false;
    };
    ADDED_CONTEXT.contains(&name) && text.trim_end().ends_with(&format!("</{name}>"))
}
