//! Input that can be read only once: stdin, pipes, and what comes out of a decompressor or
//! transcoder.

use std::io::{self, BufRead, BufReader, Read};

use crate::api::{Age, Inlet, Lookup, Origin, Sink, now};
use crate::storage::recording::Payload;
use crate::transport::decoder::{Decoder, LONGEST_RECORD, Storage};
use crate::transport::error::OpenError;

const CHUNK: usize = 1 << 20;
const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

pub(crate) struct Stream {
    input: Box<dyn Read + Send>,
    pub decoder: Decoder,
    payload: Payload,
    buffer: Vec<u8>,
    filled: usize,
}

/// Reads to the end of `input`, delivering records as they come. `number` tells streams apart in a
/// recording; a stream without one exists elsewhere too, and is not recorded.
pub fn read_stream(
    input: impl Read + Send + 'static,
    name: &str,
    number: Option<u16>,
    age: Age,
    inlet: &Inlet,
) -> Result<(), OpenError> {
    let failed = |source| OpenError::Unreadable { name: name.to_owned(), source };
    let payload = number.map_or(Payload::Copy, Payload::Lines);
    let mut stream =
        Stream::open(input, Origin::default(), inlet.registry, payload).map_err(failed)?;
    loop {
        let filled = stream.fill();
        let mut out = inlet.sink(name, now());
        let more = stream.digest(filled, &mut out);
        inlet.hand_over(out, age);
        if stream.decoder.refusal().is_some() || (!more && stream.decoder.is_foreign()) {
            return Err(OpenError::unknown(name, stream.decoder.refusal()));
        }
        if !more {
            return Ok(());
        }
    }
}

/// Whether a file's bytes are not its text, so that it has to be read as a stream.
pub(crate) fn is_encoded(head: &[u8]) -> bool {
    head.starts_with(GZIP) || head.starts_with(ZSTD) || is_utf16(head)
}

fn is_utf16(head: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(head).is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8)
}

/// The text in `input`, whatever it is compressed or encoded with.
pub(crate) fn decode(input: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let mut input = BufReader::new(input);
    let head = input.fill_buf()?;
    let inflated: Box<dyn Read + Send> = if head.starts_with(GZIP) {
        Box::new(flate2::bufread::MultiGzDecoder::new(input))
    } else if head.starts_with(ZSTD) {
        Box::new(ZstdFrames { input, frame: ruzstd::decoding::FrameDecoder::new() })
    } else {
        Box::new(input)
    };
    Ok(Box::new(
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(inflated),
    ))
}

impl Stream {
    pub fn open(
        input: impl Read + Send + 'static,
        origin: Origin,
        lookup: &'static dyn Lookup,
        payload: Payload,
    ) -> io::Result<Stream> {
        Ok(Stream {
            input: decode(input)?,
            decoder: Decoder::new(origin, lookup),
            payload,
            buffer: Vec::new(),
            filled: 0,
        })
    }

    /// Waits for more bytes. False at the end of the input.
    pub fn fill(&mut self) -> io::Result<bool> {
        // Looking through a long record again after each small read would be quadratic, so it has
        // to end or to double first.
        let wanted = if self.filled < CHUNK { self.filled + 1 } else { self.filled * 2 };
        while self.filled < wanted {
            let before = self.filled;
            self.buffer.resize(self.buffer.len().max(self.filled + CHUNK), 0);
            match self.input.read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Ok(false),
                Ok(read) => self.filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
            if self.decoder.may_end_record(&self.buffer[before..self.filled])
                || self.filled > LONGEST_RECORD
            {
                break;
            }
        }
        Ok(true)
    }

    /// Decodes what [`Stream::fill`] brought. False when there will be no more.
    pub fn digest(&mut self, filled: io::Result<bool>, out: &mut Sink<'_>) -> bool {
        let consumed =
            self.decoder.feed(&self.buffer[..self.filled], Storage::Spool(self.payload), out);
        self.buffer.copy_within(consumed..self.filled, 0);
        self.filled -= consumed;
        match filled {
            Ok(true) => return self.decoder.refusal().is_none(),
            Ok(false) => self.decoder.finish(&self.buffer[..self.filled], out),
            Err(error) => out.damaged(format!("the rest cannot be read: {error}")),
        }
        // A compressed transcript may belong to a session that goes on elsewhere. A pipe or a
        // recording is all there is.
        if let Payload::Lines(stream) = self.payload {
            self.decoder.end_stream(stream, out);
        } else if self.decoder.is_recording() {
            self.decoder.close(out);
        }
        false
    }
}

/// ruzstd's own reader stops after the first frame, and files are appended to frame by frame.
struct ZstdFrames<R> {
    input: BufReader<R>,
    frame: ruzstd::decoding::FrameDecoder,
}

impl<R: Read> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let strategy = ruzstd::decoding::BlockDecodingStrategy::UptoBytes(buffer.len());
                self.frame.decode_blocks(&mut self.input, strategy).map_err(io::Error::other)?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.frame.reset(&mut self.input).map_err(io::Error::other)?;
            }
        }
        self.frame.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Registry;

    static REGISTRY: Registry = Registry { agents: &[], standards: &[] };

    /// A pipe that is open and has nothing more to give.
    struct Waiting;

    impl Read for Waiting {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::WouldBlock.into())
        }
    }

    #[test]
    fn a_long_record_is_not_held_back_for_more() {
        for end in ["\n", "\r\n", "\n\n", "\n\n: ping\n\n", "\n{\"next"] {
            let record = format!(r#"{{"text": "{}"}}{end}"#, "x".repeat(CHUNK * 3 / 2));
            let len = record.len();
            let pipe = io::Cursor::new(record).chain(Waiting);
            let mut stream =
                Stream::open(pipe, Origin::default(), &REGISTRY, Payload::Copy).unwrap();
            while stream.filled < len {
                assert!(stream.fill().is_ok(), "it waits after {end:?}");
            }
        }
    }
}
