//! What is expected of a channel at each time: the configuration of that time, filled in by the
//! rhythm that was inferred for it.
//!
//! A step between two observations is judged by the regime in which it ends.

use super::ChannelFacts;
use super::rhythm::Beat;
use crate::model::config::{Mode, Stale};
use crate::model::{Config, ConfigHistory, Duration, Span, Timestamp, order};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cadence {
    /// With its interval, once one is known.
    Periodic(Option<Duration>),
    OnChange,
    Events,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Regime {
    pub from: Timestamp,
    pub cadence: Cadence,
    /// How long one word lasts until the next is due: the interval, or the source's heartbeat.
    pub step: Option<Duration>,
    /// How old an observation may get. On change, it is how long the source may be quiet.
    pub limit: Option<Duration>,
    pub is_inferred: bool,
}

impl Regime {
    pub fn is_periodic(&self) -> bool {
        matches!(self.cadence, Cadence::Periodic(_))
    }

    /// Whether there is anything to judge an observation's age by.
    pub fn judges_age(&self) -> bool {
        self.limit.is_some() || self.cadence == Cadence::OnChange
    }
}

/// What one configuration says of a channel's timing.
#[derive(Clone, Copy)]
pub struct Declaration {
    mode: Option<Mode>,
    interval: Option<Duration>,
    heartbeat: Option<Duration>,
    stale: Stale,
}

impl Declaration {
    pub fn of(config: &Config, source: &str, channel: &str) -> Self {
        let own = config.channel(source, channel);
        Self {
            mode: own.mode,
            interval: own.interval.map(|interval| interval.0),
            heartbeat: config.heartbeat(source),
            stale: own.stale.unwrap_or_default(),
        }
    }

    pub fn is_periodic(&self) -> bool {
        self.mode == Some(Mode::Periodic)
    }

    pub fn is_events(&self) -> bool {
        self.mode == Some(Mode::Events)
    }

    /// The cadence, unless that is left to inference.
    pub fn cadence(&self, facts: &ChannelFacts) -> Option<Cadence> {
        match (self.mode, self.interval) {
            (Some(Mode::OnChange), _) => Some(Cadence::OnChange),
            (Some(Mode::Events), _) => Some(Cadence::Events),
            (_, Some(interval)) => Some(Cadence::Periodic(Some(interval))),
            (None, None) if facts.sends_on_change => Some(Cadence::OnChange),
            (None, None) if facts.has_bare_events && !facts.has_values => Some(Cadence::Events),
            (None | Some(Mode::Periodic), None) => None,
        }
    }

    pub fn regime(&self, from: Timestamp, facts: &ChannelFacts, beat: Beat) -> Regime {
        let declared = self.cadence(facts);
        let cadence = declared.unwrap_or(match beat {
            Beat::Every(interval) => Cadence::Periodic(Some(interval)),
            Beat::Irregular if !self.is_periodic() => Cadence::Events,
            Beat::Irregular | Beat::Unknown => Cadence::Periodic(None),
        });
        let step = match cadence {
            Cadence::Periodic(interval) => interval,
            Cadence::OnChange => self.heartbeat,
            Cadence::Events => None,
        };
        let limit = self
            .stale
            .limit(step)
            .filter(|_| cadence != Cadence::Events);
        Regime {
            from,
            cadence,
            step,
            limit,
            is_inferred: declared.is_none() && step.is_some(),
        }
    }
}

/// How long its source may be quiet with a channel's value still holding, if that is on change.
pub fn longest_silence(config: &Config, source: &str, facts: &ChannelFacts) -> Option<Duration> {
    let regime =
        Declaration::of(config, source, &facts.name).regime(Timestamp::MIN, facts, Beat::Unknown);
    regime.limit.filter(|_| regime.cadence == Cadence::OnChange)
}

/// A regime for every time.
#[derive(Clone, PartialEq)]
pub struct Regimes {
    /// Kept apart, since nearly every question is about it.
    latest: Regime,
    earlier: Vec<Regime>,
}

impl Regimes {
    /// `declarations` has one entry for each of the `configs`.
    pub fn new(
        configs: &ConfigHistory,
        declarations: &[Declaration],
        facts: &ChannelFacts,
    ) -> Self {
        let epochs = facts.rhythm.epochs();
        let mut starts: Vec<_> = epochs
            .iter()
            .map(|epoch| epoch.0)
            .chain(configs.boundaries())
            .collect();
        order::sort(&mut starts);
        let regime_from = |from: Timestamp| {
            let beat = epochs[epochs.partition_point(|epoch| epoch.0 <= from) - 1].1;
            declarations[configs.position_at(from)].regime(from, facts, beat)
        };
        let mut regimes = Self {
            latest: regime_from(Timestamp::MIN),
            earlier: vec![],
        };
        for regime in starts.into_iter().map(regime_from) {
            if regime
                != (Regime {
                    from: regime.from,
                    ..regimes.latest
                })
            {
                regimes.earlier.push(regimes.latest);
                regimes.latest = regime;
            }
        }
        regimes
    }

    #[inline(always)]
    pub fn latest(&self) -> &Regime {
        &self.latest
    }

    #[inline]
    pub fn at(&self, time: Timestamp) -> &Regime {
        if time >= self.latest.from {
            &self.latest
        } else {
            self.earlier_at(time)
        }
    }

    fn earlier_at(&self, time: Timestamp) -> &Regime {
        let begun = self.earlier.partition_point(|regime| regime.from <= time);
        self.earlier
            .get(begun.saturating_sub(1))
            .unwrap_or(&self.latest)
    }

    /// The regimes that overlap `span`, each with its part of it.
    pub fn within(&self, span: Span) -> impl Iterator<Item = (Span, &Regime)> {
        let get = |index| self.earlier.get(index).unwrap_or(&self.latest);
        let first = if span.from >= self.latest.from {
            self.earlier.len()
        } else {
            self.earlier
                .partition_point(|regime| regime.from <= span.from)
                .saturating_sub(1)
        };
        let parts = (first..=self.earlier.len()).map(move |index| {
            let end = if index < self.earlier.len() {
                get(index + 1).from
            } else {
                Timestamp::MAX
            };
            (Span::new(get(index).from, end).clip(span), get(index))
        });
        parts.take_while(|(part, _)| !part.is_empty())
    }

    /// The least span outside which the two are the same.
    pub fn difference(&self, other: &Self) -> Option<Span> {
        let mut differing = self.within(Span::ALL).flat_map(|(span, own)| {
            let unlike = other.within(span).filter(|(_, theirs)| {
                **theirs
                    != Regime {
                        from: theirs.from,
                        ..*own
                    }
            });
            unlike.map(|(part, _)| part)
        });
        let first = differing.next()?;
        Some(differing.fold(first, Span::hull))
    }

    pub fn bytes(&self) -> usize {
        self.earlier.capacity() * size_of::<Regime>()
    }
}
