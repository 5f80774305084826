//! A request's body: collected within the limits, taken out of its gRPC frame, and inflated.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;

use super::inflate::Compression;
use super::limits::{Limits, Share};
use super::refusal::Refusal;
use super::route::Route;

const DISCARD_FOR: Duration = Duration::from_secs(1);
/// A length that is only announced has no share of the memory yet.
const MOST_RESERVED: usize = 2 << 20;

pub async fn collect(
    body: &mut Body,
    limits: &Limits,
    share: &mut Share,
) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > limits.body as u64 {
        return Err(Refusal::too_large(limits.body));
    }
    let collected = async {
        let announced = body.size_hint().lower() as usize;
        let mut bytes = Vec::with_capacity(announced.min(MOST_RESERVED));
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body was cut off"))?;
            let Some(data) = frame.data_ref() else { continue };
            if bytes.len() + data.len() > limits.body {
                return Err(Refusal::too_large(limits.body));
            }
            share.grow(data.len())?;
            bytes.extend_from_slice(data);
        }
        Ok(bytes.into())
    };
    let too_slow = |_| {
        let message =
            format!("the body took more than {} seconds to arrive", limits.patience.as_secs());
        Refusal::new(StatusCode::REQUEST_TIMEOUT, message)
    };
    tokio::time::timeout(limits.patience, collected).await.map_err(too_slow)?
}

/// Reads on for a moment after a refusal. A client that is still sending would see a reset, and not
/// the reason.
pub async fn discard(mut body: Body) {
    tokio::time::timeout(DISCARD_FOR, async { while let Some(Ok(_)) = body.frame().await {} })
        .await
        .ok();
}

/// The OTLP message in a body.
pub fn message(
    route: &Route,
    body: Bytes,
    limits: &Limits,
    share: &mut Share,
) -> Result<Bytes, Refusal> {
    let (body, compression) =
        if route.grpc { unframe(body, route.compression)? } else { (body, route.compression) };
    match compression {
        Some(compression) if !body.is_empty() => {
            Ok(compression.inflate(&body, limits, share)?.into())
        }
        _ => Ok(body),
    }
}

/// The message in a gRPC frame, and its compression. The frame says whether the one that the
/// headers name was used.
pub fn unframe(
    mut body: Bytes,
    named: Option<Compression>,
) -> Result<(Bytes, Option<Compression>), Refusal> {
    let flag = body.try_get_u8();
    let is_whole = body.try_get_u32().is_ok_and(|length| length as usize == body.len());
    match flag {
        Ok(0) if is_whole => Ok((body, None)),
        Ok(1) if is_whole && named.is_some() => Ok((body, named)),
        _ => Err(Refusal::new(StatusCode::BAD_REQUEST, "the body is not one gRPC message")),
    }
}
