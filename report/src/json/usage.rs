//! `usage --json`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::totals::Totals;
use crate::usage;

#[derive(Serialize)]
pub struct Usage<'a> {
    version: u32,
    by: &'static str,
    rows: Vec<Row<'a>>,
    totals: Totals,
    unpriced_models: BTreeSet<&'a str>,
}

#[derive(Serialize)]
struct Row<'a> {
    key: Option<&'a str>,
    sessions: usize,
    totals: Totals,
}

impl<'a> Usage<'a> {
    pub fn new(usage: &'a usage::Usage<'a>) -> Usage<'a> {
        let mut rows = Vec::new();
        for row in &usage.rows {
            rows.push(Row {
                key: row.key.as_deref(),
                sessions: row.spenders.len(),
                totals: Totals::new(&row.totals),
            });
        }
        Usage {
            version: 1,
            by: usage.grouping.name(),
            rows,
            totals: Totals::new(&usage.totals),
            unpriced_models: usage.unpriced_models.iter().map(|lack| &*lack.model).collect(),
        }
    }
}
