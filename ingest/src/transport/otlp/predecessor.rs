//! A receiver that starts while agents work goes on from what the one before it knew.

use std::sync::Arc;

use crate::api::{Inlet, Origin, Series};
use crate::storage::Bodies;
use crate::transport::files::read_in_series;
use crate::transport::otlp_records::Readers;

/// Readers in the state in which the journal's last exports leave them.
pub fn readers(inlet: &Inlet) -> Readers {
    let series = Series::default();
    if let Some(segment) = inlet.bodies.last_exports() {
        let nowhere = Inlet::new(inlet.registry, Arc::new(Bodies::new(None, None)), drop);
        if let Err(error) = read_in_series(&segment, series.clone(), &nowhere) {
            log::debug!("cannot go on from the last receiver: {error}");
        }
    }
    Readers::new(&Origin { series: Some(series), ..Origin::default() }, inlet.registry)
}
