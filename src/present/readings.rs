//! Readings and gaps in words.

use super::Presenter;
use super::numbers::{DASH, number, with_unit};
use crate::model::{ChannelId, Duration, Gap, GapReason, Quality, State, Timestamp, Value};
use crate::query::{Cadence, Glance, LastChange};

/// An age under this is "just now".
const JUST_NOW: Duration = Duration::seconds(2);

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
        match self {
            Self::Live => "live",
            Self::Delayed => "delayed",
            Self::Unknown => "unknown",
            Self::Uncertain => "uncertain",
            Self::Disconnected => "disconnected",
            Self::Stale => "stale",
            Self::Bad => "bad",
            Self::Alarm => "alarm",
        }
    }

    pub fn of(reason: GapReason) -> Self {
        match reason {
            GapReason::Disconnected => Self::Disconnected,
            GapReason::BadQuality => Self::Bad,
            GapReason::Awaiting => Self::Delayed,
            GapReason::ClockAhead
            | GapReason::ClockReset
            | GapReason::SourceSilent
            | GapReason::Silent => Self::Stale,
        }
    }

    /// Whether a number in this tone can be taken as it stands.
    pub fn is_trusted(self) -> bool {
        matches!(self, Self::Live | Self::Delayed | Self::Alarm)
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

impl Shown {
    fn without_value(tone: Tone, state: &'static str, detail: impl Into<String>) -> Self {
        Self {
            tone,
            value: DASH.into(),
            state,
            detail: detail.into(),
        }
    }

    fn never_seen() -> Self {
        Self::without_value(Tone::Unknown, "unknown", "never seen")
    }
}

impl std::fmt::Display for Shown {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}, {}, {}", self.state, self.value, self.detail)
    }
}

pub fn reason_words(reason: GapReason, status: Option<&str>) -> String {
    let words = match reason {
        GapReason::BadQuality => "bad quality",
        GapReason::Disconnected => "disconnected",
        GapReason::ClockAhead => "clock ahead",
        GapReason::ClockReset => "clock reset",
        GapReason::Awaiting => "delayed",
        GapReason::SourceSilent => "source silent",
        GapReason::Silent => "sensor silent",
    };
    match status.filter(|_| reason == GapReason::BadQuality) {
        Some(status) => format!("{words} ({status})"),
        None => words.into(),
    }
}

/// Why a channel with no usable observation has none, if it has sent anything.
pub fn why_unseen(glance: &Glance) -> Option<GapReason> {
    let is_bad = glance.reading.quality() == Quality::Bad;
    is_bad
        .then_some(GapReason::BadQuality)
        .or(glance.set_aside_for)
}

/// The tone, state and note of a live value.
pub fn live_words(glance: &Glance, value: Option<Value>) -> (Tone, &'static str, Option<String>) {
    if glance.reading.quality() == Quality::Uncertain {
        return (
            Tone::Uncertain,
            "uncertain",
            glance.reading.status().map(String::from),
        );
    }
    let (limits, level) = (glance.info.limits, value.map_or(f64::NAN, Value::level));
    match (
        limits.high.filter(|high| level > *high),
        limits.low.filter(|low| level < *low),
    ) {
        (Some(high), _) => (Tone::Alarm, "high", Some(format!("above {}", number(high)))),
        (_, Some(low)) => (Tone::Alarm, "low", Some(format!("below {}", number(low)))),
        (None, None) => (Tone::Live, "live", None),
    }
}

impl Presenter<'_> {
    pub fn current(&self, channel: ChannelId) -> Shown {
        let glance = self.query.glance(channel, self.now());
        show(&glance, "never seen", |observed_at| {
            self.age_words(channel, &glance, observed_at)
        })
    }

    /// The Reading at `time`, never the nearest point.
    pub fn at(&self, channel: ChannelId, time: Timestamp) -> Shown {
        let unseen = if time > self.now() {
            "in the future"
        } else {
            "not seen yet"
        };
        show(&self.query.glance(channel, time), unseen, |observed_at| {
            format!("observed {}", self.when(observed_at))
        })
    }

    fn age_words(&self, channel: ChannelId, glance: &Glance, observed_at: Timestamp) -> String {
        let age = self.now() - observed_at;
        match glance.cadence {
            Cadence::OnChange => match self.query.last_change(channel, observed_at) {
                LastChange::At(time) => format!("changed {}", self.when(time)),
                LastChange::NoLaterThan(time) => format!("unchanged since {}", self.when(time)),
            },
            // After the clock is set back, an old observation may be dated later than now.
            _ if !self.is_present
                || age < -JUST_NOW && !matches!(glance.reading.state(), State::Live { .. }) =>
            {
                format!("seen {}", self.when(observed_at))
            }
            _ if age < JUST_NOW => "just now".into(),
            _ => format!("{} ago", age.as_age()),
        }
    }

    /// A channel's title and current Reading. One that the feed has not named is never seen.
    pub fn titled(&self, id: &str) -> (String, Shown) {
        match self.query.find_channel(id) {
            Some(channel) => (self.title(channel), self.current(channel)),
            None => (id.into(), Shown::never_seen()),
        }
    }

    /// A channel's label, or else its id unless that would say the same twice.
    pub fn title(&self, channel: ChannelId) -> String {
        let info = self.query.info(channel);
        match &info.label {
            Some(label) => label.clone(),
            None if info.name == info.source_name => info.name.clone(),
            None => info.id.clone(),
        }
    }

    /// How long it lasted, and why: `90 min` and `sensor silent`.
    pub fn gap_words(&self, gap: &Gap) -> (String, String) {
        let length = gap.span(self.now()).length();
        let length = if gap.to.is_some() {
            length.in_words()
        } else {
            length.as_age()
        };
        (length, reason_words(gap.reason, gap.status.as_deref()))
    }

    /// The value that a gap follows: `last 4.2 mm/s at 02:10:00`.
    pub fn last_before(&self, channel: ChannelId, gap: &Gap) -> Option<String> {
        let last = self.query.last_before(channel, gap)?;
        Some(format!(
            "last {} at {}",
            with_unit(last.value, &self.query.info(channel)),
            self.local(last.time).seconds()
        ))
    }
}

/// `seen` words the time of the observation, and `unseen` its absence.
fn show(glance: &Glance, unseen: &str, seen: impl Fn(Timestamp) -> String) -> Shown {
    let status = glance.reading.status();
    let (tone, value, state, detail) = match glance.reading.state() {
        State::NotLoaded => {
            return Shown::without_value(
                Tone::Unknown,
                "not loaded",
                "this history is not in memory",
            );
        }
        State::Unseen => {
            return match why_unseen(glance) {
                Some(reason) => {
                    Shown::without_value(Tone::of(reason), "unknown", reason_words(reason, status))
                }
                None => Shown::without_value(Tone::Unknown, "unknown", unseen),
            };
        }
        State::Unjudged { value, observed_at } if glance.cadence == Cadence::Events => {
            (Tone::Delayed, value, "last event", seen(observed_at))
        }
        State::Unjudged { value, observed_at } => (
            Tone::Unknown,
            value,
            "unknown",
            format!("{}, no interval yet", seen(observed_at)),
        ),
        State::Stale {
            value, observed_at, ..
        } if glance.is_retired => (Tone::Delayed, value, "retired", seen(observed_at)),
        State::Stale {
            value,
            observed_at,
            reason: GapReason::Awaiting,
        } => (Tone::Delayed, value, "delayed", seen(observed_at)),
        State::Stale {
            value,
            observed_at,
            reason,
        } => (
            Tone::of(reason),
            value,
            "stale",
            format!("{}, {}", reason_words(reason, status), seen(observed_at)),
        ),
        State::Live { value, observed_at } => {
            let (tone, state, note) = live_words(glance, value);
            let stamped = glance
                .is_stamped_on_arrival
                .then(|| "timed on arrival".into());
            let parts: Vec<_> = [note, Some(seen(observed_at)), stamped]
                .into_iter()
                .flatten()
                .collect();
            (tone, value, state, parts.join(", "))
        }
    };
    Shown {
        tone,
        value: with_unit(value, &glance.info),
        state,
        detail,
    }
}
