use super::Lens;
use crate::model::time::{SECOND, say_duration};
use crate::model::{Gap, GapReason, Millis, Quality, Reading, State, Value};
use crate::series::{Cadence, Channel};

/// How a value is set apart. Each has its own shape as well as its own colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    #[default]
    Live,
    Delayed,
    Unknown,
    Uncertain,
    Disconnected,
    Stale,
    Bad,
    Alarm,
}

impl Tone {
    pub fn name(self) -> &'static str {
        ["live", "delayed", "unknown", "uncertain", "disconnected", "stale", "bad", "alarm"][self as usize]
    }

    pub fn of(reason: GapReason) -> Self {
        match reason {
            GapReason::Disconnected => Self::Disconnected,
            GapReason::BadQuality => Self::Bad,
            GapReason::Awaiting => Self::Delayed,
            GapReason::ClockAhead | GapReason::SourceSilent | GapReason::Silent => Self::Stale,
        }
    }
}

/// A Reading in words.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown {
    pub tone: Tone,
    /// With its unit.
    pub value: String,
    pub state: &'static str,
    pub detail: String,
}

impl std::fmt::Display for Shown {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}, {}, {}", self.state, self.value, self.detail)
    }
}

/// About five significant digits, but never fewer than the whole part has.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size != 0.0 && !(1e-4..1e12).contains(&size) {
        return format!("{value:.3e}");
    }
    let text = format!("{value:.*}", [1e4, 1e3, 1e2, 10.0, 1.0, 0.1, 0.01].iter().filter(|step| size < **step).count());
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// Never rounds up to 100% or down to 0%.
pub fn percent(share: f64) -> String {
    match share {
        ..=0.0 | 1.0.. => format!("{:.0}%", 100.0 * share),
        ..0.01 => "under 1%".into(),
        0.99.. => format!("{:.1}%", (1000.0 * share).floor() / 10.0),
        _ => format!("{:.0}%", 100.0 * share),
    }
}

pub fn reason_words(reason: GapReason, status: Option<&str>) -> String {
    match (reason, status) {
        (GapReason::BadQuality, Some(status)) => return format!("bad quality ({status})"),
        (GapReason::BadQuality, None) => "bad quality",
        (GapReason::Disconnected, _) => "disconnected",
        (GapReason::ClockAhead, _) => "clock ahead",
        (GapReason::Awaiting, _) => "delayed",
        (GapReason::SourceSilent, _) => "source silent",
        (GapReason::Silent, _) => "sensor silent",
    }
    .into()
}

pub(super) fn with_unit(value: Option<Value>, channel: &Channel) -> String {
    match value {
        None => "event".into(),
        Some(Value::Boolean(on)) => if on { "on" } else { "off" }.into(),
        Some(Value::Number(value)) => format!("{} {}", number(value), channel.unit()).trim_end().into(),
    }
}

/// Whole seconds, so that a live age does not flicker.
pub(super) fn age(duration: Millis) -> String {
    say_duration(duration / SECOND * SECOND)
}

impl Lens<'_> {
    pub fn current(&self, channel: &Channel) -> Shown {
        self.show(channel, &self.site().reading(channel, self.now), None)
    }

    /// The Reading at `time`, never the nearest point.
    pub fn at(&self, channel: &Channel, time: Millis) -> Shown {
        if self.site().unloaded.contains(time) {
            return Shown {
                tone: Tone::Unknown,
                value: "–".into(),
                state: "not loaded",
                detail: "this history is not in memory".into(),
            };
        }
        if time > self.now && channel.usable.last_time().is_none_or(|last| time > last) {
            return Shown {
                tone: Tone::Unknown, value: "–".into(), state: "unknown", detail: "in the future".into()
            };
        }
        self.show(channel, &self.site().reading_at(channel, time, self.now), Some(time))
    }

    fn show(&self, channel: &Channel, reading: &Reading, past: Option<Millis>) -> Shown {
        let seen = |observed_at: Millis| match past {
            Some(_) => format!("observed {}", self.when(observed_at)),
            None if channel.cadence() == Cadence::OnChange => format!("changed {}", self.when(observed_at)),
            None if !self.is_present => format!("seen {}", self.when(observed_at)),
            None if self.now - observed_at < 2 * SECOND => "just now".into(),
            None => format!("{} ago", age(self.now - observed_at)),
        };
        let (tone, value, state, detail) = match reading.state() {
            State::Unseen if reading.quality() == Quality::Bad => {
                (Tone::Bad, None, "unknown", reason_words(GapReason::BadQuality, reading.status()))
            }
            State::Unseen if channel.counts.future > 0 => {
                (Tone::Stale, None, "unknown", reason_words(GapReason::ClockAhead, None))
            }
            State::Unseen => {
                (Tone::Unknown, None, "unknown", if past.is_some() { "not seen yet" } else { "never seen" }.into())
            }
            State::Unjudged { value, observed_at } if channel.cadence() == Cadence::Events => {
                (Tone::Delayed, Some(value), "last event", seen(observed_at))
            }
            State::Unjudged { value, observed_at } => {
                (Tone::Unknown, Some(value), "unknown", format!("{}, no interval yet", seen(observed_at)))
            }
            State::Stale { value, observed_at, .. } if channel.until() <= past.unwrap_or(self.now) => {
                (Tone::Delayed, Some(value), "retired", seen(observed_at))
            }
            State::Stale { value, observed_at, reason: GapReason::Awaiting } => {
                (Tone::Delayed, Some(value), "delayed", seen(observed_at))
            }
            State::Stale { value, observed_at, reason } => (
                Tone::of(reason),
                Some(value),
                "stale",
                format!("{}, {}", reason_words(reason, reading.status()), seen(observed_at)),
            ),
            State::Live { value, observed_at } => {
                let (limits, level) = (channel.settings.limits, value.map_or(f64::NAN, Value::level));
                let stamped = if channel.stamped_on_arrival { ", timed on arrival" } else { "" };
                let (tone, state, note) =
                    match (limits.high.filter(|high| level > *high), limits.low.filter(|low| level < *low)) {
                        _ if reading.quality() == Quality::Uncertain => {
                            (Tone::Uncertain, "uncertain", reading.status().map(String::from))
                        }
                        (Some(high), _) => (Tone::Alarm, "high", Some(format!("above {}", number(high)))),
                        (_, Some(low)) => (Tone::Alarm, "low", Some(format!("below {}", number(low)))),
                        _ => (Tone::Live, "live", None),
                    };
                (
                    tone,
                    Some(value),
                    state,
                    format!("{}{}{stamped}", note.map_or(String::new(), |note| note + ", "), seen(observed_at)),
                )
            }
        };
        Shown { tone, value: value.map_or("–".into(), |value| with_unit(value, channel)), state, detail }
    }

    /// A channel's label, with its source where the label alone may not tell.
    pub fn title(&self, channel: &Channel) -> String {
        match &channel.settings.label {
            Some(label) => label.clone(),
            None if channel.name() == channel.source_name() => channel.name().into(),
            None => channel.id.clone(),
        }
    }

    /// `90 min, sensor silent`
    pub fn gap_words(&self, gap: &Gap) -> (String, String) {
        let length = gap.span(self.now).length();
        (
            if gap.to.is_some() { say_duration(length) } else { age(length) },
            reason_words(gap.reason, gap.status.as_deref()),
        )
    }

    /// The value that a gap follows: `last 4.2 mm/s at 02:10:00`.
    pub fn last_before(&self, channel: &Channel, gap: &Gap) -> Option<String> {
        let point = channel.usable.before(gap.from + 1)?;
        Some(format!("last {} at {}", with_unit(point.value(), channel), self.local(point.time).seconds()))
    }
}
