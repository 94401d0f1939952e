//! `/ingest`, by POST and by WebSocket. A receipt is sent only for what is durably stored.

use super::{Refusal, Shared, unavailable};
use crate::http::{self, Socket};
use axum::body::{Body, Bytes};
use axum::extract::{State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use freshgate::formats::{InflateError, LARGEST_MESSAGE, inflate};
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};

const SLOWEST_UPLOAD: Duration = Duration::from_secs(30);
/// Telegraf hangs up after 30 s without one.
const PING_EVERY: Duration = Duration::from_secs(5);
const MOST_UNANSWERED: usize = 1024;
/// Every request counts as at least this large, which limits their number to 1,024.
const LEAST_WEIGHT: usize = 256 << 10;

/// Bytes that are being uploaded or waiting for the writer.
static IN_FLIGHT: Semaphore = Semaphore::const_new(256 << 20);

/// A body or a frame. It counts as in flight until it is dropped.
pub struct Upload {
    bytes: Bytes,
    _in_flight: SemaphorePermit<'static>,
}

impl Upload {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Takes a request's body, and unpacks it if it is gzipped.
    pub async fn receive(headers: &HeaderMap, body: Body) -> Result<Self, Refusal> {
        let is_gzipped = match headers.get(header::CONTENT_ENCODING) {
            Some(encoding) if encoding == "gzip" => true,
            Some(encoding) if encoding != "identity" => {
                return Err((
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    "send the body gzipped or uncompressed\n".into(),
                ));
            }
            _ => false,
        };
        let length = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        if length > Some(LARGEST_MESSAGE) {
            return Err(too_large());
        }
        // Until it is all here and unpacked, it may turn out to be as large as any.
        let weight = length
            .filter(|_| !is_gzipped)
            .unwrap_or(LARGEST_MESSAGE)
            .max(LEAST_WEIGHT);
        let mut in_flight = IN_FLIGHT
            .try_acquire_many(weight as u32)
            .map_err(|_| unavailable("too much is being sent at once; try again"))?;
        let upload =
            tokio::time::timeout(SLOWEST_UPLOAD, axum::body::to_bytes(body, LARGEST_MESSAGE)).await;
        let upload = upload.map_err(|_| {
            (
                StatusCode::REQUEST_TIMEOUT,
                "the body took over 30 s\n".into(),
            )
        })?;
        let mut bytes = upload.map_err(|_| too_large())?;
        if is_gzipped {
            bytes = tokio::task::spawn_blocking(move || gunzip(&bytes))
                .await
                .map_err(unavailable)??;
        }
        drop(in_flight.split(weight.saturating_sub(bytes.len().max(LEAST_WEIGHT))));
        Ok(Self {
            bytes,
            _in_flight: in_flight,
        })
    }
}

fn too_large() -> Refusal {
    let cause = format!(
        "a body is limited to {} MiB, also once unpacked; send it in parts\n",
        LARGEST_MESSAGE >> 20
    );
    (StatusCode::PAYLOAD_TOO_LARGE, cause)
}

fn gunzip(packed: &[u8]) -> Result<Bytes, Refusal> {
    match inflate(packed) {
        Ok(bytes) => Ok(bytes.into()),
        Err(InflateError::TooLarge) => Err(too_large()),
        Err(InflateError::Damaged) => Err((
            StatusCode::BAD_REQUEST,
            "the body is not whole gzip\n".into(),
        )),
    }
}

pub async fn post(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let upload = Upload::receive(&headers, body).await?;
    let receipt = shared
        .ask(move |state| state.ingest(upload.bytes()))
        .await?;
    let status = if receipt.accepted == 0 && receipt.rejected > 0 {
        StatusCode::BAD_REQUEST
    } else {
        StatusCode::OK
    };
    Ok((status, super::queries::json(&receipt)).into_response())
}

pub async fn socket(
    State(shared): State<Arc<Shared>>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    shared.epoch()?;
    Ok(http::accept(upgrade, LARGEST_MESSAGE, move |socket| {
        take_frames(socket, shared)
    }))
}

/// Answers each frame with a receipt, in order.
async fn take_frames(mut socket: Socket, shared: Arc<Shared>) -> Option<()> {
    let (mut unanswered, mut pings) = (FuturesOrdered::new(), tokio::time::interval(PING_EVERY));
    loop {
        tokio::select! {
            frame = socket.receive(), if unanswered.len() < MOST_UNANSWERED => {
                let bytes = frame?;
                let _in_flight = IN_FLIGHT.acquire_many(bytes.len() as u32).await.ok()?;
                let upload = Upload { bytes, _in_flight };
                unanswered.push_back(shared.ask(move |state| state.ingest(upload.bytes())));
            }
            Some(answer) = unanswered.next() => match answer {
                Ok(receipt) => socket.send(serde_json::to_string(&receipt).ok()?.into()).await?,
                Err((_, cause)) => socket.close(&cause).await?,
            },
            _ = pings.tick() => socket.ping().await?,
        }
    }
}
