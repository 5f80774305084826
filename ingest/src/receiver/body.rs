//! A request's body: collected within the limits, taken out of its gRPC frame, and inflated.

use std::io::Read;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;

use super::answer::Refusal;
use super::limits::{Limits, Share};
use super::route::{Compression, Route};

/// Memory is claimed in steps of this size while a body inflates.
const STEP: u64 = 64 << 10;
const DISCARD_FOR: Duration = Duration::from_secs(1);

pub async fn collect(body: &mut Body, limits: &Limits, share: &mut Share) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > limits.body as u64 {
        return Err(too_large(limits));
    }
    let collected = async {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body was cut off"))?;
            let Some(data) = frame.data_ref() else { continue };
            if bytes.len() + data.len() > limits.body {
                return Err(too_large(limits));
            }
            share.grow(data.len())?;
            bytes.extend_from_slice(data);
        }
        Ok(bytes.into())
    };
    let too_slow = |_| {
        let message = format!("the body took more than {} seconds to arrive", limits.patience.as_secs());
        Refusal::new(StatusCode::REQUEST_TIMEOUT, message)
    };
    tokio::time::timeout(limits.patience, collected).await.map_err(too_slow)?
}

/// Reads on for a moment after a refusal. A client that is still sending would see a reset, and not the reason.
pub async fn discard(mut body: Body) {
    tokio::time::timeout(DISCARD_FOR, async { while let Some(Ok(_)) = body.frame().await {} }).await.ok();
}

pub fn unwrap(route: &Route, mut body: Bytes, limits: &Limits, share: &mut Share) -> Result<Bytes, Refusal> {
    let mut compression = route.compression;
    if route.grpc {
        let frame = body.try_get_u8().and_then(|compressed| Ok((compressed, body.try_get_u32()?)));
        match frame.ok().filter(|&(_, len)| len as usize == body.len()) {
            Some((0, _)) => compression = None,
            Some((1, _)) if compression.is_some() => {}
            _ => return Err(Refusal::new(StatusCode::BAD_REQUEST, "the body is not one gRPC message")),
        }
    }
    let mut inflater: Box<dyn Read> = match compression.filter(|_| !body.is_empty()) {
        None => return Ok(body),
        Some(Compression::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(&body[..])),
        Some(Compression::Deflate) => Box::new(flate2::bufread::ZlibDecoder::new(&body[..])),
    };
    let damaged = |error| Refusal::new(StatusCode::BAD_REQUEST, format!("the body cannot be inflated ({error})"));
    let mut inflated = Vec::new();
    loop {
        match inflater.by_ref().take(STEP).read_to_end(&mut inflated).map_err(damaged)? {
            0 => return Ok(inflated.into()),
            _ if inflated.len() > limits.body => return Err(too_large(limits)),
            added => share.grow(added)?,
        }
    }
}

fn too_large(limits: &Limits) -> Refusal {
    let message = format!("the body is larger than {} MiB. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE", limits.body >> 20);
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
