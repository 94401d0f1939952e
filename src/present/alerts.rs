//! What cannot be trusted right now: one message for each cause.

use super::words::age;
use super::{Lens, Tone, reason_words};
use crate::model::order;
use crate::model::time::say_duration;
use crate::model::{GapReason, State, count_of};
use crate::series::Channel;
use indexmap::IndexMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Alert {
    pub tone: Tone,
    pub text: String,
    /// The same without its running age, so that it changes only when the state does.
    pub summary: String,
    /// The first channel it concerns.
    pub channel: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Gap(GapReason),
    Unseen,
    Uncertain,
    Limit(usize),
}

impl Lens<'_> {
    /// Worst first.
    pub fn alerts(&self) -> Vec<Alert> {
        let site = self.site();
        let mut groups = IndexMap::<_, Vec<usize>, foldhash::fast::RandomState>::default();
        for (index, channel) in site.channels.iter().enumerate().filter(|(_, channel)| self.now < channel.until()) {
            let reading = site.reading(channel, self.now);
            let limits = channel.settings.limits;
            let is_outside =
                |level: f64| limits.high.is_some_and(|high| level > high) || limits.low.is_some_and(|low| level < low);
            let cause = match reading.state() {
                State::Stale { reason: GapReason::Awaiting, .. } | State::Unjudged { .. } => continue,
                State::Stale { reason, .. } => Cause::Gap(reason),
                State::Unseen if channel.counts.future > 0 => Cause::Gap(GapReason::ClockAhead),
                State::Unseen if !channel.bad.is_empty() => Cause::Gap(GapReason::BadQuality),
                State::Unseen => Cause::Unseen,
                State::Live { .. } if reading.quality() == crate::Quality::Uncertain => Cause::Uncertain,
                State::Live { value: Some(value), .. } if is_outside(value.level()) => Cause::Limit(index),
                State::Live { .. } => continue,
            };
            let source = &site.sources[channel.source];
            let is_source_back = || {
                source
                    .heard_at()
                    .zip(channel.limit())
                    .is_some_and(|(heard_at, limit)| self.now - heard_at <= limit + channel.allowance())
            };
            let cause = if cause == Cause::Gap(GapReason::SourceSilent) && is_source_back() {
                Cause::Gap(GapReason::Silent)
            } else {
                cause
            };
            groups
                .entry((cause, (cause != Cause::Gap(GapReason::Disconnected)).then_some(channel.source)))
                .or_default()
                .push(index);
        }
        let mut alerts: Vec<_> =
            groups.into_iter().map(|((cause, _), channels)| self.alert(cause, &channels)).collect();
        order::sort_by_key(&mut alerts, |alert| std::cmp::Reverse(alert.tone));
        alerts
    }

    fn alert(&self, cause: Cause, channels: &[usize]) -> Alert {
        let site = self.site();
        let first: &Channel = &site.channels[channels[0]];
        let (source, count) = (&site.sources[first.source], count_of(channels.len() as u64, "channel"));
        let who = if channels.len() == 1 { self.title(first) } else { format!("{count} of {}", source.name) };
        let last_seen = channels.iter().filter_map(|channel| site.channels[*channel].usable.last_time()).max();
        let lasting =
            |since: Option<i64>| since.map_or(String::new(), |since| format!(" for {}", age(self.now - since)));
        let (tone, start, duration, end) = match cause {
            Cause::Gap(GapReason::Disconnected) => {
                (Tone::Disconnected, format!("{count} unheard since a disconnection"), String::new(), String::new())
            }
            Cause::Gap(GapReason::SourceSilent) => {
                (Tone::Stale, format!("{} silent", source.name), lasting(source.heard_at()), format!(", {count}"))
            }
            Cause::Gap(GapReason::Silent) => {
                (Tone::Stale, format!("{who} silent"), lasting(last_seen), format!(", though {} is alive", source.name))
            }
            Cause::Gap(GapReason::ClockAhead) => {
                let ahead = source
                    .ran_ahead
                    .map_or(String::new(), |ahead| say_duration((ahead + 30_000) / 60_000 * 60_000) + " ");
                (Tone::Stale, format!("{who}: clock {ahead}ahead, readings set aside"), String::new(), String::new())
            }
            Cause::Gap(reason) => {
                let status = site.reading(first, self.now).status().map(String::from);
                (
                    Tone::of(reason),
                    format!("{who}: {}", reason_words(reason, status.as_deref())),
                    lasting(last_seen),
                    String::new(),
                )
            }
            Cause::Unseen => (Tone::Unknown, format!("{who} never seen"), String::new(), String::new()),
            Cause::Uncertain => (Tone::Uncertain, format!("{who}: uncertain quality"), String::new(), String::new()),
            Cause::Limit(_) => {
                let shown = self.current(first);
                (Tone::Alarm, format!("{who} {}", shown.state), format!(": {}", shown.value), String::new())
            }
        };
        Alert { tone, text: format!("{start}{duration}{end}"), summary: start + &end, channel: channels[0] }
    }
}
