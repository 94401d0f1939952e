//! What a source owes a window, judged from stored observations alone.

use crate::model::ledger::Standing;
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span};
use crate::series::{Cadence, Channel, Site, Source};

/// In place of a channel's position: the source's channels are fine, but it has nothing in the window.
pub const NO_OBSERVATION: u32 = u32::MAX - 1;
/// In place of a channel's position: the source needs a sign of life near the window's end.
pub const NO_LIFE: u32 = u32::MAX;

/// What one channel owes one window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    /// Optional or retired: it counts for nothing.
    Exempt,
    /// Its observations are evidence, but it owes none.
    Free,
    Count {
        owed: u64,
        expected: u64,
    },
    /// Unlisted, and not yet arrived or with no rhythm yet. It blocks nothing, and is evidence only with `enough`.
    Newcomer {
        enough: u64,
        expected: Option<u64>,
    },
    /// Slower than the window. Where `binding`, it must not be stale at the end.
    Slow {
        limit: Millis,
        binding: bool,
    },
    OnChange,
}

impl Duty {
    #[inline]
    pub fn of(site: &Site, channel: &Channel, window: Span) -> Self {
        if channel.settings.optional || channel.until() <= window.from {
            return Self::Exempt;
        }
        let owes = channel.listed || channel.first_arrival.is_some_and(|first| first < window.to);
        let is_declared = channel.settings.interval.is_some();
        let interval = match channel.cadence_at(window.from) {
            Cadence::OnChange => return Self::OnChange,
            Cadence::Events if owes => return Self::Free,
            Cadence::Events => None,
            Cadence::Periodic(interval) if is_declared => interval,
            Cadence::Periodic(_) if window.from < channel.paced_from => None,
            // Where the rate changes inside the window, the slower one is owed.
            Cadence::Periodic(interval) => {
                interval.max(channel.pace.epoch_at(window.to - 1).and_then(|e| e.interval_ms))
            }
        };
        match interval {
            None if channel.listed => Self::Count { owed: 1, expected: 1 },
            None => Self::Newcomer { enough: 1, expected: None },
            Some(interval) if interval > window.length() => Self::Slow {
                limit: channel.limit_at(window.from).unwrap_or(interval),
                binding: owes && window.from >= channel.paced_from && channel.until() >= window.to,
            },
            Some(interval) => {
                let expected = ((window.to.min(channel.until()) - window.from) / interval) as u64;
                let coverage = site.config.coverage().min(if is_declared { 1.0 } else { 0.5 });
                // The nudge keeps 0.29 × 100 from flooring to 28.
                let owed = ((coverage * expected as f64 + 1e-9) as u64).max(1).min(expected);
                if owes {
                    Self::Count { owed, expected }
                } else {
                    Self::Newcomer { enough: owed.max(1), expected: Some(expected) }
                }
            }
        }
    }

    pub fn is_met(self, channel: &Channel, window: Span) -> bool {
        match self {
            Self::Count { owed: owed @ 1.., .. } => channel.usable.count(window) >= owed,
            Self::Slow { limit, binding: true } => {
                let bad = channel.bad.before(window.to).map_or(DAWN, |bad| bad.time);
                match channel.usable.before(window.to) {
                    Some(last) => window.to - last.time <= limit && bad < last.time,
                    None => bad == DAWN,
                }
            }
            _ => true,
        }
    }

    /// Whether the window's close waits for this channel's allowance.
    pub fn holds_close(self) -> bool {
        matches!(self, Self::Free | Self::Count { .. } | Self::Newcomer { .. })
    }

    pub fn expected(self) -> Option<u64> {
        match self {
            Self::Count { expected, .. } => Some(expected),
            Self::Newcomer { expected, .. } => expected,
            _ => None,
        }
    }
}

pub fn is_required(site: &Site, source: &Source, window: Span) -> bool {
    // A source with only optional or retired channels could never satisfy a window.
    let can_satisfy = || {
        let counts = |channel: &Channel| !channel.settings.optional && channel.until() > window.from;
        source.channels.is_empty() || site.channels_of(source).any(counts)
    };
    source.required_from <= window.from && window.from < source.until && can_satisfy()
}

/// Judges a source, skipping the first `resume` channels as known to be fine. Also returns what is in the way.
pub fn judge(site: &Site, source: &Source, window: Span, resume: u32, has_ended: bool) -> (Standing, u32) {
    if !is_required(site, source, window) {
        return (Standing::NotRequired, 0);
    }
    let duty = |channel| (Duty::of(site, channel, window), channel);
    let mut unchecked = source.channels.iter().enumerate().skip(resume as usize);
    let has_given = |channel: usize| duty(&site.channels[channel]).0.is_met(&site.channels[channel], window);
    if let Some((position, _)) = unchecked.find(|(_, channel)| !has_given(**channel)) {
        return (Standing::Missing, position as u32);
    }
    let counting = || site.channels_of(source).map(duty).filter(|(duty, _)| *duty != Duty::Exempt);
    let established = || counting().filter(|(duty, _)| !matches!(duty, Duty::Newcomer { .. }));
    let is_evidence = |(duty, channel): (Duty, &Channel)| {
        channel.count(window) >= if let Duty::Newcomer { enough, .. } = duty { enough } else { 1 }
    };
    let (is_satisfied, blocker) = if source.slow_limit.is_some()
        && established().all(|(duty, _)| !duty.holds_close())
        && established().next().is_some()
    {
        let longest_limit = || established().filter_map(|(_, channel)| channel.limit_at(window.from)).max();
        (has_ended && source.is_alive_before(window.to.min(source.until), longest_limit()), NO_LIFE)
    } else {
        (source.complete_until >= window.to || counting().any(is_evidence), NO_OBSERVATION)
    };
    (if is_satisfied { Standing::Satisfied } else { Standing::Missing }, blocker)
}

/// The largest allowance that holds the window open, and whose it is.
pub fn close_after(site: &Site, window: Span) -> (Millis, Option<usize>) {
    let required = site.sources.iter().filter(|source| is_required(site, source, window));
    let mut longest = (0, None);
    for &index in required.flat_map(|source| &source.channels) {
        let channel = &site.channels[index];
        if channel.allowance() > longest.0 && Duty::of(site, channel, window).holds_close() {
            longest = (channel.allowance(), Some(index));
        }
    }
    longest
}

/// The start of the first window after `window` where the source may stand differently.
pub fn next_change(site: &Site, source: &Source, window: Span) -> Millis {
    let mut moments = vec![source.required_from, source.until, source.complete_until];
    let session = source.sessions.partition_point(|change| change.time < window.to);
    moments.extend(source.sessions.get(session).map(|change| change.time));
    let stretch = source.life.latest(window.to - 1);
    moments.extend(source.life.next(window.to - 1).filter(|_| source.slow_limit.is_some()).map(|next| next.from));
    for channel in site.channels_of(source) {
        moments.extend([channel.until(), channel.paced_from, channel.first_arrival.unwrap_or(DUSK)]);
        moments.extend(
            [&channel.usable, &channel.bad]
                .into_iter()
                .filter_map(|columns| columns.from(window.from))
                .map(|next| next.time),
        );
        moments.extend(channel.pace.epochs().iter().map(|epoch| epoch.from));
        if let Some(limit) = channel.limit_at(window.from).filter(|_| source.slow_limit.is_some()) {
            moments.extend(channel.usable.before(window.to).map(|last| last.time + limit));
            moments.extend(stretch.map(|stretch| stretch.to + limit));
        }
    }
    first_boundary_after(window, moments)
}

/// The first start after `window`'s of a window that holds one of the `moments`, or follows one that does.
pub fn first_boundary_after(window: Span, moments: impl IntoIterator<Item = Millis>) -> Millis {
    let width = window.length();
    let ahead = moments.into_iter().filter(|moment| *moment >= window.from);
    ahead.map(|moment| (moment.div_euclid(width) * width).max(window.to)).min().unwrap_or(DUSK)
}
