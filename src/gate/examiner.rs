//! How one source stands with one window.
//!
//! A source satisfies a window when each of its channels meets its [`Requirement`], and there is
//! some evidence for the window as a whole. An examination stops at the first channel that falls
//! short and later resumes there, which keeps the cost per observation flat in the channels.

use super::Verdict;
use super::policy::{ChannelRule, Policy, Rules};
use super::requirement::{Pace, Requirement};
use crate::model::{ChannelId, Duration, SourceId, Span, Timestamp};
use crate::series::SeriesSet;

/// Where nothing says when a source's events were due, an outage of this part of a window may have
/// hidden them all. It is a tenth.
const DEAF_PARTS_TO_EXCUSE: i64 = 10;

/// How far an examination has got, and what it has seen on the way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The channels before this position meet their requirements.
    pub met: u32,
    has_observation: bool,
    has_slow_channel: bool,
    /// A channel from which something is expected inside every window.
    has_prompt_channel: bool,
    /// Some requirement was met on trust that a later silence would take back.
    pub is_provisional: bool,
}

impl Progress {
    /// Whether only `completeUntil` can be the source's evidence.
    pub fn lacks_observation(&self) -> bool {
        !self.has_observation && !self.is_all_slow()
    }

    fn is_all_slow(&self) -> bool {
        self.has_slow_channel && !self.has_prompt_channel
    }
}

/// Looks at one window, or at the first of a run.
#[derive(Clone, Copy)]
pub struct Examiner<'a> {
    pub series: &'a SeriesSet,
    pub policy: &'a Policy,
    pub rules: &'a Rules,
    pub window: Span,
    pub now: Timestamp,
}

impl<'a> Examiner<'a> {
    #[inline]
    pub fn new(series: &'a SeriesSet, policy: &'a Policy, run: Span, now: Timestamp) -> Self {
        let rules = policy.rules_at(series, run.from);
        Self {
            series,
            policy,
            rules,
            window: policy.tiling().first_of(run),
            now,
        }
    }

    #[inline]
    pub fn requirement(&self, id: ChannelId) -> Option<Requirement> {
        Requirement::of(
            self.series.channel(id),
            self.rules.channel(id),
            self.rules.terms.coverage,
            self.window,
        )
    }

    /// The channels of a source that count for the window.
    pub fn requirements(
        self,
        source: SourceId,
    ) -> impl Iterator<Item = (ChannelId, Requirement)> + 'a {
        let channels = self.series.source(source).channels().iter();
        channels.filter_map(move |id| Some((*id, self.requirement(*id)?)))
    }

    /// Whether the channel is neither optional nor retired.
    #[inline]
    pub fn counts(&self, id: ChannelId) -> bool {
        self.rules.counts(id) && self.window.from < self.series.channel(id).until()
    }

    #[inline]
    pub fn is_required(&self, source: SourceId) -> bool {
        // A source with only optional or retired channels could never satisfy a window.
        let mut channels = self
            .series
            .source(source)
            .channels()
            .iter()
            .filter(|id| self.is_of_these_rules(**id))
            .peekable();
        self.policy
            .requires_during(self.rules, self.series, source)
            .contains(self.window.from)
            && (channels.peek().is_none() || channels.any(|id| self.counts(*id)))
    }

    /// A channel that only some other configuration lists, and that was never heard, does not exist.
    fn is_of_these_rules(&self, id: ChannelId) -> bool {
        self.rules.channel(id) != ChannelRule::Unlisted
            || self.series.channel(id).facts().named_at.is_some()
    }

    /// Whether a channel meets its requirement. If so, notes what it adds to its source's evidence.
    #[inline]
    pub fn check(&self, id: ChannelId, progress: &mut Progress) -> bool {
        let Some(requirement) = self.requirement(id) else {
            return true;
        };
        if requirement
            .shortfall(self.series.trust(id, self.now))
            .is_some()
        {
            return false;
        }
        self.note(id, &requirement, progress);
        true
    }

    #[inline]
    fn note(&self, id: ChannelId, requirement: &Requirement, progress: &mut Progress) {
        progress.is_provisional |= requirement.is_provisional();
        match requirement.pace {
            Pace::Slow => progress.has_slow_channel = true,
            Pace::Events | Pace::Unknown | Pace::Fast { .. } => progress.has_prompt_channel = true,
            Pace::Newcomer => {}
        }
        progress.has_observation =
            progress.has_observation || self.series.channel(id).count(self.window) > 0;
    }

    /// Whether anything of the source speaks for the window, whatever its channels lack.
    pub fn has_evidence(self, source: SourceId, has_ended: bool) -> bool {
        let mut progress = Progress::default();
        for (id, requirement) in self.requirements(source) {
            self.note(id, &requirement, &mut progress);
        }
        self.is_evidence(source, &progress, has_ended)
    }

    #[inline]
    fn is_evidence(&self, source: SourceId, progress: &Progress, has_ended: bool) -> bool {
        // Slow channels leave no mark in most windows, so it is their trust up to the end that counts.
        if progress.is_all_slow() {
            return has_ended;
        }
        progress.has_observation
            || self.series.source(source).complete_until() >= Some(self.window.to)
    }

    /// Carries an examination on, as far as it can go. Returns whether the source is satisfied.
    #[inline]
    pub fn carry_on(&self, source: SourceId, progress: &mut Progress, has_ended: bool) -> bool {
        for id in &self.series.source(source).channels()[progress.met as usize..] {
            if !self.check(*id, progress) {
                return false;
            }
            progress.met += 1;
        }
        self.is_evidence(source, progress, has_ended)
    }

    /// Whether nobody listening explains all that an unsatisfied source lacks.
    pub fn is_excused(&self, source: SourceId, progress: &Progress) -> bool {
        let listening = self.series.listening();
        let heard = listening.heard_for(self.window);
        if !heard.is_positive() {
            return true;
        }
        if heard == self.window.length() && listening.outages.is_empty() {
            return false;
        }
        let channels = &self.series.source(source).channels()[progress.met as usize..];
        let is_much_unheard =
            (self.window.length() - heard) * DEAF_PARTS_TO_EXCUSE >= self.window.length();
        let is_explained = |id: &ChannelId| match self.requirement(*id) {
            Some(requirement) if requirement.pace == Pace::Unknown => {
                is_much_unheard
                    || requirement
                        .shortfall(self.series.trust(*id, self.now))
                        .is_none()
            }
            Some(requirement) => {
                requirement.is_met_but_for_outages(self.series.trust(*id, self.now))
            }
            None => true,
        };
        if channels.is_empty() {
            is_much_unheard
        } else {
            channels.iter().all(is_explained)
        }
    }

    /// A deadline counts only time in which somebody listened.
    #[inline]
    pub fn deadline(&self, verdict: &Verdict) -> Timestamp {
        self.series
            .listening()
            .after_hearing_for(verdict.close(), self.rules.terms.deadline)
    }

    /// When a closed window falls due. `None` while an outage holds up one that a source would be
    /// blamed for.
    pub fn due_at(&self, verdict: &Verdict) -> Option<Timestamp> {
        let listening = self.series.listening();
        let due = self.deadline(verdict);
        let is_held_up = verdict.has_blame()
            && listening
                .open_outage()
                .is_some_and(|outage| outage.from < due);
        (!is_held_up).then_some(due)
    }

    /// The largest allowance among the channels that the window waits for.
    pub fn close_after(&self) -> Duration {
        let mut longest = Duration::ZERO;
        for source in self
            .series
            .source_ids()
            .filter(|source| self.is_required(*source))
        {
            for id in self.series.source(source).channels() {
                let allowance = self.series.channel(*id).allowance();
                if allowance > longest
                    && self.requirement(*id).is_some_and(|owed| owed.holds_close())
                {
                    longest = allowance;
                }
            }
        }
        longest
    }

    /// Where the windows from this one on may stop being alike, for reasons that concern no source.
    pub fn alike_until(&self, close_after: Duration) -> Timestamp {
        let listening = self.series.listening();
        let outages = listening
            .outages_from(self.window.from)
            .iter()
            .take(2)
            .map(|outage| outage.span());
        let edges = outages.flat_map(|outage| [outage.from - close_after, outage.from, outage.to]);
        let moments = edges
            .chain(listening.began)
            .chain(self.series.configs().boundaries());
        self.policy.tiling().run_end(self.window, moments)
    }

    /// Where the windows from this one on may stop being alike, as to a source and these channels.
    pub fn alike_for(
        &self,
        source: SourceId,
        channels: &[ChannelId],
        close_after: Duration,
    ) -> Timestamp {
        let waits = [close_after, self.rules.terms.debounce];
        let required = self.policy.requires_during(self.rules, self.series, source);
        let own = [required.from, required.to]
            .into_iter()
            .chain(self.series.source(source).complete_until());
        let channels = if required.contains(self.window.from) {
            channels
        } else {
            &[]
        };
        let of_channels = channels.iter().flat_map(|id| {
            let turns = self
                .series
                .trust(*id, self.now)
                .turning_points(self.window.from);
            // Provisional trust is confirmed at the release, which comes some time after the end.
            let stale_at = self.series.trust(*id, self.now).stale_at().into_iter();
            let last_ends =
                stale_at.flat_map(move |stale_at| waits.map(|wait| stale_at.previous() - wait));
            turns
                .chain(last_ends)
                .chain([self.series.channel(*id).until()])
        });
        self.policy
            .tiling()
            .run_end(self.window, own.chain(of_channels))
    }
}
