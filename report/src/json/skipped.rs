//! The records that were not read.

use serde::Serialize;
use spanwatch_model::Intake;

#[derive(Serialize)]
pub struct Skipped<'a> {
    source: &'a str,
    reason: &'a str,
    count: u64,
    first_at_byte: Option<u64>,
}

impl Skipped<'_> {
    pub fn all(intake: &Intake) -> Vec<Skipped<'_>> {
        let mut all = Vec::new();
        for ((source, reason), skipped) in &intake.skipped {
            all.push(Skipped {
                source,
                reason,
                count: skipped.count,
                first_at_byte: skipped.first_at,
            });
        }
        all
    }
}
