//! Influx's write API, so that Telegraf and Influx's clients need only a new address.
//!
//! The database, bucket and organisation are ignored. As in Influx, a later write for one time
//! replaces an earlier one, and a 400 says that the rest of the body was stored.

use super::ingest::Upload;
use super::{Refusal, Shared};
use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use freshgate::engine::Receipt;
use freshgate::formats::Precision;
use freshgate::model::count_of;
use serde_json::json;
use std::sync::Arc;

#[derive(serde::Deserialize)]
struct Parameters {
    #[serde(default)]
    precision: String,
}

pub fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/write", post(write))
        .route("/api/v2/write", post(write))
        .route("/ping", get(ping))
}

async fn ping(State(shared): State<Arc<Shared>>) -> Response {
    answer(shared.epoch().map(drop))
}

async fn write(
    State(shared): State<Arc<Shared>>,
    Query(parameters): Query<Parameters>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    answer(store(&shared, &parameters, &headers, body).await)
}

async fn store(
    shared: &Shared,
    parameters: &Parameters,
    headers: &HeaderMap,
    body: Body,
) -> Result<(), Refusal> {
    let precision = Precision::parse(&parameters.precision)
        .map_err(|cause| (StatusCode::BAD_REQUEST, cause.to_string()))?;
    let upload = Upload::receive(headers, body).await?;
    let receipt = shared
        .ask(move |state| state.ingest_influx_write(upload.bytes(), precision))
        .await?;
    shortfall(receipt).map_or(Ok(()), |cause| Err((StatusCode::BAD_REQUEST, cause)))
}

/// The answer has no receipt, so whatever was not stored must make it an error.
fn shortfall(receipt: Receipt) -> Option<String> {
    let mut causes = receipt.errors;
    if receipt.set_aside > 0 {
        let values = count_of(receipt.set_aside, "value");
        causes.push(format!("{values} stamped in the future or before 1980; check `precision` and the sender's clock"));
    }
    let dropped = receipt.rejected + receipt.set_aside;
    // Telegraf sends a batch again for ever unless it finds these first words.
    (dropped > 0).then(|| format!("partial write: {} dropped={dropped}", causes.join("; ")))
}

/// Clients of version 1 read `error`, and those of version 2 `code` and `message`.
fn answer(outcome: Result<(), Refusal>) -> Response {
    let Err((status, cause)) = outcome else {
        return StatusCode::NO_CONTENT.into_response();
    };
    let code = match status {
        StatusCode::PAYLOAD_TOO_LARGE => "request too large",
        StatusCode::UNSUPPORTED_MEDIA_TYPE => "unsupported media type",
        StatusCode::SERVICE_UNAVAILABLE => "unavailable",
        _ => "invalid",
    };
    let body = json!({ "code": code, "message": cause.trim(), "error": cause.trim() });
    (status, super::queries::json(&body)).into_response()
}
