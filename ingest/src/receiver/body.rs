//! A request's body: collected within the limits, taken out of its gRPC frame, and inflated.

use std::io::Read;
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::answer::Refusal;
use super::route::{Compression, Route};

/// Before and after inflating. Model spans repeat the whole history, so exports of tens of MB are real.
const LARGEST: usize = 128 << 20;
/// For all requests together. Past it the answer is 503, which exporters retry.
pub const MEMORY: usize = 2 * LARGEST;
/// Exporters give up after 10 seconds by default.
const PATIENCE: Duration = Duration::from_secs(30);

/// The permit holds the body's share of [`MEMORY`].
pub async fn collect<'a>(
    head: &Parts,
    mut body: Body,
    memory: &'a Semaphore,
) -> Result<(Bytes, SemaphorePermit<'a>), Refusal> {
    let declared = head.headers.get(header::CONTENT_LENGTH).and_then(|len| len.to_str().ok()?.parse::<usize>().ok());
    if declared > Some(LARGEST) {
        return Err(too_large());
    }
    let take = |len: usize| {
        memory.try_acquire_many(len as u32).map_err(|_| Refusal::unavailable("too much is arriving at once"))
    };
    let collected = async {
        let (mut bytes, mut held) = (Vec::with_capacity(declared.unwrap_or(0).min(4 << 20)), take(0)?);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body was cut off"))?;
            let Some(data) = frame.data_ref() else { continue };
            if bytes.len() + data.len() > LARGEST {
                return Err(too_large());
            }
            held.merge(take(data.len())?);
            bytes.extend_from_slice(data);
        }
        Ok((bytes.into(), held))
    };
    let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took more than 30 seconds to arrive");
    tokio::time::timeout(PATIENCE, collected).await.map_err(too_slow)?
}

pub fn unwrap(route: &Route, mut body: Bytes) -> Result<Bytes, Refusal> {
    let mut compression = route.compression;
    if route.grpc {
        let frame = body.try_get_u8().and_then(|compressed| Ok((compressed, body.try_get_u32()?)));
        match frame.ok().filter(|&(_, len)| len as usize == body.len()) {
            Some((0, _)) => compression = None,
            Some((1, _)) if compression.is_some() => {}
            _ => return Err(Refusal::new(StatusCode::BAD_REQUEST, "the body is not one gRPC message")),
        }
    }
    let inflater: Box<dyn Read> = match compression.filter(|_| !body.is_empty()) {
        None => return Ok(body),
        Some(Compression::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(&body[..])),
        Some(Compression::Deflate) => Box::new(flate2::bufread::ZlibDecoder::new(&body[..])),
    };
    let mut inflated = Vec::with_capacity((body.len() * 8).min(4 << 20));
    match inflater.take(LARGEST as u64 + 1).read_to_end(&mut inflated) {
        Ok(len) if len > LARGEST => Err(too_large()),
        Ok(_) => Ok(inflated.into()),
        Err(error) => Err(Refusal::new(StatusCode::BAD_REQUEST, format!("the body cannot be inflated ({error})"))),
    }
}

fn too_large() -> Refusal {
    let message = "the body is larger than 128 MiB. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE";
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
