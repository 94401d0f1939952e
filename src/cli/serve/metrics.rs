//! `/metrics`, in Prometheus' text format. It has no sensor values, since a sample there cannot
//! carry its state.

use super::Shared;
use crate::store::Store;
use anyhow::Result;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use freshgate::query::{ChannelDetail, SourceReport};
use freshgate::{Duration, Query, Replica, Span, Timestamp, WindowState};
use std::fmt::Write;
use std::sync::Arc;

const RECENT_WINDOWS: i64 = 60;

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// A name that ends in `_total` is a counter. Each sample has the value of the family's one
    /// label, if it has one.
    fn family<L: AsRef<str>>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        samples: impl IntoIterator<Item = (L, f64)>,
    ) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        // Writing to a string cannot fail.
        let _ = writeln!(
            self.0,
            "# HELP freshgate_{name} {help}\n# TYPE freshgate_{name} {kind}"
        );
        for (labelled, value) in samples {
            let labelled = labelled
                .as_ref()
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n");
            let labels = if label.is_empty() {
                String::new()
            } else {
                format!("{{{label}=\"{labelled}\"}}")
            };
            let _ = writeln!(self.0, "freshgate_{name}{labels} {value}");
        }
    }

    fn channels(&mut self, query: Query<'_>) {
        let channels: Vec<_> = query
            .channels()
            .map(|id| (query.info(id), query.detail(id)))
            .collect();
        let mut family = |name, help, value: fn(&ChannelDetail) -> f64| {
            self.family(
                name,
                help,
                "channel",
                channels
                    .iter()
                    .map(|(info, detail)| (&info.id, value(detail))),
            );
        };
        family("observations_total", "Distinct times stored.", |detail| {
            detail.counts.stored as f64
        });
        family(
            "late_total",
            "Observations later than the allowance.",
            |detail| detail.counts.late as f64,
        );
        family(
            "duplicates_total",
            "Observations that came again.",
            |detail| detail.counts.duplicates as f64,
        );
        family(
            "conflicts_total",
            "Observations that disagreed with another.",
            |detail| detail.counts.conflicts as f64,
        );
        family(
            "future_total",
            "Observations set aside for their time.",
            |detail| detail.counts.future as f64,
        );
        family(
            "allowance_seconds",
            "How long the gate waits for the channel.",
            |detail| seconds(detail.allowance),
        );
        let is_live = |id| matches!(query.reading(id).state(), freshgate::State::Live { .. });
        let live = query
            .channels()
            .map(|id| (query.info(id).id.clone(), f64::from(is_live(id))));
        self.family(
            "channel_live",
            "1 while the channel's Reading is live.",
            "channel",
            live,
        );
    }

    fn silences(&mut self, query: Query<'_>) {
        let silence = |source| {
            Some((
                query.source_name(source),
                seconds(query.now() - query.heard_at(source)?),
            ))
        };
        self.family(
            "source_silence_seconds",
            "Time since the source's last sign of life.",
            "source",
            query.sources().filter_map(silence),
        );
    }

    fn blame(&mut self, query: Query<'_>, recent: Span) {
        let reports = query.source_reports(recent);
        let mut family = |name, help, count: fn(&SourceReport) -> u64| {
            self.family(
                name,
                help,
                "source",
                reports
                    .iter()
                    .map(|report| (&report.id, count(report) as f64)),
            );
        };
        family(
            "source_missing_windows",
            "Of the last 60 windows, those that went overdue without it.",
            |report| report.missing,
        );
        let help = "Of the last 60 windows, those it delayed by more than the debounce.";
        family("source_pushed_out_windows", help, |report| {
            report.pushed_out
        });
    }

    fn windows(&mut self, query: Query<'_>, recent: Span) {
        use WindowState::{Open, Overdue, Ready, Settling, Unknown, Waiting};
        let counts = query.count_by_state(recent);
        let states = [Open, Waiting, Settling, Ready, Overdue, Unknown];
        let states = states.map(|state| {
            (
                state.to_string(),
                counts.get(&state).copied().unwrap_or(0) as f64,
            )
        });
        self.family(
            "windows",
            "The last 60 windows and the current one, by state.",
            "state",
            states,
        );
    }
}

fn seconds(duration: Duration) -> f64 {
    duration.share_of(Duration::SECOND)
}

fn describe(state: &mut super::State) -> Result<Exposition> {
    state.commit()?;
    let query = state.judge.query();
    let recent = Span::new(
        query.now() - query.tiling().width() * RECENT_WINDOWS,
        query.now(),
    );
    let has_left_memory = !query.not_loaded(recent).is_empty();
    let recalled = has_left_memory
        .then(|| recall_verdicts(&mut state.store, query.tiling().align(recent), query.now()))
        .transpose()?;
    let verdicts = recalled.as_ref().map_or(query, Replica::query);

    let mut out = Exposition::default();
    out.channels(query);
    out.silences(query);
    out.blame(verdicts, recent);
    out.windows(verdicts, recent);
    let last_end = state
        .store
        .last_released()?
        .map(|window| ("", seconds(window.to - Timestamp::EPOCH)));
    out.family(
        "last_ready_window_end_seconds",
        "The end of the latest ready window.",
        "",
        last_end,
    );
    out.family(
        "rejected_total",
        "Messages that could not be read.",
        "",
        [("", query.rejected() as f64)],
    );
    Ok(out)
}

/// A replica that has the verdicts of `span`, but none of its observations.
fn recall_verdicts(store: &mut Store, span: Span, now: Timestamp) -> Result<Replica> {
    let span = store.whole_runs(span)?;
    let mut replica = store.replica(now)?;
    replica.add_history(store.verdicts(span)?);
    replica.mark_loaded(span);
    Ok(replica)
}

pub async fn metrics(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let described = shared.ask(describe).await;
    let is_up = described.is_ok();
    let mut out = described.unwrap_or_default();
    out.family(
        "up",
        "1 while this server is the gate and its store works.",
        "",
        [("", f64::from(is_up))],
    );
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], out.0)
}
