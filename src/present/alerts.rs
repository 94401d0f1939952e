//! What cannot be trusted right now: one message for each cause.

use super::readings::{live_words, reason_words, why_unseen};
use super::{Presenter, Tone};
use crate::model::{ChannelId, Duration, GapReason, State, Timestamp, count_of, order};
use indexmap::IndexMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Alert {
    pub tone: Tone,
    pub text: String,
    /// The same without its running figure, so that it changes only when the state does.
    pub summary: String,
    /// The id of the first channel that it concerns.
    pub channel: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Gap(GapReason),
    Unseen,
    Uncertain,
    Limit(ChannelId),
}

impl Presenter<'_> {
    /// Worst first.
    pub fn alerts(&self) -> Vec<Alert> {
        let mut groups = IndexMap::<_, Vec<ChannelId>, foldhash::fast::RandomState>::default();
        for channel in self.query.channels() {
            let Some(cause) = self.cause(channel) else {
                continue;
            };
            // A disconnection is nobody's, so it is one message for all sources.
            let source = (cause != Cause::Gap(GapReason::Disconnected))
                .then(|| self.query.info(channel).source);
            groups.entry((cause, source)).or_default().push(channel);
        }
        let mut alerts: Vec<_> = groups
            .into_iter()
            .map(|((cause, _), channels)| self.alert(cause, &channels))
            .collect();
        order::sort_by_key(&mut alerts, |alert| std::cmp::Reverse(alert.tone));
        alerts
    }

    fn cause(&self, channel: ChannelId) -> Option<Cause> {
        let glance =
            Some(self.query.glance(channel, self.now())).filter(|glance| !glance.is_retired)?;
        match glance.reading.state() {
            State::Stale {
                reason: GapReason::Awaiting,
                ..
            }
            | State::Unjudged { .. }
            | State::NotLoaded => None,
            State::Stale { reason, .. } => Some(Cause::Gap(reason)),
            State::Unseen => Some(why_unseen(&glance).map_or(Cause::Unseen, Cause::Gap)),
            State::Live { value, .. } => match live_words(&glance, value).0 {
                Tone::Uncertain => Some(Cause::Uncertain),
                Tone::Alarm => Some(Cause::Limit(channel)),
                _ => None,
            },
        }
    }

    fn alert(&self, cause: Cause, channels: &[ChannelId]) -> Alert {
        let (query, first) = (self.query, channels[0]);
        let info = query.info(first);
        let source = &info.source_name;
        let count = count_of(channels.len() as u64, "channel");
        let who = if channels.len() == 1 {
            self.title(first)
        } else {
            format!("{count} of {source}")
        };
        let last_seen = channels
            .iter()
            .filter_map(|channel| query.reading(*channel).state().observed_at())
            .max();
        let lasting = |since: Option<Timestamp>| {
            since
                .filter(|since| *since <= self.now())
                .map_or(String::new(), |since| {
                    format!(" for {}", (self.now() - since).as_age())
                })
        };
        let alert = |tone, start: String, figure: String, end: &str| Alert {
            tone,
            text: format!("{start}{figure}{end}"),
            summary: start + end,
            channel: info.id.clone(),
        };
        let plain = |tone, text| alert(tone, text, String::new(), "");
        match cause {
            Cause::Gap(GapReason::Disconnected) => plain(
                Tone::Disconnected,
                format!("{count} unheard since a disconnection"),
            ),
            Cause::Gap(GapReason::SourceSilent) => alert(
                Tone::Stale,
                format!("{source} silent"),
                lasting(query.heard_at(info.source)),
                &format!(", {count}"),
            ),
            Cause::Gap(GapReason::Silent) => alert(
                Tone::Stale,
                format!("{who} silent"),
                lasting(last_seen),
                &format!(", though {source} is alive"),
            ),
            Cause::Gap(GapReason::ClockAhead) => {
                let minutes = query
                    .clock_ahead(info.source)
                    .map(|ahead| (ahead + Duration::MINUTE / 2) / Duration::MINUTE);
                let ahead = minutes.map_or(String::new(), |minutes| {
                    Duration::minutes(minutes).in_words() + " "
                });
                plain(
                    Tone::Stale,
                    format!("{who}: clock {ahead}ahead, readings set aside"),
                )
            }
            Cause::Gap(GapReason::ClockReset) => plain(
                Tone::Stale,
                format!("{who}: clock reset, readings set aside"),
            ),
            Cause::Gap(reason) => {
                let words = reason_words(reason, query.reading(first).status());
                alert(
                    Tone::of(reason),
                    format!("{who}: {words}"),
                    lasting(last_seen),
                    "",
                )
            }
            Cause::Unseen => plain(Tone::Unknown, format!("{who} never seen")),
            Cause::Uncertain => plain(Tone::Uncertain, format!("{who}: uncertain quality")),
            Cause::Limit(_) => {
                let shown = self.current(first);
                alert(
                    Tone::Alarm,
                    format!("{who} {}", shown.state),
                    format!(": {}", shown.value),
                    "",
                )
            }
        }
    }
}
