//! Edits and patches as the lines of a diff, for the screen and for exports.

use std::time::{Duration, Instant};

use spanwatch_model::diff;
use spanwatch_model::tool_input::{ChangedFile, LineCounts, PatchLine};

use crate::text;

const CONTEXT_LINES: usize = 3;
/// After this long, what is left is compared coarsely.
const TIME_FOR_LINES: Duration = Duration::from_millis(200);
const TIME_FOR_WORDS: Duration = Duration::from_millis(500);

/// Cleaned text, without its sign.
#[derive(Clone)]
pub struct DiffLine {
    pub kind: PatchLine,
    pub runs: Vec<Run>,
}

#[derive(Clone)]
pub struct Run {
    pub text: String,
    /// These words differ from those of the line that this one replaces, or is replaced by.
    pub is_changed: bool,
}

/// A word, or the blank space between two. The last of a line ends in its newline.
struct Word<'a> {
    text: &'a str,
    is_changed: bool,
}

/// The lines that differ, with the changed words marked. A header stands between two hunks.
pub fn between(old: &str, new: &str) -> Vec<DiffLine> {
    let old = text::block(old) + "\n";
    let new = text::block(new) + "\n";
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let hunks = diff::hunks(&old, &new, CONTEXT_LINES, Some(Instant::now() + TIME_FOR_LINES));
    let deadline = Instant::now() + TIME_FOR_WORDS;
    let mut lines = Vec::new();
    for (index, hunk) in hunks.into_iter().enumerate() {
        if index > 0 {
            lines.push(DiffLine::plain(PatchLine::Header, "…"));
        }
        for stretch in hunk {
            add_stretch(&mut lines, &old[stretch.old], &new[stretch.new], deadline);
        }
    }
    lines
}

/// Lines that are known to stand in the place of others, or to be the same. Each gives one line.
pub(crate) fn of_stretch(old: &[&str], new: &[&str], deadline: Instant) -> Vec<DiffLine> {
    let clean = |line: &&str| text::block(line).replace('\n', " ") + "\n";
    let old: Vec<String> = old.iter().map(clean).collect();
    let new: Vec<String> = new.iter().map(clean).collect();
    let old: Vec<&str> = old.iter().map(String::as_str).collect();
    let new: Vec<&str> = new.iter().map(String::as_str).collect();
    let mut lines = Vec::new();
    add_stretch(&mut lines, &old, &new, deadline);
    lines
}

/// The old and the new number of the first line, from `@@ -12,3 +12,4 @@`.
pub fn start_of_hunk(header: &str) -> Option<(u64, u64)> {
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" +")?;
    let number = |range: &str| range.split([',', ' ']).next()?.parse::<u32>().ok();
    Some((number(old)?.into(), number(new)?.into()))
}

/// A patch that is already written as one.
pub fn of_patch(patch: &str) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    for (kind, line) in PatchLine::all(&text::block(patch)) {
        lines.push(DiffLine::plain(kind, line.strip_prefix(sign(kind)).unwrap_or(line)));
    }
    lines
}

/// None if the call's input does not show them.
pub fn line_counts(file: &ChangedFile) -> Option<LineCounts> {
    file.line_counts(Some(Instant::now() + TIME_FOR_LINES))
}

/// What a line starts with in a unified diff.
pub fn sign(kind: PatchLine) -> &'static str {
    match kind {
        PatchLine::Header => "",
        PatchLine::Added => "+",
        PatchLine::Removed => "-",
        PatchLine::Context => " ",
    }
}

impl DiffLine {
    pub fn plain(kind: PatchLine, text: &str) -> DiffLine {
        DiffLine { kind, runs: vec![Run { text: text.to_owned(), is_changed: false }] }
    }
}

fn add_stretch(lines: &mut Vec<DiffLine>, before: &[&str], after: &[&str], deadline: Instant) {
    if before == after {
        return add_lines(lines, PatchLine::Context, &words(before));
    }
    let mut removed = words(before);
    let mut added = words(after);
    if is_half_shared(before.len().min(after.len()), before.len(), after.len()) {
        mark_changes(&mut removed, &mut added, deadline);
    }
    add_lines(lines, PatchLine::Removed, &removed);
    add_lines(lines, PatchLine::Added, &added);
}

fn add_lines(lines: &mut Vec<DiffLine>, kind: PatchLine, words: &[Word<'_>]) {
    for line in words.split_inclusive(|word| word.text.ends_with('\n')) {
        let mut runs = Vec::new();
        for run in line.chunk_by(|a, b| a.is_changed == b.is_changed) {
            let text = run.iter().map(|word| word.text.trim_end_matches('\n')).collect();
            runs.push(Run { text, is_changed: run[0].is_changed });
        }
        lines.push(DiffLine { kind, runs });
    }
}

fn words<'a>(lines: &[&'a str]) -> Vec<Word<'a>> {
    let mut words = Vec::new();
    for line in lines {
        let mut rest = *line;
        while !rest.is_empty() {
            let is_blank = rest.starts_with(char::is_whitespace);
            let end = rest.find(|c: char| c.is_whitespace() != is_blank).unwrap_or(rest.len());
            words.push(Word { text: &rest[..end], is_changed: false });
            rest = &rest[end..];
        }
    }
    words
}

/// Marks nothing in lines that are mostly new, where the marks would be all over.
fn mark_changes<'a>(old: &mut [Word<'a>], new: &mut [Word<'a>], deadline: Instant) {
    let old_texts: Vec<&str> = old.iter().map(|word| word.text).collect();
    let new_texts: Vec<&str> = new.iter().map(|word| word.text).collect();
    let stretches = diff::compare(&old_texts, &new_texts, Some(deadline));
    let equal = stretches.iter().filter(|stretch| stretch.is_equal);
    let shared = equal.map(|stretch| stretch.old.len()).sum();
    if !is_half_shared(shared, old.len(), new.len()) {
        return;
    }
    for stretch in stretches {
        for word in old[stretch.old].iter_mut().chain(&mut new[stretch.new]) {
            word.is_changed = !stretch.is_equal;
        }
    }
}

/// Whether `shared` items are at least half of the mean length of two lists.
fn is_half_shared(shared: usize, old: usize, new: usize) -> bool {
    4 * shared >= old + new
}
