//! `/report`, `/window` and `/events`.

use super::{Health, Refusal, Shared};
use crate::http::stream_permit;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use freshgate::model::calendar::{Utc, parse_instant};
use freshgate::{Millis, Span};
use serde_json::json;
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

/// The most observations that one report brings into memory.
const LARGEST_REPORT: i64 = 2_000_000;
const KEEP_ALIVE: Duration = Duration::from_secs(10);

type Parameters = Query<HashMap<String, String>>;

pub fn json(value: &impl serde::Serialize) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], serde_json::to_string(value).unwrap_or_default() + "\n")
        .into_response()
}

fn bad_request(cause: String) -> Refusal {
    (StatusCode::BAD_REQUEST, cause + "\n")
}

fn instant(parameters: &Parameters, name: &str) -> Result<Option<Millis>, Refusal> {
    parameters
        .get(name)
        .map(|text| parse_instant(text, &Utc))
        .transpose()
        .map_err(|cause| bad_request(format!("{name}: {cause}")))
}

pub async fn report(State(shared): State<Arc<Shared>>, parameters: Parameters) -> Result<Response, Refusal> {
    let (from, to, known_at) =
        (instant(&parameters, "from")?, instant(&parameters, "to")?, instant(&parameters, "knownAt")?);
    let span = Span::new(from.unwrap_or(Span::ALL.from), to.unwrap_or(Span::ALL.to));
    if span.length() == 0 {
        return Err(bad_request("`from` must be before `to`".into()));
    }
    let report = shared.ask(move |state| {
        if from.or(to).or(known_at).is_some() {
            state.load_latest(
                span.clip(Span::new(span.from, known_at.map_or(span.to, |time| time + 1))),
                LARGEST_REPORT,
            )?;
        }
        state.engine.handle_timeout(state.now());
        Ok(known_at.map_or_else(
            || state.engine.report_on(span),
            |time| state.engine.known_at(time.min(state.now())).report_on(span),
        ))
    });
    Ok(json(&report.await?))
}

/// The window that holds `time`, as in the report.
pub async fn window(State(shared): State<Arc<Shared>>, parameters: Parameters) -> Result<Response, Refusal> {
    let time = instant(&parameters, "time")?.ok_or(bad_request("name a `time` in the window".into()))?;
    let window = shared.ask(move |state| {
        state.load(Span::new(time, time + 1))?;
        let (engine, span) = (&state.engine, state.engine.gate().span_at(time));
        let owing = engine.site().sources.iter().filter(|source| source.required_from <= span.from && span.from < source.until);
        let unopened = json!({ "start": span.from, "end": span.to, "state": "unknown", "missing": owing.map(|source| &source.name).collect::<Vec<_>>() });
        Ok(engine.gate().window_at(time).map_or(unopened, |window| json!(engine.window_report(&window))))
    });
    Ok(json(&window.await?))
}

/// Server-sent events, from the first or from after `Last-Event-ID` or `?after=`.
pub async fn events(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    let after =
        headers.get("last-event-id").and_then(|id| id.to_str().ok()).or(parameters.get("after").map(String::as_str));
    let after: u64 =
        after.map_or(Ok(0), str::parse).map_err(|_| bad_request("`after` must be an event's `seq`".into()))?;
    shared.epoch()?;
    let stream =
        futures_util::stream::unfold((shared, after, stream_permit()?), |(shared, after, permit)| async move {
            let mut health = shared.health.clone();
            let has_news =
                |health: &Health| !matches!(health, Health::Serving { last_event, .. } if *last_event <= after);
            let is_quiet = tokio::time::timeout(KEEP_ALIVE, health.wait_for(has_news)).await.is_err();
            shared.epoch().ok()?;
            let events = if is_quiet {
                vec![]
            } else {
                shared.read(move |store| store.events_after(after)).await.ok().filter(|events| !events.is_empty())?
            };
            let lines = events.iter().map(|(seq, event)| {
                let mut event = json!(event);
                event["seq"] = (*seq).into();
                format!("id: {seq}\ndata: {event}\n\n")
            });
            let text = if is_quiet { ": alive\n\n".into() } else { lines.collect::<String>() };
            Some((Ok::<_, Infallible>(text), (shared, events.last().map_or(after, |(seq, _)| *seq), permit)))
        });
    Ok(([(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")], Body::from_stream(stream))
        .into_response())
}
