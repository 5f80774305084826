//! What the passes take from a turn's root when they work on its steps. A very long turn gets a new
//! root by these rules without being derived whole, so a pass that reads more must add it here.

use super::traces::is_run;
use crate::fact::{Entity, Hint};
use crate::tree::{Node, Turn};

/// Whether a part of a turn may come out differently now that the root has these facts.
pub(crate) fn depends_on_root(part: &Turn, root: &Entity) -> bool {
    let totals = part.totals();
    // See `traces::find_prompts`.
    let may_lose_prompts = is_run(root.hints()) && totals.user_prompts > 0;
    // See `traces::drop_filled_usage_gaps`.
    let may_lose_gaps = root.usage().is_some() && totals.uncounted + totals.placeholders > 0;
    // The first part has the turn's prompt and start.
    !part.is_continued() || part.has_loose_ends() || may_lose_prompts || may_lose_gaps
}

/// Whether one root can take another's place with no change to the parts that do not
/// [depend on it](depends_on_root). `awaits_span` says whether a span is named that has not come.
pub(crate) fn can_succeed(old: &Node, new: &Node, awaits_span: impl FnOnce() -> bool) -> bool {
    let is_trace = |root: &Node| root.entity().hints().has(Hint::Trace);
    // See `link::to_parents`: a missing span gets a stand-in only once the root has come.
    let has_come = old.provenance().is_implied && !new.provenance().is_implied;
    new.entity().has_key(old.key())
        && is_trace(old) == is_trace(new)
        && old.is_copy() == new.is_copy()
        && !(has_come && awaits_span())
}
