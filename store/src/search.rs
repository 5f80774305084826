//! Finds the sessions that may match a search, from the raw bytes of their files.
//!
//! A user's pattern never runs on raw JSON: `\bimport` would miss `\nimport`, and `timestamp` would
//! match every key. Files are only sifted, by text that any match must contain, in any way that JSON
//! can write it. The pattern then runs on the sessions that are left.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use spanwatch_ingest::transport::files::in_parallel;
use spanwatch_model::insight::Archived;
use spanwatch_model::query::Search;

use crate::collection::{Collection, Trees};

/// Small enough to stay in the processor's cache.
const CHUNK: usize = 256 << 10;
/// Letters of each literal. More would sift no better.
const LONGEST_LITERAL: usize = 40;
/// Chunks overlap by more than the longest literal can take, however it is escaped.
const OVERLAP: usize = 4096;
/// One letter as JSON writes it, which may itself be in a JSON string.
const ESCAPE: &str = r"(?:\\+(?:u[0-9a-fA-F]{4}|[ -~])){1,2}";

/// What every match must contain.
pub struct Sieve(Option<Regex>);

impl Sieve {
    /// By a file's name if there is one, and else by the pattern.
    pub fn new(file_name: Option<&str>, pattern: Option<&Search>) -> Sieve {
        match (file_name, pattern) {
            (Some(name), _) => Sieve::for_text(name),
            (None, Some(pattern)) => Sieve::for_search(pattern),
            (None, None) => Sieve(None),
        }
    }

    fn for_search(search: &Search) -> Sieve {
        let literals = required_literals(search.regex().as_str());
        Sieve(literals.and_then(|literals| any_of(&literals, search.ignores_case())))
    }

    fn for_text(text: &str) -> Sieve {
        Sieve(any_of(&[text.to_owned()], false))
    }

    /// Those of `sessions` in which there can be a match.
    pub fn sift<'a>(&self, sessions: Vec<&'a Archived>, from: &Collection) -> Vec<&'a Archived> {
        let (Some(regex), Trees::OnDisk { survey, .. }) = (&self.0, &from.trees) else {
            return sessions;
        };
        let texts: Vec<_> = sessions.iter().map(|session| survey.texts_of(session)).collect();
        let files: BTreeSet<&Path> = texts.iter().flatten().flatten().copied().collect();
        let found = in_parallel(&Vec::from_iter(files), |&file| {
            // Reading the session says what is wrong with a file that cannot be read.
            contains(file, regex).unwrap_or(true).then_some(file)
        });
        let found: BTreeSet<&Path> = found.into_iter().flatten().collect();

        let mut left = Vec::new();
        for (&session, files) in sessions.iter().zip(&texts) {
            if files.as_ref().is_none_or(|files| files.iter().any(|file| found.contains(file))) {
                left.push(session);
            }
        }
        left
    }
}

/// Texts of which every match starts, or else ends, with one. None if there are no such.
fn required_literals(pattern: &str) -> Option<Vec<String>> {
    let parsed = regex_syntax::parse(pattern).ok()?;
    let mut best: Option<Vec<String>> = None;
    let shortest = |literals: &[String]| literals.iter().map(String::len).min().unwrap_or(0);
    for kind in [ExtractKind::Prefix, ExtractKind::Suffix] {
        let found = Extractor::new().kind(kind).extract(&parsed);
        let Some(literals) = found.literals() else { continue };
        // A literal can be cut inside a letter.
        let whole_letters = |bytes: &[u8]| {
            let parts = bytes.utf8_chunks().map(|chunk| chunk.valid());
            parts.max_by_key(|part| part.len()).unwrap_or_default().to_owned()
        };
        let literals: Vec<String> =
            literals.iter().map(|it| whole_letters(it.as_bytes())).collect();
        if shortest(&literals) > best.as_deref().map_or(0, shortest) {
            best = Some(literals);
        }
    }
    best
}

fn any_of(literals: &[String], ignores_case: bool) -> Option<Regex> {
    let alternatives: Vec<String> = literals.iter().map(|it| as_json_may_write(it)).collect();
    RegexBuilder::new(&alternatives.join("|")).case_insensitive(ignores_case).build().ok()
}

fn as_json_may_write(literal: &str) -> String {
    let mut pattern = String::new();
    for letter in literal.chars().take(LONGEST_LITERAL) {
        let itself = regex::escape(letter.encode_utf8(&mut [0; 4]));
        if letter.is_ascii_alphanumeric() || " _.-".contains(letter) {
            pattern += &itself;
        } else {
            pattern += &format!("(?:{itself}|{ESCAPE})");
        }
    }
    pattern
}

fn contains(path: &Path, regex: &Regex) -> io::Result<bool> {
    // Opening a FIFO would wait for a writer.
    if !path.is_file() {
        return Ok(false);
    }
    let mut file = File::open(path)?;
    let mut buffer = Vec::with_capacity(CHUNK + OVERLAP);
    while file.by_ref().take(CHUNK as u64).read_to_end(&mut buffer)? > 0 {
        if regex.is_match(&buffer) {
            return Ok(true);
        }
        buffer.drain(..buffer.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the text, in JSON and in JSON within JSON, passes the pattern's sieve.
    fn passes(pattern: &str, text: &str) -> bool {
        let Sieve(regex) = Sieve::for_search(&Search::new(pattern).unwrap());
        let once = serde_json::to_string(text).unwrap();
        let twice = serde_json::to_string(&once).unwrap();
        let ascii = once.replace('é', r"\u00e9").replace('🙂', r"\ud83d\ude42").replace('/', r"\/");
        let forms = [text, &once, &twice, &ascii];
        regex.is_none_or(|regex| forms.iter().all(|form| regex.is_match(form.as_bytes())))
    }

    #[test]
    fn no_match_is_sifted_out_however_it_is_escaped() {
        assert!(passes(r#""C:\\shop" is"#, r#"error: "C:\shop" is gone"#));
        assert!(passes("CAFÉ|café 🙂", "a café 🙂"));
        assert!(passes(r"\bimport\b", "x\nImport y"));
        assert!(passes(r"one\ntwo", "one\ntwo"));
        assert!(passes(r"\w+/tax\.py", "src/tax.py"));
        assert!(passes(r"(?i)TAX", "tax"));
        assert!(passes(r"\w+x\w+", "axb"));
    }

    #[test]
    fn text_without_the_literal_is_sifted_out() {
        assert!(!passes("medlar", "quince"));
        assert!(!passes(r"\w+/tax\.py", "src/cart.py"));
    }
}
