//! `/feed`: a page gets the latest history from the store, then every change, and older history when it asks.

use super::{Refusal, Shared};
use crate::http::{self, Socket};
use crate::store::{Horizon, Store};
use anyhow::Result;
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use freshgate::formats::Frames;
use freshgate::model::time::{DUSK, HOUR};
use freshgate::{Config, Signal, Sink, Span};
use serde::Deserialize;
use std::sync::Arc;

const OPENING: Horizon = Horizon { time: HOUR, least: 50_000, most: 400_000 };
const PER_REQUEST: Horizon = Horizon { time: DUSK, least: 200_000, most: 200_000 };

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Request {
    History(Span),
    /// The events that a page missed while it was away.
    Events {
        after: u64,
    },
}

pub async fn feed(State(shared): State<Arc<Shared>>, upgrade: WebSocketUpgrade) -> Result<Response, Refusal> {
    let epoch = shared.epoch()?;
    Ok(http::accept(upgrade, 1024, move |socket| attend(socket, shared, epoch)))
}

/// Returns the frames, and the last commit and event that they include.
fn opening(store: &mut Store, config: &Config, deaf_since: Option<i64>) -> Result<(Vec<String>, i64, u64)> {
    let (mut frames, stored) = (Frames::default(), store.extent()?);
    let last_event = store.meta("last_event")?.unwrap_or(0) as u64;
    frames.signal(Signal::Hello { durable: true, stored, first_arrival: store.meta("first_arrival")? });
    frames.signal(Signal::Config { config: config.for_display() });
    let recent = stored.map(|stored| store.latest(stored, OPENING)).transpose()?;
    frames.signal(Signal::Clock { time: crate::wall_clock(), rate: None });
    store.tell_memos(&mut frames)?;
    recent.map(|recent| store.tell(Span::new(recent.from, DUSK), &mut frames)).transpose()?;
    deaf_since.into_iter().for_each(|from| frames.signal(Signal::Disconnected { from, to: None }));
    frames.signal(Signal::CaughtUp {
        last_event: Some(last_event),
        rejected: store.meta("rejected")?.map(|count| count as u64),
    });
    Ok((frames.finish(), store.meta("commits")?.unwrap_or(0), last_event))
}

fn answer(store: &mut Store, request: &Request, events_known: u64) -> Result<Vec<String>> {
    let mut frames = Frames::default();
    match *request {
        Request::History(span) if span.length() > 0 => {
            let span = store.latest(span.clip(Span::ALL), PER_REQUEST)?;
            store.tell(span, &mut frames)?;
        }
        Request::History(_) => {}
        Request::Events { after } => {
            let missed = store
                .events_after(after.max(events_known.saturating_sub(1000)))?
                .into_iter()
                .filter(|(seq, _)| *seq <= events_known);
            missed.for_each(|(seq, event)| frames.signal(Signal::Event { seq, event: event.into() }));
        }
    }
    Ok(frames.finish())
}

async fn send_all(socket: &mut Socket, frames: Vec<String>) -> Option<()> {
    for frame in frames {
        socket.send(frame.into()).await?;
    }
    Some(())
}

async fn attend(mut socket: Socket, shared: Arc<Shared>, epoch: u64) -> Option<()> {
    // Subscribed first, so that no commit falls between the opening and the stream.
    let (mut changes, config) = (shared.frames.subscribe(), shared.config.clone());
    let deaf_since = shared.ask(|state| Ok(state.broker_lost_at())).await.ok()?;
    let (frames, commit_known, events_known) =
        shared.read(move |store| opening(store, &config, deaf_since)).await.ok()?;
    send_all(&mut socket, frames).await?;
    loop {
        tokio::select! {
            frame = changes.recv() => match frame {
                Ok(frame) if frame.commit.is_some_and(|commit| commit <= commit_known) => {}
                Ok(frame) => socket.send(frame.text).await?,
                Err(_) => socket.close("this page fell too far behind").await?,
            },
            request = socket.receive() => {
                let request = serde_json::from_slice(&request?).ok()?;
                send_all(&mut socket, shared.read(move |store| answer(store, &request, events_known)).await.ok()?).await?;
            }
            () = shared.epoch_ended(epoch) => socket.close("the server lost its store").await?,
        }
    }
}
