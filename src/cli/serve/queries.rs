//! `/report` and `/window`.
//!
//! They are answered by the judge where it has the history at hand, and else by a replica that is
//! read from the store for the purpose. Either way, asking changes nothing.

use super::{Refusal, Shared, unavailable};
use crate::store::{Horizon, Store};
use anyhow::Result;
use axum::extract::{self, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use freshgate::engine::InboxState;
use freshgate::model::calendar::{Utc, parse_instant};
use freshgate::series::CONTEXT_POINTS;
use freshgate::{Query, Replica, Span, Timestamp};
use std::collections::HashMap;
use std::sync::Arc;

/// The most that one report brings into memory.
const LARGEST_REPORT: Horizon = Horizon::of_observations(2_000_000);

pub type Parameters = extract::Query<HashMap<String, String>>;

pub fn json(value: &impl serde::Serialize) -> Response {
    let body = serde_json::to_string(value).expect("answers have only string keys") + "\n";
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub fn bad_request(cause: &str) -> Refusal {
    (StatusCode::BAD_REQUEST, format!("{cause}\n"))
}

fn instant(parameters: &Parameters, name: &str) -> Result<Option<Timestamp>, Refusal> {
    let parsed = parameters.get(name).map(|text| parse_instant(text, &Utc));
    parsed
        .transpose()
        .map_err(|cause| bad_request(&format!("{name}: {cause}")))
}

pub async fn report(
    State(shared): State<Arc<Shared>>,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    let from = instant(&parameters, "from")?;
    let to = instant(&parameters, "to")?;
    let known_at = instant(&parameters, "knownAt")?;
    let span = Span::new(from.unwrap_or(Timestamp::MIN), to.unwrap_or(Timestamp::MAX));
    if span.is_empty() {
        return Err(bad_request("`from` must be before `to`"));
    }
    let needs = match from.or(to).or(known_at) {
        Some(_) => span.clip(Span::before(
            known_at.map_or(Timestamp::MAX, Timestamp::next),
        )),
        None => Span::default(),
    };
    Ok(json(
        &answer(&shared, needs, known_at, move |query| query.report(span)).await?,
    ))
}

/// The window that holds `time`, as in the report.
pub async fn window(
    State(shared): State<Arc<Shared>>,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    let time =
        instant(&parameters, "time")?.ok_or_else(|| bad_request("name a `time` in the window"))?;
    let read = move |query: Query<'_>| {
        query
            .is_loaded(time)
            .then(|| query.window_report(query.tiling().window_at(time)))
    };
    let window = answer(&shared, Span::moment(time), None, read).await?;
    let gone = || {
        (
            StatusCode::GONE,
            "this window is older than `retention`, and has been deleted\n".into(),
        )
    };
    Ok(json(&window.ok_or_else(gone)?))
}

/// What a replica cannot read from the store.
struct Present {
    now: Timestamp,
    inbox: InboxState,
}

/// Runs `read` with the history in `needs` loaded, as known at a time or else now.
async fn answer<T: Send + 'static>(
    shared: &Arc<Shared>,
    needs: Span,
    known_at: Option<Timestamp>,
    read: impl Fn(Query<'_>) -> T + Copy + Send + 'static,
) -> Result<T, Refusal> {
    let from_memory = shared.ask(move |state| {
        state.commit()?;
        let judge = &state.judge;
        // Readings rest on the history around their own moment.
        let moment = Span::moment(known_at.map_or(judge.now(), |time| time.min(judge.now())));
        let needs = [needs, moment].map(|span| span.clip(Span::since(state.deleted_to)));
        if needs
            .iter()
            .any(|span| judge.unloaded_within(*span).next().is_some())
        {
            return Ok(Err((
                needs,
                Present {
                    now: judge.now(),
                    inbox: judge.inbox().clone(),
                },
            )));
        }
        Ok(Ok(match known_at {
            Some(time) => read(judge.known_at(time.min(judge.now())).query()),
            None => read(judge.query()),
        }))
    });
    let (needs, present) = match from_memory.await? {
        Ok(answer) => return Ok(answer),
        Err(lacking) => lacking,
    };
    let from_store = shared.read(move |store| {
        let replica = replica_of(store, needs, present)?;
        Ok(match known_at {
            Some(time) => read(replica.known_at(time.min(replica.now())).query()),
            None => read(replica.query()),
        })
    });
    from_store.await.map_err(unavailable)
}

fn replica_of(store: &mut Store, needs: [Span; 2], present: Present) -> Result<Replica> {
    let mut replica = store.replica(present.now)?;
    replica.adopt_inbox(present.inbox);
    for span in needs.into_iter().filter(|span| !span.is_empty()) {
        let loaded = store.latest(replica.query().tiling().align(span), LARGEST_REPORT)?;
        replica.add_history(store.history(loaded, CONTEXT_POINTS)?);
        replica.mark_loaded(loaded);
    }
    Ok(replica)
}
