//! One attempt at sending a request to the back end.

use std::io;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};

use super::destination::{Destination, Outgoing};
use super::verdict::{LARGEST_ANSWER, Verdict};
use crate::transport::http::{AsyncClient, Error, Version, tls};

const ATTEMPT: Duration = Duration::from_secs(30);

pub struct Backend {
    http: AsyncClient,
    grpc: AsyncClient,
}

impl Backend {
    pub fn new(destination: &Destination) -> io::Result<Backend> {
        let tls = tls::config(&destination.origin)?;
        Ok(Backend {
            http: AsyncClient::new(tls.clone(), Version::Http1, None),
            grpc: AsyncClient::new(tls, Version::Http2, None),
        })
    }

    pub async fn send(&self, outgoing: &Outgoing) -> Verdict {
        let attempt = tokio::time::timeout(ATTEMPT, self.attempt(outgoing)).await;
        match attempt.unwrap_or(Err(Error::TimedOut(ATTEMPT))) {
            Ok(verdict) => verdict,
            Err(Error::Invalid(error)) => Verdict::Refused(error.to_string()),
            Err(error) => Verdict::retry(error.to_string()),
        }
    }

    async fn attempt(&self, outgoing: &Outgoing) -> Result<Verdict, Error> {
        let client = if outgoing.grpc { &self.grpc } else { &self.http };
        let (head, body) = client.send(outgoing.request()?).await?.into_parts();
        let body = Limited::new(body, LARGEST_ANSWER).collect().await.ok();
        Ok(if outgoing.grpc {
            Verdict::of_grpc(&head, body)
        } else {
            Verdict::of_http(&head, body)
        })
    }
}
