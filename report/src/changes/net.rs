//! A file's edits as one diff. The file itself is never read: it may be elsewhere, or have changed
//! since. Hunks with line numbers show enough of it, and so does a write.

use std::time::{Duration, Instant};

use spanwatch_model::diff;
use spanwatch_model::tool_input::{LineCounts, PatchLine};

use super::{Edit, Step};
use crate::difference::{self, DiffLine};

const CONTEXT_LINES: usize = 3;
const TIME_FOR_FILE: Duration = Duration::from_millis(200);
/// A hunk's header is input, and must not decide how much memory is taken.
const MOST_LINES: usize = 2_000_000;

pub struct NetDiff {
    pub lines: Vec<NumberedLine>,
    pub counts: LineCounts,
    /// It begins with a write, so what the file held before, if it was there, is not known.
    pub starts_with_write: bool,
}

pub struct NumberedLine {
    /// A removed line has its old number, and any other its new one.
    pub number: u64,
    pub line: DiffLine,
}

/// A file as far as its edits show it. Each line is an index into `texts`.
#[derive(Default)]
struct Sketch {
    /// None for a line that no edit has shown.
    texts: Vec<Option<String>>,
    old: Vec<usize>,
    new: Vec<usize>,
    /// Whether `new` reaches the end of the file.
    is_whole: bool,
}

impl NetDiff {
    /// None where an edit cannot be placed, or shows that something else changed the file.
    pub fn of(edits: &[Edit]) -> Option<NetDiff> {
        let mut sketch = Sketch::default();
        for edit in edits {
            if edit.steps.is_empty() {
                return None;
            }
            for step in &edit.steps {
                match step {
                    Step::Write(text) => sketch.write(text)?,
                    Step::Replace(change) => sketch.replace(&change.old, &change.new)?,
                    Step::Patch(hunks) => sketch.patch(hunks)?,
                }
            }
        }
        let starts_with_write = matches!(edits.first()?.steps[0], Step::Write(_));
        let lines = sketch.lines();
        let count = |kind| lines.iter().filter(|shown| shown.line.kind == kind).count() as u64;
        let counts =
            LineCounts { added: count(PatchLine::Added), removed: count(PatchLine::Removed) };
        Some(NetDiff { lines, counts, starts_with_write })
    }

    /// The first line that changed, in the file as it is now.
    pub fn first_line(&self) -> Option<u64> {
        // Up to the first change, the old and the new numbers are the same.
        let first = self.lines.iter().find(|shown| shown.line.kind != PatchLine::Context)?;
        Some(first.number)
    }
}

impl Sketch {
    fn write(&mut self, text: &str) -> Option<()> {
        if !self.is_whole && !self.texts.is_empty() {
            return None;
        }
        self.is_whole = true;
        self.new = text.lines().map(|line| self.add(Some(line))).collect();
        Some(())
    }

    fn replace(&mut self, old: &str, new: &str) -> Option<()> {
        if !self.is_whole {
            return None;
        }
        let mut text = String::new();
        for &line in &self.new {
            text += self.texts[line].as_deref()?;
            text.push('\n');
        }
        if text.matches(old).count() != 1 {
            return None;
        }
        // Nothing else refers to the texts of a file that was written whole.
        if self.old.is_empty() {
            self.texts.clear();
        }
        self.write(&text.replacen(old, new, 1))
    }

    fn patch(&mut self, hunks: &str) -> Option<()> {
        // The header of the next file's patch may follow.
        let is_own = |line: &&str| !line.starts_with("diff --git") && !line.starts_with("--- a/");
        let is_remark = |line: &&str| line.starts_with("***") || line.starts_with('\\');
        let lines: Vec<&str> = hunks
            .trim_end_matches('\n')
            .lines()
            .take_while(is_own)
            .filter(|it| !is_remark(it))
            .collect();
        if lines.is_empty() {
            return None;
        }
        for hunk in lines.chunk_by(|_, next| !next.starts_with("@@")) {
            let body = if hunk[0].starts_with("@@") { &hunk[1..] } else { hunk };
            let side = |other: char| -> String {
                let own = body.iter().filter(|line| !line.starts_with(other));
                own.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"]).collect()
            };
            let adds_file = body.len() == lines.len() && side('+').is_empty();
            match difference::start_of_hunk(hunk[0]) {
                Some((old, new)) => {
                    self.is_whole |= old == 0 && self.texts.is_empty();
                    // A hunk that leaves no line is numbered by the one before it.
                    let start = if side('-').is_empty() { new } else { new.checked_sub(1)? };
                    self.apply(start as usize, body)?;
                }
                None if adds_file => self.write(&side('-'))?,
                None => self.replace(&side('+'), &side('-'))?,
            }
        }
        Some(())
    }

    fn apply(&mut self, start: usize, hunk: &[&str]) -> Option<()> {
        let end = start + hunk.iter().filter(|line| !line.starts_with('+')).count();
        if end > MOST_LINES || (self.is_whole && end > self.new.len()) {
            return None;
        }
        while self.new.len() < end {
            let unseen = self.add(None);
            self.old.push(unseen);
            self.new.push(unseen);
        }
        let mut kept = Vec::new();
        let mut position = start;
        for line in hunk {
            let text = line.get(1..).unwrap_or_default();
            if line.starts_with('+') {
                kept.push(self.add(Some(text)));
                continue;
            }
            let there = self.new[position];
            position += 1;
            if self.texts[there].get_or_insert_with(|| text.to_owned()) != text {
                return None;
            }
            if !line.starts_with('-') {
                kept.push(there);
            }
        }
        self.new.splice(start..end, kept);
        Some(())
    }

    fn add(&mut self, text: Option<&str>) -> usize {
        self.texts.push(text.map(str::to_owned));
        self.texts.len() - 1
    }

    fn lines(&self) -> Vec<NumberedLine> {
        // An unseen line equals only itself.
        let compared = |lines: &[usize]| -> Vec<Result<&str, usize>> {
            lines.iter().map(|&line| self.texts[line].as_deref().ok_or(line)).collect()
        };
        let (old, new) = (compared(&self.old), compared(&self.new));
        let deadline = Instant::now() + TIME_FOR_FILE;
        let mut lines = Vec::new();
        for hunk in diff::hunks(&old, &new, CONTEXT_LINES, Some(deadline)) {
            if !lines.is_empty() {
                let line = DiffLine::plain(PatchLine::Header, "   …");
                lines.push(NumberedLine { number: 0, line });
            }
            for stretch in hunk {
                let mut old_numbers = stretch.old.clone().filter(|&line| old[line].is_ok());
                let mut new_numbers = stretch.new.clone().filter(|&line| new[line].is_ok());
                let before: Vec<&str> = old[stretch.old].iter().flatten().copied().collect();
                let after: Vec<&str> = new[stretch.new].iter().flatten().copied().collect();
                for line in difference::of_stretch(&before, &after, deadline) {
                    let is_removed = line.kind == PatchLine::Removed;
                    let index = if is_removed { old_numbers.next() } else { new_numbers.next() };
                    lines.push(NumberedLine { number: index.map_or(0, |at| at as u64 + 1), line });
                }
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use spanwatch_model::insight::Place;
    use spanwatch_model::tool_input::Replacement;
    use spanwatch_model::{Key, Role};

    use super::*;

    #[track_caller]
    fn check(steps: Vec<Step>, expected: Option<&str>) {
        let call = Place { turn: 0, node: 0, key: Key::new(Role::Tool, "") };
        let show = |NumberedLine { number, line }: &NumberedLine| {
            let text: String = line.runs.iter().map(|run| run.text.as_str()).collect();
            format!("{number}{}{text}", difference::sign(line.kind))
        };
        let net = NetDiff::of(&[Edit { call, steps }]);
        let found = net.map(|net| net.lines.iter().map(show).collect::<Vec<_>>().join("|"));
        assert_eq!(found.as_deref(), expected);
    }

    fn patch(hunks: &str) -> Step {
        Step::Patch(hunks.into())
    }

    fn replace(old: &str, new: &str) -> Step {
        Step::Replace(Replacement { old: old.into(), new: new.into() })
    }

    #[test]
    fn a_line_that_is_edited_twice_changes_once() {
        let steps = vec![
            patch("@@ -20 +20 @@\n a\n-b\n+c\n"),
            patch("@@ -1 +1 @@\n+top\n first\n"),
            patch("@@ -22 +22 @@\n-c\n+d\n e\n"),
        ];
        check(steps, Some("1+top|2 first|0   …|21 a|21-b|22+d|23 e"));
    }

    #[test]
    fn an_edit_that_is_undone_leaves_nothing() {
        check(vec![patch("@@ -5 +5 @@\n-a\n+b\n"), patch("@@ -5 +5 @@\n-b\n+a\n")], Some(""));
    }

    #[test]
    fn edits_without_line_numbers_need_the_whole_file() {
        check(vec![Step::Write("a\nb\n".into()), replace("b", "c")], Some("1+a|2+c"));
        check(vec![patch("+a\n+b\n"), patch("@@\n a\n-b\n+c\n")], Some("1+a|2+c"));
        check(vec![replace("b", "c")], None);
    }

    #[test]
    fn a_change_from_elsewhere_or_an_absurd_header_gives_no_net_diff() {
        check(vec![patch("@@ -5 +5 @@\n-a\n+b\n"), patch("@@ -5 +5 @@\n-x\n+y\n")], None);
        check(vec![patch("@@ -4000000000 +4000000000 @@\n-a\n+b\n")], None);
    }
}
