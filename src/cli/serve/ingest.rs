//! `/ingest`, by POST and by WebSocket. A receipt is sent only for what is durably stored.

use super::{Refusal, Shared, unavailable};
use crate::http::{self, Socket};
use axum::body::Body;
use axum::extract::{State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use freshgate::engine::Receipt;
use freshgate::formats::LARGEST_MESSAGE;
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

/// The bytes count as in flight until the writer has taken them in.
fn ingest(
    state: &mut super::State,
    body: &[u8],
    _in_flight: SemaphorePermit<'_>,
) -> anyhow::Result<Receipt> {
    state.ingest(body)
}

pub async fn post(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let too_large = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!(
                "a body is limited to {} MiB; send it in parts\n",
                LARGEST_MESSAGE >> 20
            ),
        )
    };
    if headers
        .get(header::CONTENT_ENCODING)
        .is_some_and(|encoding| encoding != "identity")
    {
        return Err((
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send the body uncompressed\n".into(),
        ));
    }
    let length = headers
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok())
        .unwrap_or(LARGEST_MESSAGE);
    if length > LARGEST_MESSAGE {
        return Err(too_large());
    }
    let permit = IN_FLIGHT
        .try_acquire_many(length.max(LEAST_WEIGHT) as u32)
        .map_err(|_| unavailable("too much is being sent at once; try again"))?;
    let upload =
        tokio::time::timeout(SLOWEST_UPLOAD, axum::body::to_bytes(body, LARGEST_MESSAGE)).await;
    let body = upload
        .map_err(|_| {
            (
                StatusCode::REQUEST_TIMEOUT,
                "the body took over 30 s\n".into(),
            )
        })?
        .map_err(|_| too_large())?;
    let receipt = shared
        .ask(move |state| ingest(state, &body, permit))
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
                let frame = frame?;
                let permit = IN_FLIGHT.acquire_many(frame.len() as u32).await.ok()?;
                unanswered.push_back(shared.ask(move |state| ingest(state, &frame, permit)));
            }
            Some(answer) = unanswered.next() => match answer {
                Ok(receipt) => socket.send(serde_json::to_string(&receipt).ok()?.into()).await?,
                Err((_, cause)) => socket.close(&cause).await?,
            },
            _ = pings.tick() => socket.ping().await?,
        }
    }
}
