//! `/feed`: a page gets the latest history from the store, then every change, and older history
//! when it asks.

use super::{Refusal, Shared};
use crate::http::{self, Socket};
use crate::store::{Horizon, MOST_EVENTS, Store};
use anyhow::Result;
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use freshgate::engine::{InboxState, Patch};
use freshgate::sync::{self, Opening, Request, SyncMessage, WindowEvent};
use freshgate::{Duration, Span, Timestamp};
use std::sync::Arc;

const OPENING: Horizon = Horizon {
    time: Duration::HOUR,
    least: 50_000,
    most: 400_000,
};
const PER_REQUEST: Horizon = Horizon::of_observations(200_000);
/// A page infers no rhythm, so it needs only enough to know the Reading at a span's edge.
const CONTEXT: usize = 4;

type Frames = Vec<Vec<u8>>;

pub async fn feed(
    State(shared): State<Arc<Shared>>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let epoch = shared.epoch()?;
    Ok(http::accept_page(upgrade, move |socket| {
        attend(socket, shared, epoch)
    }))
}

async fn attend(mut socket: Socket, shared: Arc<Shared>, epoch: u64) -> Option<()> {
    let Request::Open { last_event } = sync::decode(&socket.receive().await?).ok()? else {
        return None;
    };
    // Subscribed first, so that no commit falls between the opening and the stream.
    let mut changes = shared.frames.subscribe();
    let (now, inbox) = shared
        .ask(|state| Ok((state.now(), state.judge.inbox().clone())))
        .await
        .ok()?;
    let (frames, last_commit) = shared
        .read(move |store| opening(store, now, inbox, last_event))
        .await
        .ok()?;
    send_all(&mut socket, frames).await?;
    loop {
        tokio::select! {
            frame = changes.recv() => match frame {
                Ok(frame) if frame.commit.is_some_and(|commit| commit <= last_commit) => {}
                Ok(frame) => socket.send_binary(frame.bytes).await?,
                Err(_) => socket.close("this page fell too far behind").await?,
            },
            request = socket.receive() => {
                let Request::History(span) = sync::decode(&request?).ok()? else { return None };
                let frames = shared.read(move |store| history(store, span, PER_REQUEST)).await.ok()?;
                send_all(&mut socket, frames).await?;
            }
            () = shared.epoch_ended(epoch) => socket.close("the server was interrupted").await?,
        }
    }
}

async fn send_all(socket: &mut Socket, frames: Frames) -> Option<()> {
    for frame in frames {
        socket.send_binary(frame.into()).await?;
    }
    Some(())
}

/// Returns the frames, and the last commit that they include.
fn opening(
    store: &mut Store,
    now: Timestamp,
    inbox: InboxState,
    last_event: Option<u64>,
) -> Result<(Frames, u64)> {
    let checkpoint = store.checkpoint()?;
    let position = store.position()?;
    let opening = Opening {
        configs: checkpoint.configs.to_text(),
        stored: checkpoint.stored,
        first_window: store.extent()?.map(|extent| extent.from),
        now,
        catalogue: Patch {
            series: checkpoint.catalogue,
            amendments: vec![],
        },
    };
    let mut frames = vec![sync::encode(&[SyncMessage::Follow(Box::new(opening))][..])];
    if let Some(stored) = store.extent()? {
        frames.extend(history(store, Span::since(stored.from), OPENING)?);
    }

    let mut ending = vec![SyncMessage::Inbox(inbox)];
    if let Some(last_event) = last_event {
        let missed =
            store.events_after(last_event.max(position.last_event.saturating_sub(MOST_EVENTS)))?;
        ending.extend(
            missed
                .into_iter()
                .filter_map(|(seq, event)| WindowEvent::new(seq, event))
                .map(SyncMessage::Event),
        );
    }
    ending.push(SyncMessage::CaughtUp {
        last_event: Some(position.last_event),
    });
    frames.push(sync::encode(&ending));
    Ok((frames, position.commits))
}

/// The latest part of `span`. What retention has deleted stays not loaded.
fn history(store: &mut Store, span: Span, horizon: Horizon) -> Result<Frames> {
    let kept = span.clip(Span::since(store.deleted_to()?.unwrap_or(Timestamp::MIN)));
    let mut messages = vec![];
    let mut loaded = Span::default();
    if !kept.is_empty() {
        loaded = store.latest(kept, horizon)?;
        let pieces = sync::in_pieces(store.history(loaded, CONTEXT)?);
        messages.extend(pieces.into_iter().map(Box::new).map(SyncMessage::History));
    }
    messages.push(SyncMessage::Loaded(loaded));
    Ok(messages.chunks(1).map(sync::encode).collect())
}
