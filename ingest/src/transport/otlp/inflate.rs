//! Inflates a body in steps, so that a small one cannot grow past the limits.

use std::fmt::Display;
use std::io::Read;

use axum::http::{HeaderMap, StatusCode};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{DEFAULT_MAX_WINDOW_SIZE, FrameDecoder, StreamingDecoder};

use super::headers::header_text;
use super::limits::{Limits, Share};
use super::refusal::Refusal;

/// Memory is claimed in steps of this size.
const STEP: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Deflate,
    Zstd,
}

struct Output<'a> {
    bytes: Vec<u8>,
    limits: &'a Limits,
    share: &'a mut Share,
}

impl Compression {
    /// The one that this header names.
    pub fn of(headers: &HeaderMap, header: &str) -> Result<Option<Compression>, Refusal> {
        match header_text(headers, header).as_str() {
            "" | "identity" => Ok(None),
            "gzip" | "x-gzip" => Ok(Some(Compression::Gzip)),
            "deflate" => Ok(Some(Compression::Deflate)),
            "zstd" => Ok(Some(Compression::Zstd)),
            _ => {
                let fix = "the compression is not gzip, zstd or deflate. \
                           Set OTEL_EXPORTER_OTLP_COMPRESSION=gzip";
                Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, fix))
            }
        }
    }

    pub fn inflate(
        self,
        body: &[u8],
        limits: &Limits,
        share: &mut Share,
    ) -> Result<Vec<u8>, Refusal> {
        let mut output = Output { bytes: Vec::new(), limits, share };
        match self {
            Compression::Gzip => output.read(flate2::bufread::MultiGzDecoder::new(body))?,
            Compression::Deflate => output.read(flate2::bufread::ZlibDecoder::new(body))?,
            Compression::Zstd => output.read_zstd(body)?,
        }
        Ok(output.bytes)
    }
}

impl Output<'_> {
    fn read(&mut self, mut inflater: impl Read) -> Result<(), Refusal> {
        loop {
            let added =
                inflater.by_ref().take(STEP).read_to_end(&mut self.bytes).map_err(damaged)?;
            if added == 0 {
                return Ok(());
            }
            if self.bytes.len() > self.limits.body {
                return Err(Refusal::too_large(self.limits.body));
            }
            self.share.grow(added)?;
        }
    }

    /// A zstd decoder fills a window, whose size the sender chooses, before it gives out a byte. So
    /// it starts with no room for one, and gets what each frame asks for only once that memory is
    /// claimed.
    fn read_zstd(&mut self, mut body: &[u8]) -> Result<(), Refusal> {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(0);
        while !body.is_empty() {
            let mut rest = body;
            match StreamingDecoder::new_with_decoder(&mut rest, &mut decoder) {
                Ok(frame) => {
                    self.read(frame)?;
                    let checksum = decoder.get_checksum_from_data();
                    if checksum.is_some() && checksum != decoder.get_calculated_checksum() {
                        return Err(damaged("its checksum is wrong"));
                    }
                    body = rest;
                }
                Err(FrameDecoderError::WindowSizeTooBig { requested, max }) => {
                    if requested > DEFAULT_MAX_WINDOW_SIZE {
                        return Err(Refusal::too_large(self.limits.body));
                    }
                    self.share.grow((requested - max) as usize)?;
                    decoder.set_max_window_size(requested);
                }
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    body = rest.get(length as usize..).ok_or_else(|| damaged("it is cut off"))?;
                }
                Err(error) => return Err(damaged(error)),
            }
        }
        Ok(())
    }
}

fn damaged(cause: impl Display) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, format!("the body cannot be inflated ({cause})"))
}
