//! What one channel owes one window, and whether it has given it.
//!
//! Whether time is trusted is never worked out here. It is read from [`Trust`], as a chart reads it.

use super::policy::ChannelRule;
use crate::model::{Duration, Span, Timestamp};
use crate::series::{Basis, Cadence, Channel, Regime, Trust, Unheard};

/// An inferred interval may be a little off, so no more than this share of its count is owed.
const MOST_OF_INFERRED_COUNT: f64 = 0.5;
/// Keeps 0.29 × 100 from being taken for less than 29.
const ROUNDING_ALLOWANCE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Unlisted, and with no rhythm yet. It blocks nothing, and its observations are evidence.
    Newcomer,
    /// Its observations are evidence, but it owes none.
    Events,
    /// Listed, and with no rhythm yet. It owes one observation.
    Unknown,
    /// At least as fast as the window.
    Fast { owed: u64, expected: u64 },
    /// On change, or slower than the window, which may rightly hold none of its observations.
    Slow,
}

impl Pace {
    /// Whether a channel is [`Pace::Slow`] while `regime` holds.
    #[inline]
    pub fn is_slow(regime: &Regime, window: Span) -> bool {
        match regime.cadence {
            Cadence::OnChange => true,
            Cadence::Periodic(Some(interval)) => interval > window.length(),
            Cadence::Periodic(None) | Cadence::Events => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortfall {
    TooFew {
        count: u64,
        owed: u64,
        expected: u64,
    },
    Untrusted {
        share: f64,
        needed: f64,
    },
    /// Its last word before the window's end is bad.
    EndsBad,
}

#[derive(Clone, Copy)]
pub struct Requirement {
    pub pace: Pace,
    window: Span,
    /// The part of the window for which the channel must be trusted.
    owed_span: Span,
    coverage: f64,
    basis: Basis,
}

impl Requirement {
    /// `None` where the channel counts for nothing: it is optional, retired, or yet to begin.
    #[inline]
    pub fn of(channel: &Channel, rule: ChannelRule, coverage: f64, window: Span) -> Option<Self> {
        let begins = match rule {
            ChannelRule::Listed => Timestamp::MIN,
            ChannelRule::Unlisted => channel.facts().first_time?,
            ChannelRule::Optional => return None,
        };
        let owed_span = window.clip(Span::new(begins, channel.until()));
        if owed_span.is_empty() {
            return None;
        }
        let regime = slowest_regime(channel, window);
        let pace = match regime.cadence {
            Cadence::Events => Pace::Events,
            Cadence::Periodic(None) if rule == ChannelRule::Listed => Pace::Unknown,
            Cadence::Periodic(None) => Pace::Newcomer,
            Cadence::Periodic(Some(interval)) if !Pace::is_slow(regime, window) => {
                let expected = ((owed_span.to - window.from) / interval) as u64;
                let share = if regime.is_inferred {
                    coverage.min(MOST_OF_INFERRED_COUNT)
                } else {
                    coverage
                };
                let owed = (share * expected as f64 + ROUNDING_ALLOWANCE) as u64;
                Pace::Fast {
                    owed: owed.max(1).min(expected),
                    expected,
                }
            }
            Cadence::Periodic(Some(_)) | Cadence::OnChange => Pace::Slow,
        };
        // A window can wait for a word that is due within its own length, but not for a slower one.
        let can_wait = regime.step.is_none_or(|step| step <= window.length());
        let basis = if can_wait {
            Basis::Confirmed
        } else {
            Basis::WhileLive
        };
        Some(Self {
            pace,
            window,
            owed_span,
            coverage,
            basis,
        })
    }

    /// Whether it can be met on trust that a later silence would take back.
    pub fn is_provisional(&self) -> bool {
        self.basis == Basis::WhileLive
    }

    /// Whether the window's close waits for the channel's allowance.
    pub fn holds_close(&self) -> bool {
        self.pace != Pace::Slow
    }

    /// How many observations the window should hold, where there is a rate to go by.
    pub fn expected(&self) -> Option<u64> {
        match self.pace {
            Pace::Unknown => Some(1),
            Pace::Fast { expected, .. } => Some(expected),
            Pace::Newcomer | Pace::Events | Pace::Slow => None,
        }
    }

    /// How many more routine observations can come without one of them meeting it.
    pub fn room(&self, trust: Trust<'_>) -> u64 {
        let needs = match self.shortfall(trust) {
            _ if self.pace == Pace::Slow => 0,
            None => return u64::MAX,
            Some(Shortfall::TooFew { count, owed, .. }) => owed - count,
            Some(Shortfall::Untrusted { share, needed }) => {
                // Each adds a step of at most the limit, and the credit for its phase is less than another.
                let deficit = self.owed_span.length().scaled(needed - share);
                trust.channel().regime().limit.map_or(0, |limit| {
                    (deficit / limit.max(Duration::MILLISECOND) - 1).max(0) as u64
                })
            }
            Some(Shortfall::EndsBad) => 0,
        };
        needs.saturating_sub(1)
    }

    fn owed(&self) -> u64 {
        match self.pace {
            Pace::Unknown => 1,
            Pace::Fast { owed, .. } => owed,
            Pace::Newcomer | Pace::Events | Pace::Slow => 0,
        }
    }

    /// What keeps the channel from meeting it, if anything.
    #[inline]
    pub fn shortfall(&self, trust: Trust<'_>) -> Option<Shortfall> {
        self.shortfall_given(trust, None)
    }

    /// Whether it would be met, had all that nobody was listening for arrived.
    pub fn is_met_but_for_outages(&self, trust: Trust<'_>) -> bool {
        self.shortfall(trust).is_none()
            || self
                .shortfall_given(
                    trust,
                    Some(&trust.unheard(self.window.clip(Span::before(self.owed_span.to)))),
                )
                .is_none()
    }

    #[inline]
    fn shortfall_given(&self, trust: Trust<'_>, unheard: Option<&Unheard>) -> Option<Shortfall> {
        if matches!(self.pace, Pace::Newcomer | Pace::Events) {
            return None;
        }
        let channel = trust.channel();
        let excused = unheard.map(|unheard| &unheard.spans);
        let owed = self.owed();
        if owed > 0 {
            let count = channel.usable().count(self.window)
                + unheard.map_or(0, |unheard| unheard.observations);
            if count < owed {
                return Some(Shortfall::TooFew {
                    count,
                    owed,
                    expected: self.expected().unwrap_or(owed),
                });
            }
        }
        if self.pace != Pace::Unknown {
            let share = trust
                .trusted_time(self.owed_span, self.basis, excused)
                .share_of(self.owed_span.length());
            if share + ROUNDING_ALLOWANCE < self.coverage {
                return Some(Shortfall::Untrusted {
                    share,
                    needed: self.coverage,
                });
            }
        }
        let end = self.owed_span.to;
        let ends_bad = !channel.bad().is_empty()
            && channel
                .last_word_before(end)
                .is_some_and(|word| !word.is_usable());
        let may_have_mended = excused.is_some_and(|spans| spans.contains(end.previous()));
        (ends_bad && !may_have_mended).then_some(Shortfall::EndsBad)
    }
}

/// Where the rate changes inside a window, the slower one is owed.
#[inline]
fn slowest_regime(channel: &Channel, window: Span) -> &Regime {
    let latest = channel.regime();
    if latest.from <= window.from {
        return latest;
    }
    let slowness = |regime: &&Regime| match regime.cadence {
        Cadence::Periodic(Some(interval)) => (0, interval),
        Cadence::OnChange => (1, Duration::ZERO),
        Cadence::Periodic(None) => (2, Duration::ZERO),
        Cadence::Events => (3, Duration::ZERO),
    };
    channel
        .regimes_within(window)
        .map(|(_, regime)| regime)
        .max_by_key(slowness)
        .unwrap_or(latest)
}
