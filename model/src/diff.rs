//! The differences between two lists, such as the lines of two texts.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::Instant;

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::{DiffOp, DiffTag};

/// A stretch of the old list, and what stands in its place in the new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub is_equal: bool,
}

/// Both lists from start to end. The result is coarser once `deadline` has passed.
pub fn compare<T: Hash>(old: &[T], new: &[T], deadline: Option<Instant>) -> Vec<Stretch> {
    operations(&hashes(old), &hashes(new), deadline).iter().map(stretch).collect()
}

/// Only what differs, in groups that have up to `context` equal items on each side.
pub fn hunks<T: Hash>(
    old: &[T],
    new: &[T],
    context: usize,
    deadline: Option<Instant>,
) -> Vec<Vec<Stretch>> {
    let operations = operations(&hashes(old), &hashes(new), deadline);
    let groups = similar::group_diff_ops(operations, context);
    groups.iter().map(|group| group.iter().map(stretch).collect()).collect()
}

/// The hunks of two texts as a unified diff, with no file names.
pub fn unified(old: &str, new: &str, context: usize, deadline: Option<Instant>) -> String {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let mut patch = String::new();
    for hunk in hunks(&old, &new, context, deadline) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let from = position(first.old.start..last.old.end);
        let to = position(first.new.start..last.new.end);
        writeln!(patch, "@@ -{from} +{to} @@").ok();
        for stretch in hunk {
            if stretch.is_equal {
                add_lines(&mut patch, ' ', &old[stretch.old]);
            } else {
                add_lines(&mut patch, '-', &old[stretch.old]);
                add_lines(&mut patch, '+', &new[stretch.new]);
            }
        }
    }
    patch
}

/// The algorithm is compiled anew for each type that it compares, and it is large, so it sees only
/// hashes.
fn operations(old: &[u64], new: &[u64], deadline: Option<Instant>) -> Vec<DiffOp> {
    let mut capture = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff_deadline(&mut capture, old, 0..old.len(), new, 0..new.len(), deadline);
    capture.into_inner().into_inner().into_ops()
}

fn hashes<T: Hash>(items: &[T]) -> Vec<u64> {
    let mut hashes = Vec::with_capacity(items.len());
    for item in items {
        let mut hasher = DefaultHasher::new();
        item.hash(&mut hasher);
        hashes.push(hasher.finish());
    }
    hashes
}

fn stretch(operation: &DiffOp) -> Stretch {
    let (tag, old, new) = operation.as_tag_tuple();
    Stretch { old, new, is_equal: tag == DiffTag::Equal }
}

/// As a hunk's header gives it: the first line counted from one, and how many there are.
fn position(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn add_lines(patch: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        writeln!(patch, "{sign}{}", line.strip_suffix('\n').unwrap_or(line)).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distant_changes_are_hunks_of_their_own() {
        let patch = unified("a\nb\nc\nd\ne\nf\n", "A\nb\nc\nd\ne\nf\ng", 1, None);
        assert_eq!(patch, "@@ -1,2 +1,2 @@\n-a\n+A\n b\n@@ -6 +6,2 @@\n f\n+g\n");
    }

    #[test]
    fn a_new_file_is_all_additions() {
        assert_eq!(unified("", "a\n", 2, None), "@@ -0,0 +1 @@\n+a\n");
    }
}
