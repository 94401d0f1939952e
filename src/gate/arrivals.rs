//! Turns what has changed in the series into work on the windows that it bears on.

use super::assessment::RejudgeReason;
use super::ranges::{Effect, RangeChange};
use super::requirement::Pace;
use super::{Context, Examiner, Gate};
use crate::model::{ChannelId, SourceId, Span, Timestamp};
use crate::series::{Cadence, Change, Changes, SeriesSet};

/// Something that landed inside one window.
pub struct WindowChange {
    start: Timestamp,
    source: SourceId,
    channel: ChannelId,
    reason: RejudgeReason,
    added: u64,
    received: Timestamp,
}

impl WindowChange {
    /// Whether the two differ only in how many observations they add.
    #[inline]
    fn is_like(&self, other: &Self) -> bool {
        (self.start, self.channel, self.reason, self.received)
            == (other.start, other.channel, other.reason, other.received)
    }
}

/// An observation, or several that are neighbours.
struct Landing {
    channel: ChannelId,
    /// From the first of them through the last.
    span: Span,
    /// From the usable observation before them to the one after.
    between: Span,
    reason: RejudgeReason,
}

impl Gate {
    /// Judges again whatever the changes of one instant may have affected.
    #[inline]
    pub fn apply(&mut self, context: &mut Context<'_>, changes: &Changes) {
        self.follow_names(context.series);
        let mut ranges = vec![];
        let mut wanted: Option<Span> = None;
        for change in changes.iter() {
            self.translate(context, changes, change, &mut ranges, &mut wanted);
        }

        let mut touches = std::mem::take(&mut self.touches);
        // Disordered data makes these many, which is worth a sort of their own.
        touches.sort_by_key(|touch| touch.start);
        let touched = touches
            .first()
            .zip(touches.last())
            .map(|(first, last)| Span::new(first.start, last.start.next()));
        // Windows that are opened now are judged on everything, and need no second look.
        let already_open = self.state.covered.unwrap_or_default();
        if let Some(span) = wanted.into_iter().chain(touched).reduce(Span::hull) {
            let starts = touches.iter().map(|touch| touch.start);
            self.cover(context, span.hull(Span::moment(context.now)), starts);
        }
        for same_window in touches.chunk_by(|one, other| one.start == other.start) {
            self.touch(context, same_window);
        }
        touches.clear();
        touches.shrink_to(1 << 12);
        self.touches = touches;

        if !ranges.is_empty() {
            self.apply_ranges(context, ranges, already_open);
        }
    }

    /// Adds to `wanted` any windows that must exist although no observation lands in them.
    #[inline]
    fn translate(
        &mut self,
        context: &mut Context<'_>,
        changes: &Changes,
        change: &Change,
        ranges: &mut Vec<RangeChange>,
        wanted: &mut Option<Span>,
    ) {
        let series = context.series;
        let mut rejudge = |source, span, reason| {
            ranges.push(RangeChange {
                span,
                source,
                effect: Effect::Rejudge(reason),
            })
        };
        match *change {
            Change::Observed {
                channel,
                ref times,
                between,
                is_bad,
                received,
            } => {
                let reason = if is_bad {
                    RejudgeReason::ChannelSpoiled(channel)
                } else {
                    RejudgeReason::ChannelGained(channel)
                };
                let times = changes.times(times);
                self.add_touches(series, channel, reason, times, received);
                let span = Span::new(times[0], times[times.len() - 1].next());
                self.add_ranges(
                    series,
                    &Landing {
                        channel,
                        span,
                        between,
                        reason,
                    },
                    ranges,
                );
            }
            Change::Revised {
                channel,
                time,
                between,
                turned_bad,
            } => {
                let reason = if turned_bad {
                    RejudgeReason::ChannelLost(channel)
                } else {
                    RejudgeReason::ChannelGained(channel)
                };
                let (start, source) = (
                    self.tiling().window_at(time).from,
                    series.channel(channel).source(),
                );
                self.touches.push(WindowChange {
                    start,
                    source,
                    channel,
                    reason,
                    added: 0,
                    received: context.now,
                });
                self.add_ranges(
                    series,
                    &Landing {
                        channel,
                        span: Span::moment(time),
                        between,
                        reason,
                    },
                    ranges,
                );
            }
            Change::Reshaped { channel, mut span } => {
                let own = series.channel(channel);
                if !self.ledger.policy.ever_lists(channel) {
                    span.from = span
                        .from
                        .max(own.facts().first_time.unwrap_or(Timestamp::MAX));
                }
                rejudge(own.source(), span, RejudgeReason::ChannelChanged(channel));
                // Expected counts may differ even where no standing does.
                self.ledger.log.note_change();
            }
            Change::Spoiled { channel } => rejudge(
                series.channel(channel).source(),
                Span::ALL,
                RejudgeReason::ChannelLost(channel),
            ),
            Change::Lived { source, span, .. } => {
                rejudge(source, span, RejudgeReason::SourceGained)
            }
            Change::SessionEnded { source, time } => {
                rejudge(source, Span::since(time), RejudgeReason::SourceCut)
            }
            Change::Completed { source, span } => {
                rejudge(source, span, RejudgeReason::SourceGained);
                let last_completed = self.tiling().window_at(span.to).from.previous();
                *wanted = wanted
                    .iter()
                    .copied()
                    .chain([Span::moment(last_completed)])
                    .reduce(Span::hull);
            }
            Change::Established { source, time }
                if self.ledger.policy.may_come_to_require(source) =>
            {
                rejudge(source, Span::since(time), RejudgeReason::SourceChanged);
            }
            Change::Listening { from, loses_more } => {
                self.follow_listening(context, from, loses_more, ranges)
            }
            Change::Established { .. } | Change::SetAside { .. } => {}
        }
    }

    /// One for each window that holds any of the sorted `times`.
    #[inline]
    fn add_touches(
        &mut self,
        series: &SeriesSet,
        channel: ChannelId,
        reason: RejudgeReason,
        mut times: &[Timestamp],
        received: Timestamp,
    ) {
        let source = series.channel(channel).source();
        while let Some(first) = times.first() {
            let window = self.tiling().window_at(*first);
            let inside = times.partition_point(|time| *time < window.to);
            let touch = WindowChange {
                start: window.from,
                source,
                channel,
                reason,
                added: inside as u64,
                received,
            };
            match self.touches.last_mut().filter(|last| last.is_like(&touch)) {
                Some(last) => last.added += touch.added,
                None => self.touches.push(touch),
            }
            times = &times[inside..];
        }
    }

    /// An observation also bears on the windows between it and its neighbours.
    #[inline]
    fn add_ranges(&self, series: &SeriesSet, landing: &Landing, ranges: &mut Vec<RangeChange>) {
        let Landing {
            channel,
            span,
            between,
            reason,
        } = *landing;
        let own_window = self.tiling().window_at(span.from);
        let covered = self.state.covered.unwrap_or_default();
        let reach = between.clip(covered);
        if reach.is_empty() || own_window.from <= reach.from && reach.to <= own_window.to {
            return;
        }
        let channel = series.channel(channel);
        let regime = channel.regime_at(span.from);
        let limit = regime.limit.unwrap_or_default();
        let is_slow = Pace::is_slow(regime, own_window);
        let affected = match regime.cadence {
            Cadence::Events => return,
            Cadence::OnChange => Span::new(span.from, between.to),
            // Windows that a slow channel's bad word comes after were released on its last good one.
            Cadence::Periodic(_) if reason.spoils_evidence() => {
                Span::new(if is_slow { span.from } else { between.from }, between.to)
            }
            // A step that is longer than the limit was a gap, and stays one.
            Cadence::Periodic(_) => {
                let from = if regime.bridges(span.from - between.from) {
                    between.from
                } else {
                    span.from
                };
                Span::new(from, between.to.min(span.to + limit))
            }
        };
        let source = channel.source();
        ranges.push(RangeChange {
            span: affected,
            source,
            effect: Effect::Rejudge(reason),
        });
        // A slow value stands until the next, so it is the closing Reading of the windows between.
        if is_slow
            && self
                .ledger
                .policy
                .rules_at(series, span.from)
                .counts(landing.channel)
        {
            let carried = Span::new(
                own_window.to,
                self.tiling().window_at(between.to.min(covered.to)).from,
            );
            ranges.push(RangeChange {
                span: carried,
                source,
                effect: Effect::Correct,
            });
        }
    }

    /// How many more routine observations of a channel can come before one might decide something,
    /// and the end of the window for which that holds. Its latest observation is at `time`.
    pub fn room_for(
        &self,
        series: &SeriesSet,
        channel: ChannelId,
        time: Timestamp,
    ) -> (u64, Timestamp) {
        let window = self.tiling().window_at(time);
        let requirement =
            Examiner::new(series, &self.ledger.policy, window, time).requirement(channel);
        let room = requirement.map_or(u64::MAX, |owed| owed.room(series.trust(channel, time)));
        (room, window.to)
    }

    /// Applies all that landed in one window.
    #[inline]
    fn touch(&mut self, context: &mut Context<'_>, touches: &[WindowChange]) {
        let window = self.tiling().window_at(touches[0].start);
        if self
            .ledger
            .log
            .get(window.from)
            .is_none_or(|record| record.span() != window)
        {
            self.split(window.from);
            self.split(window.to);
        }
        self.with_window(context, window.from, |window| {
            for touch in touches {
                window.add_observations(touch.added);
                window.rejudge(touch.source, touch.reason);
            }
            for touch in touches {
                if window.examiner().counts(touch.channel) {
                    window.note_evidence(touch.source, touch.received);
                }
            }
        });
    }

    /// An outage may cut on-change values short, excuse sources, and put deadlines off.
    fn follow_listening(
        &mut self,
        context: &mut Context<'_>,
        from: Timestamp,
        loses_more: bool,
        ranges: &mut Vec<RangeChange>,
    ) {
        let has_ended = context.series.listening().open_outage().is_none();
        let reasons = [
            loses_more.then_some(RejudgeReason::SourceCut),
            has_ended.then_some(RejudgeReason::SourceChanged),
        ];
        let not_due = self
            .unfinished(Span::ALL)
            .map(|record| record.verdict())
            .filter(|verdict| verdict.due_at.is_none());
        let not_due: Vec<_> = not_due
            .map(|verdict| (verdict.span, verdict.close()))
            .collect();
        let reached = not_due
            .iter()
            .filter(|(_, close)| *close > from)
            .map(|(span, _)| span.from);
        let span = Span::since(reached.fold(from, Timestamp::min));
        for source in context.series.source_ids() {
            for reason in reasons.into_iter().flatten() {
                ranges.push(RangeChange {
                    span,
                    source,
                    effect: Effect::Rejudge(reason),
                });
            }
        }
        for (span, _) in not_due {
            self.reset_timer(context, span.from);
        }
    }
}
