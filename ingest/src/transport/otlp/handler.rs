//! One request: checked, kept, read, passed on and answered.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::answer::{self, Accepted};
use super::body;
use super::forward::Forwarder;
use super::headers::{Protocol, refuse_web_pages};
use super::limits::{Limits, Memory, Share};
use super::predecessor;
use super::refusal::Refusal;
use super::route::Route;
use super::token::Token;
use crate::api::{Age, Delivery, Inlet, Reading, Received, now};
use crate::storage::lock;
use crate::storage::recording::Payload;
use crate::transport::otlp_records::Readers;
use crate::wire::otlp;

const SOURCE: &str = "OTLP receiver";

/// What all connections share.
pub struct Handler {
    pub inlet: Inlet,
    pub limits: Limits,
    /// None until the first request.
    readers: Mutex<Option<Readers>>,
    token: Option<Token>,
    forwarder: Option<Forwarder>,
    memory: Memory,
}

/// The answer to a GET of [`Identity::PATH`], which tells this receiver from another collector.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Identity {
    pub needs_token: bool,
    pub forwards: bool,
}

impl Identity {
    pub const PATH: &str = "/spanwatch";
}

impl Handler {
    pub fn new(
        inlet: Inlet,
        token: Option<Token>,
        forwarder: Option<Forwarder>,
        limits: Limits,
    ) -> Handler {
        let memory = Memory::new(limits.memory);
        Handler { inlet, limits, readers: Mutex::default(), token, forwarder, memory }
    }

    pub async fn handle(self: Arc<Self>, request: Request<Body>) -> Response {
        let (head, mut body) = request.into_parts();
        if head.method == Method::GET
            && head.uri.path() == Identity::PATH
            && refuse_web_pages(&head).is_ok()
        {
            return self.identify();
        }
        let protocol = Protocol::of(&head);
        match self.receive(&head, &mut body).await {
            Ok(accepted) => answer::accepted(protocol, accepted),
            Err(refusal) => {
                self.report(&head, &refusal);
                body::discard(body).await;
                answer::refused(protocol, &refusal)
            }
        }
    }

    fn identify(&self) -> Response {
        let identity =
            Identity { needs_token: self.token.is_some(), forwards: self.forwarder.is_some() };
        answer::typed(StatusCode::OK, "application/json", serde_json::json!(identity).to_string())
    }

    async fn receive(self: &Arc<Self>, head: &Parts, body: &mut Body) -> Result<Accepted, Refusal> {
        refuse_web_pages(head)?;
        if let Some(token) = &self.token {
            token.check(head)?;
        }
        if let Some(forwarder) = &self.forwarder {
            forwarder.refuse_loops(head)?;
        }
        let route = Route::of(head)?;
        let mut share = self.memory.share();
        let bytes = body::collect(body, &self.limits, &mut share).await?;

        let handler = self.clone();
        let head = head.clone();
        let (answer, answered) = oneshot::channel();
        // The work owns the share, since it goes on even if the client hangs up. Only then does
        // sending the answer fail.
        tokio::task::spawn_blocking(move || {
            match handler.accept(&route, bytes.clone(), &mut share) {
                Ok((reading, accepted)) => {
                    if let Some(forwarder) = &handler.forwarder {
                        forwarder.pass_on(&head, &route, bytes, handler.token.as_ref());
                    }
                    // The exporter need not wait for the model.
                    answer.send(Ok(accepted)).ok();
                    handler.inlet.send(Delivery::Reading(reading));
                }
                Err(refusal) => {
                    answer.send(Err(refusal)).ok();
                }
            }
        });
        answered.await.map_err(|_| Refusal::unavailable("spanwatch is shutting down"))?
    }

    /// Reads a request, which is then in the journal and the recording.
    fn accept(
        &self,
        route: &Route,
        body: Bytes,
        share: &mut Share,
    ) -> Result<(Reading, Accepted), Refusal> {
        let body = body::message(route, body, &self.limits, share)?;
        let limit = otlp::MOST_ENVELOPE_VALUES;
        let request = otlp::Request::decode_within(limit, Some(route.signal), route.wire, &body)
            .map_err(|error| route.undecodable(&body, &error))?;
        if request.records() > self.limits.records {
            let cause = format!("a request has more than {} records", self.limits.records);
            return Err(Refusal::batch_too_large(cause));
        }
        let mut out = self.inlet.sink(SOURCE, now());
        // Under one lock, so that the notes of a new segment are those of all that came before it.
        let mut locked = lock(&self.readers);
        let readers = locked.get_or_insert_with(|| predecessor::readers(&self.inlet));
        let kept = out.keep(Payload::Otlp(route.signal, route.wire), &body, Some(readers));
        let position = kept.map_err(|error| Refusal::unavailable(error.to_string()))?;
        let records = out.within(&body, position, |out| readers.read(request, out));
        drop(locked);
        let accepted = Accepted { signal: route.signal, rejected: out.damaged_so_far() };
        let mut reading = out.into_reading(Age::Live);
        reading.received = Some(Received { signal: route.signal, records });
        Ok((reading, accepted))
    }

    fn report(&self, head: &Parts, refusal: &Refusal) {
        let method: String = head.method.as_str().chars().take(16).collect();
        let path: String = head.uri.path().chars().take(80).collect();
        let status = refusal.status.as_u16();
        let mut out = self.inlet.sink(SOURCE, now());
        out.damaged(format!("a request was refused with {status}"));
        out.notice(format!("Refused {method} {path} with {status}: {}", refusal.message));
        self.inlet.hand_over(out, Age::Live);
    }
}
