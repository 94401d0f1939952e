//! Tables and statistics about channels.

use super::numbers::{DASH, duration_or_dash, number, percent, with_unit};
use super::{Presenter, Row, Table};
use crate::model::{ChannelId, Span, Timestamp, Value, count_of, grouped, order};
use crate::query::{self, Cadence, ChannelDetail, Oddity};
use std::cmp::Reverse;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum GapOrder {
    LongestFirst,
    LatestFirst,
}

impl Presenter<'_> {
    /// The gaps of these channels in `span`.
    pub fn gap_table(
        &self,
        channels: &[ChannelId],
        span: Span,
        order: GapOrder,
        rows: Range<usize>,
    ) -> Table {
        let mut gaps = vec![];
        for &channel in channels {
            gaps.extend(
                self.query
                    .gap_bounds(channel, span)
                    .into_iter()
                    .map(|bounds| (bounds, channel)),
            );
        }
        order::sort_by_key(&mut gaps, |((from, to), channel)| {
            let size = match order {
                GapOrder::LongestFirst => to.unwrap_or(self.now()) - *from,
                GapOrder::LatestFirst => to.unwrap_or(Timestamp::MAX) - Timestamp::EPOCH,
            };
            (Reverse(size), *channel)
        });
        let shown = gaps
            .iter()
            .take(rows.end)
            .skip(rows.start)
            .map(|&(bounds, channel)| {
                let gap = self.query.gap(channel, bounds);
                let (length, reason) = self.gap_words(&gap);
                let length = if gap.to.is_some() {
                    length
                } else {
                    length + " so far"
                };
                Row::new([self.title(channel), self.when(gap.from), length, reason])
                    .leading_to(gap.span(self.now()), Some(channel))
            });
        Table::new(&["Channel", "From", "Lasted", "Reason"], shown, gaps.len())
            .lacking(&self.query.not_loaded(span), span)
    }

    /// `mean 4.1 mm/s over 62% of the period`, with the extremes.
    pub fn statistics(&self, channel: ChannelId, span: Span) -> String {
        let summary = self.query.summary(channel, span);
        let Some(count) = summary.count else {
            return "this period is not loaded".into();
        };
        let period = if summary.not_loaded.is_empty() {
            "the period"
        } else {
            "the loaded part"
        };
        let (Some(mean), Some(min), Some(max)) = (summary.mean, summary.min, summary.max) else {
            return format!("{} in {period}", count_of(count, "observation"));
        };
        let basis = match summary.coverage {
            Some(coverage) => format!("{} of {period}", percent(coverage)),
            None if summary.not_loaded.is_empty() => count_of(count, "observation"),
            None => format!("{} in {period}", count_of(count, "observation")),
        };
        // Digits finer than a hundredth of the range say nothing.
        let scale = 10_f64.powi(2 - (max - min).log10().clamp(-300.0, 300.0).floor() as i32);
        let rounded = (mean * scale).round() / scale + 0.0;
        let mean = if rounded.is_finite() && min < max {
            rounded
        } else {
            mean
        };
        let mean = with_unit(Some(Value::Number(mean)), &self.query.info(channel));
        format!(
            "mean {mean} over {basis} · {} to {}",
            number(min),
            number(max)
        )
    }

    /// A channel's rhythm, lateness and counts, with examples.
    pub fn channel_facts(&self, channel: Option<ChannelId>) -> Table {
        const HEAD: &[&str] = &["Fact", "Value"];
        let Some(channel) = channel else {
            return Table::new(HEAD, [], 0);
        };
        let (info, detail) = (self.query.info(channel), self.query.detail(channel));
        let spread = [
            ("least", 0),
            ("median", 50),
            ("90%", 90),
            ("99%", 99),
            ("most", 100),
        ];
        let spread = spread.map(|(name, percent)| {
            format!(
                "{name} {}",
                duration_or_dash(self.query.lateness(channel, percent))
            )
        });
        let counted = |count: u64, oddity: Oddity| {
            let mut text = grouped(count);
            for example in self
                .query
                .examples(channel, oddity)
                .iter()
                .take(count.min(2) as usize)
            {
                let value = with_unit(example.value, &info);
                text += &format!(
                    "; {value} for {} came {}",
                    self.when(example.time),
                    self.when(example.received)
                );
            }
            text
        };
        let clock = self
            .query
            .clock_ahead(info.source)
            .map_or("not ahead".into(), |ahead| ahead.in_words() + " ahead");
        let facts = [
            ("Channel", info.id.clone()),
            ("Reports", self.rhythm_words(&detail)),
            ("Stale after", duration_or_dash(detail.limit)),
            ("Lateness", spread.join(" · ")),
            ("Allowance", detail.allowance.in_words()),
            ("Source clock", clock),
            ("Stored", grouped(detail.counts.stored)),
            ("Late", counted(detail.counts.late, Oddity::Late)),
            (
                "Duplicate",
                counted(detail.counts.duplicates, Oddity::Duplicate),
            ),
            (
                "Conflicting",
                counted(detail.counts.conflicts, Oddity::Conflict),
            ),
            ("Set aside", counted(detail.counts.future, Oddity::SetAside)),
            ("Not loaded", grouped(detail.counts.not_loaded)),
        ];
        Table::new(
            HEAD,
            facts.map(|(name, value)| Row::new([name.into(), value])),
            0,
        )
    }

    fn rhythm_words(&self, detail: &ChannelDetail) -> String {
        let interval = match detail.cadence {
            Cadence::Periodic(Some(interval)) => interval,
            Cadence::Periodic(None) => return "no interval yet".into(),
            Cadence::OnChange => return "on change".into(),
            Cadence::Events => return "events, no rhythm".into(),
        };
        let mut text = format!(
            "every {}{}",
            interval.in_words(),
            if detail.is_inferred { ", inferred" } else { "" }
        );
        for change in detail.interval_changes.iter().rev().take(3) {
            text += &format!(
                "; was {} until {}",
                duration_or_dash(change.was),
                self.when(change.from)
            );
        }
        text
    }

    pub fn rejections(&self) -> Table {
        let rows = self.query.rejections().into_iter().map(|rejection| {
            let when = rejection.at.map_or(DASH.into(), |at| self.when(at));
            Row::new([when, rejection.cause, rejection.excerpt])
        });
        Table::new(
            &["When", "Cause", "Message"],
            rows,
            self.query.rejected() as usize,
        )
    }

    /// What a chart shows, as rows: each observation and each gap, the latest first.
    pub fn readings_table(&self, channels: &[ChannelId], span: Span, rows: Range<usize>) -> Table {
        let (mut entries, mut total) = (vec![], 0);
        for &channel in channels {
            let (latest, count) = self.query.latest_rows(channel, span, rows.end);
            entries.extend(latest.into_iter().map(|row| (row, channel)));
            total += count;
        }
        order::sort_by_key(&mut entries, |(row, channel)| {
            (Reverse(row.order()), *channel)
        });
        let shown = entries
            .into_iter()
            .take(rows.end)
            .skip(rows.start)
            .map(|(row, channel)| {
                let time = self.local(row.order().0.millis).full();
                let (value, note) = match row {
                    query::Row::Observation(row) => (
                        with_unit(row.value, &self.query.info(channel)),
                        row.status.unwrap_or(row.quality.name().into()),
                    ),
                    query::Row::Gap(gap) => {
                        let (length, reason) = self.gap_words(&gap);
                        ("gap".into(), format!("stale for {length}, {reason}"))
                    }
                    query::Row::NotLoaded(span) => (
                        DASH.into(),
                        format!("not loaded until {}", self.when(span.to)),
                    ),
                };
                Row::new([time, self.title(channel), value, note])
            });
        Table::new(&["Time", "Channel", "Value", "Quality"], shown, total)
    }
}
