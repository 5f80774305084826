//! What a call acted on: a command, an address, or files with the lines that changed.

use std::time::{Duration, Instant};

use spanwatch_model::tool_input::{ChangedFile, LineCounts, ToolInput};
use spanwatch_model::{Field, NodeRef, ToolClass};

use crate::Host;

/// A preview shorter than this has not been cut, so the input on disk need not be read.
const WHOLE_PREVIEW: usize = 80;
/// After this long, what is left of a file's edits is compared coarsely.
const TIME_FOR_FILE: Duration = Duration::from_millis(50);

pub struct Target {
    pub name: String,
    /// Only where the input shows them.
    pub lines: Option<LineCounts>,
}

pub fn targets(call: NodeRef<'_>, host: &dyn Host) -> Vec<Target> {
    let Some(preview) = call.preview(Field::Input) else { return Vec::new() };
    match call.entity().class() {
        Some(ToolClass::FileEdit | ToolClass::FileWrite) => {
            if let Some(input) = read_input(call, host)
                && !input.changed_files.is_empty()
            {
                return input.changed_files.into_iter().map(changed).collect();
            }
        }
        Some(ToolClass::FileRead) if preview.len() >= WHOLE_PREVIEW => {
            if let Some(path) = read_input(call, host).and_then(|input| input.path) {
                return vec![Target { name: path, lines: None }];
            }
        }
        _ => {}
    }
    vec![Target { name: preview.into(), lines: None }]
}

/// None if it cannot be read back, which the call's detail explains.
fn read_input(call: NodeRef<'_>, host: &dyn Host) -> Option<ToolInput> {
    let (_, pieces) = call.content(Field::Input)?;
    let arguments = host.bodies().text(pieces.first()?).ok()?;
    Some(host.tool_input(call.entity().class(), &arguments))
}

fn changed(file: ChangedFile) -> Target {
    let lines = file.line_counts(Some(Instant::now() + TIME_FOR_FILE));
    Target { name: file.path, lines }
}
