//! WebSockets with bounded buffers, and the limit on open streams.

use axum::body::Bytes;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, close_code};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use freshgate::sync;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};

const MOST_STREAMS: usize = 256;
/// A page only ever asks for history.
const LARGEST_REQUEST: usize = 1024;
/// A peer that takes longer than this to accept a frame is cut off.
const SLOWEST_SEND: Duration = Duration::from_secs(10);

static STREAMS: Semaphore = Semaphore::const_new(MOST_STREAMS);

/// A place among the open sockets and event streams.
pub fn stream_permit() -> Result<SemaphorePermit<'static>, (StatusCode, String)> {
    STREAMS.try_acquire().map_err(|_| {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the limit of {MOST_STREAMS} open connections is reached\n"),
        )
    })
}

pub fn accept<F>(
    upgrade: WebSocketUpgrade,
    largest_message: usize,
    run: impl FnOnce(Socket) -> F + Send + 'static,
) -> Response
where
    F: Future<Output = Option<()>> + Send,
{
    let upgrade = upgrade
        .max_message_size(largest_message)
        .max_frame_size(largest_message)
        .read_buffer_size(16 << 10);
    let serve = |permit| {
        upgrade.on_upgrade(async move |socket| {
            run(Socket(socket)).await;
            drop(permit);
        })
    };
    stream_permit().map(serve).into_response()
}

/// Accepts a socket that speaks [`sync::PROTOCOL`]. Any other is told to come back with that.
pub fn accept_page<F>(
    upgrade: WebSocketUpgrade,
    run: impl FnOnce(Socket) -> F + Send + 'static,
) -> Response
where
    F: Future<Output = Option<()>> + Send,
{
    accept(
        upgrade.protocols([sync::PROTOCOL]),
        LARGEST_REQUEST,
        async move |mut socket| {
            if socket.0.protocol().is_none() {
                let reason = format!(
                    "this feed speaks {}, so the page needs the bundle that came with the server",
                    sync::PROTOCOL
                );
                return socket.close_with(sync::ASK_FOR_PROTOCOL, &reason).await;
            }
            run(socket).await
        },
    )
}

/// Each method returns `None` once the peer is gone.
pub struct Socket(WebSocket);

impl Socket {
    async fn deliver(&mut self, message: Message) -> Option<()> {
        tokio::time::timeout(SLOWEST_SEND, self.0.send(message))
            .await
            .ok()?
            .ok()
    }

    pub async fn send(&mut self, text: Utf8Bytes) -> Option<()> {
        self.deliver(Message::Text(text)).await
    }

    pub async fn send_binary(&mut self, bytes: Bytes) -> Option<()> {
        self.deliver(Message::Binary(bytes)).await
    }

    pub async fn ping(&mut self) -> Option<()> {
        self.deliver(Message::Ping(Bytes::new())).await
    }

    /// Closes with "try again later". Always returns `None`.
    pub async fn close(&mut self, reason: &str) -> Option<()> {
        self.close_with(close_code::AGAIN, reason).await
    }

    async fn close_with(&mut self, code: u16, reason: &str) -> Option<()> {
        let reason = reason[..reason.floor_char_boundary(120)].into();
        self.deliver(Message::Close(Some(CloseFrame { code, reason })))
            .await?;
        // A socket that is dropped at once may be reset before the peer has read why.
        let _ = tokio::time::timeout(Duration::from_secs(1), self.receive()).await;
        None
    }

    /// The next text or binary frame.
    pub async fn receive(&mut self) -> Option<Bytes> {
        loop {
            match self.0.recv().await?.ok()? {
                Message::Ping(_) | Message::Pong(_) => {}
                Message::Close(_) => return None,
                message => return Some(message.into_data()),
            }
        }
    }
}
