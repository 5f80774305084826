//! What frameworks write in the user's name, and around the user's words.

/// How a text begins that no person wrote.
const INJECTED: [&str; 3] = [
    // smolagents: a result, the end of planning, and a subagent's task.
    "Observation:",
    "Now proceed and carry out this plan.",
    "You're a helpful agent named '",
];
/// How smolagents begins its request for a plan, which ends with the task in a fence.
const PLANNING: &str = "You are a world expert at analyzing a situation";

/// The part of a user's message that a person may have typed.
pub fn typed(text: &str) -> Option<&str> {
    let text = task_in_planning(text).or(text.strip_prefix("New task:\n")).unwrap_or(text);
    let is_injected = INJECTED.iter().any(|start| text.starts_with(start)) || is_handoff(text);
    if is_injected { None } else { Some(text) }
}

/// After a handoff Google's ADK writes `For context:`, and then lines like `[main] said: …`. A
/// person may begin with the same words.
fn is_handoff(text: &str) -> bool {
    let Some(rest) = text.strip_prefix("For context:") else { return false };
    let quotes_agent = |line: &str| {
        let verbs = ["] said:", "] thought:", "] called tool `", "` tool returned result:"];
        line.starts_with('[') && verbs.iter().any(|verb| line.contains(verb))
    };
    rest.is_empty() || rest.lines().any(quotes_agent)
}

fn task_in_planning(text: &str) -> Option<&str> {
    let (_, rest) = text.strip_prefix(PLANNING)?.split_once("Here is your task:\n```\n")?;
    let (task, _) = rest.rsplit_once("\n```")?;
    Some(task)
}
