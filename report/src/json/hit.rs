//! A line of `search --json`.

use serde::Serialize;
use spanwatch_model::insight::Digest;

use crate::events::Masking;
use crate::{figures, search};

#[derive(Serialize)]
pub struct Hit<'a> {
    session: String,
    time: String,
    kind: &'static str,
    id: Option<&'a str>,
    name: Option<&'a str>,
    field: Option<&'static str>,
    text: &'a str,
}

impl<'a> Hit<'a> {
    pub fn new(session: &Digest, hit: &'a search::Hit, masking: Masking<'_>) -> Hit<'a> {
        Hit {
            session: masking.name(&session.id),
            time: figures::timestamp(hit.time),
            kind: hit.kind.name(),
            id: hit.id.as_deref(),
            name: if hit.name.is_empty() { None } else { Some(&hit.name) },
            field: hit.field.map(|field| field.name()),
            text: &hit.text,
        }
    }
}
