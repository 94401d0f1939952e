//! When, and by what, trust in one observation ends.

use super::Trust;
use crate::model::{Duration, Span, Timestamp};
use crate::series::{Cadence, Point, Regime};

#[derive(Clone, Copy)]
pub struct Lapse {
    /// The last moment that is vouched for, where the gap starts.
    pub from: Timestamp,
    /// When the next word was due. Up to here nothing was missed, though the gap has begun.
    pub due_at: Timestamp,
    /// When the gap becomes certain, and the Reading stale.
    pub stale_at: Timestamp,
    /// Whether an outage ended it, rather than anything that its source did.
    pub by_outage: bool,
}

impl Lapse {
    const NEVER: Self = Self::at(Timestamp::MAX);

    const fn at(time: Timestamp) -> Self {
        Self {
            from: time,
            due_at: time,
            stale_at: time,
            by_outage: false,
        }
    }

    /// After a last word at `time`, whose age counts from `age_origin`.
    #[inline]
    fn by_age(time: Timestamp, age_origin: Timestamp, regime: &Regime) -> Self {
        let Some((limit, stale_at)) = regime.limit.zip(regime.expiry(age_origin)) else {
            return Self {
                from: time,
                ..Self::NEVER
            };
        };
        let step = regime.step.map_or(limit, |step| step.min(limit));
        Self {
            from: time,
            due_at: time + step,
            stale_at,
            by_outage: false,
        }
    }

    /// Ended no later than `time`, by something that was known at `known_at`.
    #[inline]
    fn cut(self, time: Timestamp, known_at: Timestamp) -> Self {
        Self {
            from: self.from.min(time),
            due_at: self.due_at.min(time),
            stale_at: self.stale_at.min(known_at),
            ..self
        }
    }
}

impl Trust<'_> {
    /// The observation on which the present Reading rests, and how it lapses.
    #[inline]
    pub(super) fn current(&self) -> Option<(Point, Lapse)> {
        let last = self.channel.usable.last()?;
        let regime = self.channel.regime();
        let Some(set_back) = self.channel.facts.set_back.filter(|_| regime.judges_age()) else {
            return Some((last, self.lapse(&last, regime)));
        };
        // What lies ahead of the clock came before it was set back, and is not current.
        let heard = set_back
            .heard
            .and_then(|heard| self.channel.usable.before(heard.next()));
        let (point, lapse) = match heard {
            Some(heard) => (heard, self.lapse(&heard, regime)),
            None => (
                last,
                Lapse {
                    by_outage: true,
                    ..Lapse::at(set_back.at.min(last.time))
                },
            ),
        };
        let has_passed_it = self.now >= last.time;
        Some((
            point,
            if has_passed_it {
                Lapse {
                    from: lapse.from.max(last.time),
                    ..lapse
                }
            } else {
                lapse
            },
        ))
    }

    /// How `point` lapses if no usable observation follows it.
    #[inline]
    pub(super) fn lapse(&self, point: &Point, regime: &Regime) -> Lapse {
        match regime.cadence {
            Cadence::OnChange => self.hold_lapse(point),
            _ => self.cut_by_bad(point, Lapse::by_age(point.time, point.age_origin(), regime)),
        }
    }

    #[inline]
    fn cut_by_bad(&self, point: &Point, lapse: Lapse) -> Lapse {
        match self.channel.bad.after(point) {
            Some(bad) => lapse.cut(bad.time, bad.age_origin()),
            None => lapse,
        }
    }

    /// How an on-change value lapses if no other replaces it.
    pub(super) fn hold_lapse(&self, point: &Point) -> Lapse {
        let lapse = self.cut_by_bad(point, self.source_lapse(point.time));
        match self.outage_after(point) {
            Some(from) if from <= lapse.stale_at => Lapse {
                by_outage: true,
                ..lapse.cut(from.max(point.time), from)
            },
            _ => lapse,
        }
    }

    /// The first end of a session, or long silence, of the source from `time` on.
    pub(super) fn source_lapse(&self, time: Timestamp) -> Lapse {
        let source = self.source();
        if let Some(session) = source.session_at(time) {
            let Some(end) = session.end else {
                return Lapse::NEVER;
            };
            return Lapse {
                stale_at: end.time.min(end.received),
                ..Lapse::at(end.time.max(time))
            };
        }
        let stretches = source.presence.stretches.spans();
        let mut last_sign = time;
        for stretch in &stretches[stretches.partition_point(|stretch| stretch.to < time)..] {
            let regime = self.holding_regime(stretch.from.previous());
            if stretch.from > last_sign && !regime.bridges(stretch.from - last_sign) {
                return Self::silence_after(last_sign, last_sign, regime);
            }
            last_sign = stretch.to;
        }
        let age_origin = last_sign.min(source.heard_at().unwrap_or(last_sign));
        Self::silence_after(last_sign, age_origin, self.holding_regime(Timestamp::MAX))
    }

    /// With neither a session nor a limit, nothing vouches for a value beyond its own moment.
    fn silence_after(last_sign: Timestamp, age_origin: Timestamp, regime: &Regime) -> Lapse {
        Lapse::by_age(
            last_sign,
            age_origin,
            &Regime {
                limit: regime.limit.or(Some(Duration::ZERO)),
                ..*regime
            },
        )
    }

    /// The regime that says how long the source may be quiet at `time`.
    fn holding_regime(&self, time: Timestamp) -> &Regime {
        Some(self.channel.regime_at(time))
            .filter(|regime| regime.cadence == Cadence::OnChange)
            .unwrap_or(self.channel.regime())
    }

    /// The start of the first outage in which a change to `point` could have been lost.
    fn outage_after(&self, point: &Point) -> Option<Timestamp> {
        let has_sessions = !self.source().sessions.is_empty();
        let is_prompt = point.received - point.time <= self.series.config().skew();
        let mut outages = self
            .series
            .listening
            .outages_from(point.age_origin())
            .iter();
        let cutting = outages.find(|outage| {
            let may_lose = has_sessions || self.channel.facts.delivery <= outage.loses;
            // A value that comes after the outage is heard again, even if its clock is a little slow.
            let is_heard_again = || {
                let is_latest = self
                    .channel
                    .usable
                    .after(point)
                    .is_none_or(|next| next.time > outage.from);
                point.received >= outage.span().to
                    && (point.time >= outage.from || is_prompt && is_latest)
            };
            may_lose && !is_heard_again()
        });
        cutting.map(|outage| outage.from)
    }

    /// From the last value set before `time` to its lapse.
    pub fn hold_before(&self, time: Timestamp) -> Option<Span> {
        let point = self.channel.usable.before(time)?;
        let lapse = self.hold_lapse(&point);
        Some(Span::new(
            point.time,
            if lapse.by_outage {
                lapse.stale_at.max(lapse.from)
            } else {
                lapse.from
            },
        ))
    }

    /// The moments at which the trust of what follows `time` may turn, in no order.
    pub fn turning_points(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
        let channel = self.channel;
        let lapse = channel
            .usable
            .before(time)
            .map(|held| self.lapse(&held, self.regime_after(&held)));
        let next_words =
            [&channel.usable, &channel.bad].map(|columns| columns.from(time).map(|next| next.time));
        let next_regime = channel
            .regimes_within(Span::since(time))
            .nth(1)
            .map(|(span, _)| span.from);
        let lapses = lapse
            .into_iter()
            .flat_map(|lapse| [lapse.from, lapse.due_at, lapse.stale_at.previous()]);
        lapses
            .chain(next_words.into_iter().flatten())
            .chain(next_regime)
    }
}
