//! JSON that was cut off, read as far as it goes.

use serde_json::Value;

/// The longest escape is a pair of surrogates.
const LONGEST_ESCAPE: usize = 12;
/// The parser refuses anything nested deeper.
const DEEPEST: usize = 128;

/// Closes the string that was cut, or else drops the member that was, and then closes the rest.
pub fn read(json: &str) -> Option<Value> {
    // A raw line break is never inside a string. It begins a producer's notice about the cut.
    let mut end = json.len();
    let mut open = Vec::new();
    let mut in_string = false;
    let mut is_escaped = false;
    let mut last_comma = None;
    for (offset, byte) in json.bytes().enumerate() {
        match byte {
            _ if is_escaped && byte != b'\n' => is_escaped = false,
            b'\n' if in_string => {
                end = offset;
                break;
            }
            b'\\' if in_string => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' => open.push('}'),
            b'[' => open.push(']'),
            b'}' | b']' => drop(open.pop()),
            b',' => {
                last_comma = Some((offset, open.iter().rev().take(DEEPEST).collect::<String>()))
            }
            _ => {}
        }
    }
    if in_string {
        let closing: String = open.iter().rev().collect();
        for end in (end.saturating_sub(LONGEST_ESCAPE)..=end).rev() {
            let Some(start) = json.get(..end) else { continue };
            if let Ok(value) = serde_json::from_str(&format!("{start}\"{closing}")) {
                return Some(value);
            }
        }
    }
    let (comma, closing) = last_comma?;
    serde_json::from_str(&format!("{}{closing}", &json[..comma])).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cut_anywhere_keeps_what_came_before() {
        let whole = r#"{"a":1,"b":[{"text":"x\"é\u00e9\n","c":true}],"d":null}"#;
        for end in (7..whole.len()).filter(|&end| whole.is_char_boundary(end)) {
            assert_eq!(read(&whole[..end]).unwrap()["a"], 1, "{}", &whole[..end]);
        }
        assert_eq!(read("[{\"t\":\"ab\n\n[TRUNCATED]"), Some(json!([{"t": "ab"}])));
    }
}
