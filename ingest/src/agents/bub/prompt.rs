//! A prompt as bub sends it to the model.

/// What the user typed. bub puts two lines before it: who sent it and where, and the date.
pub fn typed(prompt: &str) -> &str {
    let mut lines = prompt.splitn(3, '\n');
    match (lines.next(), lines.next(), lines.next()) {
        (Some(sender), Some(date), Some(text))
            if sender.contains('=') && date.starts_with("---Date: ") =>
        {
            text
        }
        _ => prompt,
    }
}
