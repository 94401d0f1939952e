//! `/metrics`, in Prometheus' text format. It has no sensor values, since a sample there cannot carry its state.

use super::Shared;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use freshgate::series::Channel;
use freshgate::{Engine, Span, WindowState};
use std::fmt::Write;
use std::sync::Arc;

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// A name that ends in `_total` is a counter. Each sample has the value of the family's one label, if it has one.
    fn family<'a>(&mut self, name: &str, help: &str, label: &str, samples: impl IntoIterator<Item = (&'a str, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP freshgate_{name} {help}\n# TYPE freshgate_{name} {kind}");
        for (labelled, value) in samples {
            let labelled = labelled.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            let labels = if label.is_empty() { String::new() } else { format!("{{{label}=\"{labelled}\"}}") };
            let _ = writeln!(self.0, "freshgate_{name}{labels} {value}");
        }
    }
}

fn describe(engine: &Engine) -> Exposition {
    let (site, now, mut out) = (engine.site(), engine.now(), Exposition::default());
    let mut per_channel = |name, help, value: &dyn Fn(&Channel) -> Option<f64>| {
        out.family(
            name,
            help,
            "channel",
            site.channels.iter().filter_map(|channel| Some((&channel.id[..], value(channel)?))),
        );
    };
    per_channel("observations_total", "Distinct times stored.", &|channel| Some(channel.counts.stored as f64));
    per_channel("late_total", "Observations later than the allowance.", &|channel| Some(channel.counts.late as f64));
    per_channel("duplicates_total", "Observations that came again.", &|channel| Some(channel.counts.duplicates as f64));
    per_channel("conflicts_total", "Observations that disagreed with another.", &|channel| {
        Some(channel.conflicts() as f64)
    });
    per_channel("future_total", "Observations set aside as stamped in the future.", &|channel| {
        Some(channel.counts.future as f64)
    });
    per_channel("allowance_seconds", "How long the gate waits for the channel.", &|channel| {
        Some(channel.allowance() as f64 / 1e3)
    });
    let is_live = |channel: &Channel| matches!(site.reading(channel, now).state(), freshgate::State::Live { .. });
    per_channel("channel_live", "1 while the channel's Reading is live.", &|channel| {
        Some(u8::from(is_live(channel)).into())
    });

    let heard =
        site.sources.iter().filter_map(|source| Some((&source.name[..], (now - source.heard_at()?) as f64 / 1e3)));
    out.family("source_silence_seconds", "Time since the source's last sign of life.", "source", heard);
    let recent = Span::new(now - 60 * site.config.window(), now);
    let reports = engine.source_reports(recent);
    out.family(
        "source_missing_windows",
        "Of the last 60 windows, those that went overdue without it.",
        "source",
        reports.iter().map(|one| (&one.id[..], one.missing as f64)),
    );
    out.family(
        "source_pushed_out_windows",
        "Of the last 60 windows, those it delayed by more than the debounce.",
        "source",
        reports.iter().map(|one| (&one.id[..], one.pushed_out as f64)),
    );
    use WindowState::{Open, Overdue, Ready, Settling, Unknown, Waiting};
    let in_state = |state| {
        engine
            .gate()
            .windows(recent)
            .filter(|window| window.state(site) == state)
            .map(|run| run.part(engine.gate().align(recent)).len(&site.config))
            .sum::<u64>()
    };
    let states =
        [Open, Waiting, Settling, Ready, Overdue, Unknown].map(|state| (state.to_string(), in_state(state) as f64));
    out.family(
        "windows",
        "The last 60 windows and the current one, by state.",
        "state",
        states.iter().map(|(state, count)| (&state[..], *count)),
    );
    let last_ready = engine.gate().windows(Span::ALL).rfind(|window| window.progress.ready_at.is_some());
    out.family(
        "last_ready_window_end_seconds",
        "The end of the latest ready window.",
        "",
        last_ready.map(|window| ("", window.span.to as f64 / 1e3)),
    );
    out.family("rejected_total", "Messages that could not be read.", "", [("", engine.rejected() as f64)]);
    out
}

pub async fn metrics(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let described = shared.ask(|state| Ok(describe(&state.engine))).await;
    let is_up = described.is_ok();
    let mut out = described.unwrap_or_default();
    out.family("up", "1 while this server is the gate and its store works.", "", [("", u8::from(is_up).into())]);
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], out.0)
}
