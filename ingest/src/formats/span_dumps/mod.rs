//! Spans that were saved in other shapes than OTLP. Each is written again as OTLP/JSON, and then
//! read like any other.

mod jaeger;
mod otlp;
mod sdks;

use crate::api::{Lookup, Reader, RecordFormat, Sink};
use crate::transport::otlp_records::Readers;
use crate::wire::json::{self, Object};

pub static DUMPS: RecordFormat = RecordFormat {
    recognises: |record| jaeger::recognises(record) || sdks::Sdk::of(record).is_some(),
    reader: |_| Box::<Dumps>::default(),
    can_start_at: None,
};

#[derive(Default)]
struct Dumps {
    readers: Readers,
}

impl Reader for Dumps {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        let spans = if let Some(sdk) = sdks::Sdk::of(&record) {
            vec![sdk.span(&record)]
        } else if jaeger::recognises(&record) {
            jaeger::spans(&record)
        } else {
            out.pass_over("a record that is no span");
            return Ok(());
        };
        for span in spans {
            let request = span.into_request().to_string();
            out.with_record(&request, |out| self.readers.record(&request, out))?;
        }
        Ok(())
    }

    fn set_lookup(&mut self, lookup: &'static dyn Lookup) {
        self.readers.set_lookup(lookup);
    }
}
