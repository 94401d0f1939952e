//! Rankings and lists, as rows of text.

use super::words::with_unit;
use super::{Lens, number, percent};
use crate::model::order;
use crate::model::time::{DUSK, say_duration};
use crate::model::{Millis, Span, count_of, grouped};
use crate::series::{Cadence, Channel, Oddity};
use std::cmp::Reverse;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub cells: Vec<String>,
    /// The span, and the channel if any, that choosing the row should show.
    pub target: Option<(Span, Option<usize>)>,
}

impl Row {
    pub fn new(cells: impl IntoIterator<Item = String>) -> Self {
        Self { cells: cells.into_iter().collect(), target: None }
    }

    fn leading_to(self, span: Span, channel: Option<usize>) -> Self {
        Self { target: Some((span, channel)), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub head: &'static [&'static str],
    pub rows: Vec<Row>,
    /// How many rows there would be with no limit.
    pub total: usize,
}

impl Table {
    pub fn new(head: &'static [&'static str], rows: impl IntoIterator<Item = Row>, total: usize) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self { head, total: total.max(rows.len()), rows }
    }
}

fn duration_or_dash(duration: Option<Millis>) -> String {
    duration.map_or("–".into(), |duration| {
        format!("{}{}", if duration < 0 { "-" } else { "" }, say_duration(duration.abs()))
    })
}

impl Lens<'_> {
    /// The gaps of these channels in `span`, the longest or the latest first.
    pub fn gap_table(
        &self,
        channels: &[usize],
        span: Span,
        longest_first: bool,
        rows: std::ops::Range<usize>,
    ) -> Table {
        let site = self.site();
        let mut gaps = vec![];
        for &index in channels {
            let channel = &site.channels[index];
            gaps.extend(site.closed_gaps(channel, span).into_iter().map(|gap| (gap.from, Some(gap.to), index)));
            gaps.extend(
                site.open_gap(channel, self.now)
                    .filter(|gap| gap.from < span.to && span.from < self.now)
                    .map(|gap| (gap.from, None, index)),
            );
        }
        order::sort_by_key(&mut gaps, |(from, to, index)| {
            (Reverse(if longest_first { to.unwrap_or(self.now) - from } else { to.unwrap_or(DUSK) }), *index)
        });
        let shown = gaps.iter().take(rows.end).skip(rows.start).map(|&(from, to, index)| {
            let gap = site.explain(&site.channels[index], from, to, self.now);
            let (length, reason) = self.gap_words(&gap);
            let length = if to.is_some() { length } else { length + " so far" };
            Row::new([self.title(&site.channels[index]), self.when(from), length, reason])
                .leading_to(gap.span(self.now), Some(index))
        });
        Table::new(&["Channel", "From", "Lasted", "Reason"], shown, gaps.len())
    }

    /// The sources that delay readiness, worst first.
    pub fn ranking(&self, span: Span, most: usize) -> Table {
        let mut reports = self.engine.source_reports(span);
        order::sort_by_key(&mut reports, |report| {
            Reverse((report.missing + report.pushed_out, report.last, report.delay_p95_ms))
        });
        let rows = reports.iter().take(most).map(|report| {
            let counts = [report.missing, report.last, report.pushed_out].map(grouped);
            Row::new(
                [report.id.clone()]
                    .into_iter()
                    .chain(counts)
                    .chain([report.delay_p50_ms, report.delay_p95_ms].map(duration_or_dash)),
            )
        });
        Table::new(&["Source", "Overdue", "Came last", "Pushed out", "Median delay", "95% delay"], rows, reports.len())
    }

    /// Windows in `span`, the latest first: all, or only those that were not simply ready on time.
    pub fn windows_table(&self, span: Span, troubled_only: bool, rows: std::ops::Range<usize>) -> Table {
        let (site, debounce) = (self.site(), self.engine.config().debounce());
        let is_troubled = |window: &&crate::gate::Window| {
            window.progress.lapsed
                || window.progress.closed && !window.is_complete()
                || window.progress.revision > 0
                || window.blame(site).is_some_and(|(_, delay)| delay > debounce)
        };
        let windows = || self.engine.gate().windows(span).rev().filter(|window| !troubled_only || is_troubled(window));
        let shown = windows().take(rows.end).skip(rows.start).map(|window| {
            let (satisfied, required) = window.score();
            let holder = match window.blame(site) {
                Some((source, delay @ 1..)) => format!("{} by {}", site.sources[source].name, say_duration(delay)),
                Some(_) => "–".into(),
                None => window.missing(site).into_iter().take(4).collect::<Vec<_>>().join(", "),
            };
            let run = Some(window.len(self.engine.config()))
                .filter(|len| *len > 1)
                .map_or(String::new(), |len| format!(" ({})", count_of(len, "window")));
            let state = format!("{}{}", window.state(site), if window.progress.late { ", late" } else { "" });
            Row::new([self.when(window.span.from) + &run, state, format!("{satisfied}/{required}"), holder])
                .leading_to(window.span, None)
        });
        Table::new(&["Window", "Verdict", "Sources", "Held by"], shown, windows().count())
    }

    /// `mean 4.1 mm/s over 62% of the period`, with the extremes.
    pub fn statistics(&self, channel: &Channel, span: Span) -> String {
        let summary = self.site().summary(channel, span, self.now);
        let (Some(mean), Some(min), Some(max)) = (summary.mean, summary.min, summary.max) else {
            return format!("{} in the period", count_of(summary.count, "observation"));
        };
        let basis = summary
            .coverage
            .map_or(count_of(summary.count, "observation"), |coverage| format!("{} of the period", percent(coverage)));
        // Digits finer than a hundredth of the range say nothing.
        let scale = 10_f64.powi(2 - (max - min).log10().clamp(-300.0, 300.0).floor() as i32);
        let mean =
            Some((mean * scale).round() / scale).filter(|rounded| rounded.is_finite() && min < max).unwrap_or(mean);
        format!(
            "mean {} over {basis} · {} to {}",
            with_unit(Some(crate::Value::Number(mean)), channel),
            number(min),
            number(max)
        )
    }

    /// A channel's rhythm, lateness and counts, with examples.
    pub fn channel_facts(&self, channel: Option<&Channel>) -> Table {
        const HEAD: &[&str] = &["Fact", "Value"];
        let (site, Some(channel)) = (self.site(), channel) else { return Table::new(HEAD, [], 0) };
        let changes = channel.pace.epochs().windows(2).rev().take(3);
        let changes = changes
            .map(|pair| format!("; was {} until {}", duration_or_dash(pair[0].interval_ms), self.when(pair[1].from)));
        let rhythm = match channel.cadence() {
            Cadence::Periodic(None) => "no interval yet".into(),
            Cadence::Periodic(interval) => {
                format!(
                    "every {}{}{}",
                    duration_or_dash(interval),
                    if channel.is_inferred() { ", inferred" } else { "" },
                    changes.collect::<String>()
                )
            }
            Cadence::OnChange => "on change".into(),
            Cadence::Events => "events, no rhythm".into(),
        };
        let spread = [("least", 0), ("median", 50), ("90%", 90), ("99%", 99), ("most", 100)];
        let spread =
            spread.map(|(name, percent)| format!("{name} {}", duration_or_dash(channel.lateness_percentile(percent))));
        let counted = |count: u64, oddity: Oddity| {
            let examples = channel.examples[oddity as usize].iter().take(if count > 0 { 2 } else { 0 });
            let examples = examples.map(|point| {
                format!(
                    "; {} for {} came {}",
                    with_unit(point.value(), channel),
                    self.when(point.time),
                    self.when(point.received)
                )
            });
            grouped(count) + &examples.collect::<String>()
        };
        let facts = [
            ("Channel", channel.id.clone()),
            ("Reports", rhythm),
            ("Stale after", duration_or_dash(channel.limit())),
            ("Lateness", spread.join(" · ")),
            ("Allowance", say_duration(channel.allowance())),
            (
                "Source clock",
                site.clock_offset(&site.sources[channel.source])
                    .map_or("not ahead".into(), |ahead| say_duration(ahead) + " ahead"),
            ),
            ("Stored", grouped(channel.counts.stored)),
            ("Late", counted(channel.counts.late, Oddity::Late)),
            ("Duplicate", counted(channel.counts.duplicates, Oddity::Duplicate)),
            ("Conflicting", counted(channel.conflicts(), Oddity::Conflict)),
            ("Future", counted(channel.counts.future, Oddity::Future)),
            ("Not loaded", grouped(channel.counts.not_loaded)),
        ];
        Table::new(HEAD, facts.map(|(name, value)| Row::new([name.into(), value])), 0)
    }

    pub fn rejections(&self) -> Table {
        let rows = self.engine.rejections().map(|one| {
            Row::new([one.at.map_or("–".into(), |at| self.when(at)), one.cause.clone(), one.excerpt.clone()])
        });
        Table::new(&["When", "Cause", "Message"], rows, self.engine.rejected() as usize)
    }

    /// What a chart shows, as rows: each observation and each gap, the latest first.
    pub fn readings_table(&self, channels: &[usize], span: Span, rows: std::ops::Range<usize>) -> Table {
        let site = self.site();
        let (mut entries, mut total) = (Vec::<(Millis, Option<Option<Millis>>, usize)>::new(), 0);
        for &index in channels {
            let channel = &site.channels[index];
            let latest =
                std::iter::successors(channel.usable.before(span.to), |point| channel.usable.before(point.time));
            entries.extend(
                latest
                    .take_while(|point| point.time >= span.from)
                    .take(rows.end)
                    .map(|point| (point.time, None, index)),
            );
            let gaps = site.closed_gaps(channel, span);
            let open = site.open_gap(channel, self.now).filter(|gap| gap.from < span.to && span.from < self.now);
            total += channel.usable.count(span) as usize + gaps.len() + open.iter().len();
            entries.extend(gaps.iter().rev().take(rows.end).map(|gap| (gap.from, Some(Some(gap.to)), index)));
            entries.extend(open.map(|gap| (gap.from, Some(None), index)));
        }
        order::sort_by_key(&mut entries, |(time, gap, index)| (Reverse(*time), gap.is_none(), *index));
        let shown = entries.iter().take(rows.end).skip(rows.start).map(|&(time, gap, index)| {
            let channel = &site.channels[index];
            let (value, note) = match gap.map(|to| site.explain(channel, time, to, self.now)) {
                Some(gap) => {
                    let (length, reason) = self.gap_words(&gap);
                    ("gap".into(), format!("stale for {length}, {reason}"))
                }
                None => {
                    let reading = site.reading_at(channel, time, DUSK);
                    (with_unit(reading.value, channel), reading.status().unwrap_or(reading.quality().name()).into())
                }
            };
            Row::new([self.local(time).full(), self.title(channel), value, note])
        });
        Table::new(&["Time", "Channel", "Value", "Quality"], shown, total)
    }
}
