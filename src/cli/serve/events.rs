//! `/events`: server-sent events, from the first or from after `Last-Event-ID` or `?after=`.

use super::queries::{Parameters, bad_request};
use super::{Health, Refusal, Shared};
use crate::http::stream_permit;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use freshgate::Event;
use futures_util::{StreamExt, stream};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub async fn events(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    parameters: Parameters,
) -> Result<impl IntoResponse, Refusal> {
    let in_header = headers.get("last-event-id").and_then(|id| id.to_str().ok());
    let after = in_header.or(parameters.get("after").map(String::as_str));
    let after: u64 = after
        .map_or(Ok(0), str::parse)
        .map_err(|_| bad_request("`after` must be an event's `seq`"))?;
    shared.epoch()?;
    let batches = stream::unfold(
        (shared, after, stream_permit()?),
        |(shared, after, permit)| async move {
            let events = next_events(&shared, after).await?;
            let last = events.last()?.0;
            Some((stream::iter(events), (shared, last, permit)))
        },
    );
    let events = batches
        .flatten()
        .map(|(seq, event)| Ok::<_, Infallible>(numbered(seq, &event)));
    Ok(Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE).text("alive")))
}

/// Waits for events that follow number `after`. `None` once the store is lost.
async fn next_events(shared: &Arc<Shared>, after: u64) -> Option<Vec<(u64, Event)>> {
    let has_news = |health: &Health| !matches!(health, Health::Serving { last_event, .. } if *last_event <= after);
    shared.health.clone().wait_for(has_news).await.ok()?;
    shared.epoch().ok()?;
    shared
        .read(move |store| store.events_after(after))
        .await
        .ok()
}

fn numbered(seq: u64, event: &Event) -> sse::Event {
    let mut json = serde_json::json!(event);
    json["seq"] = seq.into();
    sse::Event::default()
        .id(seq.to_string())
        .data(json.to_string())
}
