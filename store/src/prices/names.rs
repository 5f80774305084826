//! The ways in which one model's name is written. None of them is merely the start of another's.

/// Endings that name a snapshot or a release of a model. `0` stands for any digit.
const SNAPSHOTS: [&str; 8] = [
    "-v0:0",
    "-20000000",
    "-2000-00-00",
    "-preview-00-00",
    "-preview-00-2000",
    "-preview",
    "-latest",
    "-000",
];

/// The names to look a model up by, most exact first.
pub fn candidates(model: &str) -> Vec<String> {
    // `[1m]` is the context window, and `anthropic/` a route.
    let routed = model.split_once('[').map_or(model, |(name, _)| name);
    let bare = routed.rsplit_once('/').map_or(routed, |(_, name)| name);
    let mut names = vec![spelling(model), spelling(routed), spelling(bare)];
    let mut name = spelling(bare);
    while let Some(shorter) = without_snapshot(&name) {
        name = shorter.to_owned();
        names.push(name.clone());
    }
    names.dedup();
    names
}

/// Producers write both `opus-4.8` and `opus-4-8`, and Vertex puts `@` before a date.
pub fn spelling(name: &str) -> String {
    name.to_lowercase().replace(['.', '@', ' '], "-")
}

/// The seller that a name gives away, as Bedrock's `us.anthropic.claude-…` does.
pub fn seller_in(model: &str) -> Option<&'static str> {
    if model.contains("anthropic.") || model.contains("amazon.") {
        return Some("aws");
    }
    if model.contains("@20") { Some("google") } else { None }
}

fn without_snapshot(name: &str) -> Option<&str> {
    // Elsewhere, `-v3` is a model of its own.
    let release = if name.contains("claude") { without_ending(name, "-v0") } else { None };
    release.or_else(|| SNAPSHOTS.iter().find_map(|shape| without_ending(name, shape)))
}

fn without_ending<'a>(name: &'a str, shape: &str) -> Option<&'a str> {
    let (rest, ending) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
    let fits =
        |(byte, wanted): (u8, u8)| byte == wanted || (wanted == b'0' && byte.is_ascii_digit());
    if ending.bytes().zip(shape.bytes()).all(fits) { Some(rest) } else { None }
}
