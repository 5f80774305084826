//! `gen_ai.provider.name`, which the conventions require and most transcripts do not record.

use spanwatch_model::{Kind, NodeRef, Note, Session};

/// The API that an agent speaks. The conventions ask for that, whoever serves it.
pub type ProviderOf = fn(agent: &str) -> Option<&'static str>;

pub enum Provider<'a> {
    Stated(&'a str),
    /// From the model's name, or else the agent's. A proxy or a reseller in between does not show.
    Inferred(&'static str),
    Unknown,
}

/// The conventions' names for providers, by how their models' names start.
const MAKERS: [(&str, &[&str]); 7] = [
    ("anthropic", &["claude"]),
    ("openai", &["gpt", "chatgpt", "codex", "o1", "o3", "o4"]),
    ("gcp.gen_ai", &["gemini"]),
    ("mistral_ai", &["mistral", "codestral", "devstral", "magistral"]),
    ("deepseek", &["deepseek"]),
    ("x_ai", &["grok"]),
    ("cohere", &["command"]),
];

/// A request's provider. A turn or a subagent has that of its first request.
pub fn of<'a>(node: NodeRef<'a>, session: &Session, by_agent: ProviderOf) -> Provider<'a> {
    let request = node
        .subtree()
        .find(|below| below.kind() == Kind::Request && below.entity().model().is_some());
    let entity = &request.unwrap_or(node).get().entity();
    if let Some(stated) = entity.note(Note::Provider) {
        return Provider::Stated(stated);
    }
    let inferred =
        entity.model().and_then(by_model).or_else(|| by_agent(session.about.agent.get()?));
    inferred.map_or(Provider::Unknown, Provider::Inferred)
}

fn by_model(model: &str) -> Option<&'static str> {
    // Bedrock writes `us.anthropic.claude-…`, Vertex `claude-…@20250514`, and routers
    // `anthropic/claude-…`.
    if model.contains("anthropic.") || model.contains("amazon.") {
        return Some("aws.bedrock");
    }
    if model.starts_with("claude") && model.contains('@') {
        return Some("gcp.vertex_ai");
    }
    let name = model.rsplit('/').next()?.to_ascii_lowercase();
    let (maker, _) =
        MAKERS.iter().find(|(_, starts)| starts.iter().any(|start| name.starts_with(start)))?;
    Some(maker)
}
