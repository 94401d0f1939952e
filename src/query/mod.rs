//! Questions about an engine, and their answers.
//!
//! Views, exports and HTTP read through a [`Query`] and never touch an engine. A query changes
//! nothing and loads nothing. Its answers are owned, and where history is not loaded they say so:
//! they are never zero, empty or "on time" for that reason.

mod channels;
mod grid;
mod report;
mod rows;
mod trace;
mod windows;

pub use crate::engine::Rejection;
pub use crate::gate::{Shortfall, Standing, Terms, Tiling, WindowState};
pub use crate::series::{Cadence, ChannelInfo, Counts, Extent, Oddity, Summary};
pub use channels::{ChannelDetail, Example, Glance, IntervalChange, LastChange};
pub use grid::{Cell, CellState};
pub use report::{ChannelReport, LatenessReport, Report, SourceCount, SourceReport, WindowReport};
pub use rows::{ObservationRow, Row};
pub use trace::{Band, Chart, Imprint, TimeAxis, Trace};
pub use windows::{Evidence, Lack, WindowBrief, WindowDetail, WindowSource};

use crate::engine::{Judge, Knowledge, Replica};
use crate::model::{ChannelId, Config, Duration, Reading, SourceId, Span, Timestamp};
use crate::series::{SeriesSet, Trust};
use std::sync::Arc;

/// So many observations from over a year before the rest are not where the history starts.
const MOST_STRAYS: usize = 16;
const YEAR: Duration = Duration::days(365);
/// A clock that is off by less than this is not worth a word.
const NOTICEABLE_CLOCK_ERROR: Duration = Duration::seconds(30);

/// One engine at one moment.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    known: Knowledge<'a>,
}

impl Judge {
    pub fn query(&self) -> Query<'_> {
        Query {
            known: self.knowledge(),
        }
    }

    /// The current Reading of `source/channel`, if that channel is known.
    pub fn reading(&self, id: &str) -> Option<Reading> {
        let query = self.query();
        query.find_channel(id).map(|channel| query.reading(channel))
    }

    pub fn report(&self) -> Report {
        self.query().report(Span::ALL)
    }
}

impl Replica {
    pub fn query(&self) -> Query<'_> {
        Query {
            known: self.knowledge(),
        }
    }
}

impl<'a> Query<'a> {
    /// With Readings aged to `now`, if that is later than the engine has been told.
    pub fn aged_to(mut self, now: Timestamp) -> Self {
        self.known.now = self.known.now.max(now);
        self
    }

    #[inline(always)]
    pub fn now(&self) -> Timestamp {
        self.known.now
    }

    /// The configuration in force.
    pub fn config(&self) -> &'a Config {
        self.series().config()
    }

    #[inline(always)]
    fn series(&self) -> &'a SeriesSet {
        self.known.series
    }

    #[inline(always)]
    fn trust(&self, channel: ChannelId) -> Trust<'a> {
        self.series().trust(channel, self.now())
    }

    /// In the order in which they were first named.
    pub fn channels(&self) -> impl Iterator<Item = ChannelId> + use<'a> {
        let series = self.series();
        series
            .channel_ids()
            .filter(move |id| series.channel(*id).is_known())
    }

    pub fn channels_of(&self, source: SourceId) -> impl Iterator<Item = ChannelId> + use<'a> {
        let series = self.series();
        series
            .source(source)
            .channels()
            .iter()
            .copied()
            .filter(move |id| series.channel(*id).is_known())
    }

    /// In the order in which they were first named.
    pub fn sources(&self) -> impl Iterator<Item = SourceId> + use<'a> {
        let series = self.series();
        series
            .source_ids()
            .filter(move |id| series.source(*id).is_known())
    }

    /// How many channels have ever been named, which is quick to tell.
    pub fn channels_named(&self) -> usize {
        self.series().channel_ids().len()
    }

    /// Finds a channel by its id, or by its own name where only one has it.
    pub fn find_channel(&self, id: &str) -> Option<ChannelId> {
        self.series().find_channel(id)
    }

    pub fn find_source(&self, name: &str) -> Option<SourceId> {
        self.series().find_source(name)
    }

    pub fn info(&self, channel: ChannelId) -> Arc<ChannelInfo> {
        self.series().channel(channel).info().clone()
    }

    pub fn source_name(&self, source: SourceId) -> &'a str {
        self.series().source(source).name()
    }

    /// When the source last gave a sign of life.
    pub fn heard_at(&self, source: SourceId) -> Option<Timestamp> {
        self.series().source(source).heard_at()
    }

    /// How far the source's clock seems to run ahead.
    pub fn clock_ahead(&self, source: SourceId) -> Option<Duration> {
        self.series().clock_ahead(source)
    }

    /// The parts of `span` whose history exists or existed, but is not in memory.
    pub fn not_loaded(&self, span: Span) -> Vec<Span> {
        self.series().unloaded().within(span).collect()
    }

    pub fn is_loaded(&self, time: Timestamp) -> bool {
        !self.series().unloaded().contains(time)
    }

    /// The parts of `span` so far in which nobody was listening.
    pub fn outages(&self, span: Span) -> Vec<Span> {
        let so_far = span.clip(Span::before(self.now()));
        self.series()
            .listening()
            .outages_within(so_far)
            .filter(|part| !part.is_empty())
            .collect()
    }

    /// Since when nobody has been listening, if that is so now.
    pub fn disconnected_since(&self) -> Option<Timestamp> {
        self.series()
            .listening()
            .open_outage()
            .map(|outage| outage.from)
    }

    /// From the first observation to the later of now and the last.
    pub fn extent(&self) -> Option<Span> {
        let channels = || self.channels().map(|id| self.series().channel(id));
        let columns = || channels().flat_map(|channel| [channel.usable(), channel.bad()]);
        let to = columns()
            .filter_map(|columns| columns.last_time())
            .fold(self.now(), Timestamp::max);
        let first_from = |time| {
            columns()
                .filter_map(|columns| columns.from(time))
                .map(|point| point.time)
                .min()
        };
        let mut from = first_from(Timestamp::MIN)?;
        let mut stray = from;
        for _ in 0..MOST_STRAYS {
            let Some(next) = (to - stray > YEAR)
                .then(|| first_from(stray.next()))
                .flatten()
            else {
                break;
            };
            if next - stray > YEAR.max((to - next) * 4) {
                from = next;
            }
            stray = next;
        }
        Some(Span::new(from, to))
    }

    pub fn rejected(&self) -> u64 {
        self.known.inbox.state().rejected
    }

    /// The latest rejected messages, newest first.
    pub fn rejections(&self) -> Vec<Rejection> {
        self.known.inbox.state().rejections.clone()
    }

    pub fn notices(&self) -> Vec<String> {
        self.known
            .inbox
            .state()
            .notices
            .iter()
            .map(|(_, text)| text.clone())
            .collect()
    }

    /// How far the listener's clock seems to be ahead, if every source seems off by about that much.
    pub fn suspected_clock_error(&self) -> Option<Duration> {
        let mut lags = vec![];
        for source in self.sources() {
            if let Some(ahead) = self.clock_ahead(source) {
                lags.push(-ahead);
                continue;
            }
            let mut least = None;
            for median in self
                .channels_of(source)
                .filter_map(|id| self.series().channel(id).lateness_percentile(50))
            {
                // One channel that is on time settles it, which spares a wide feed the rest.
                if median < NOTICEABLE_CLOCK_ERROR {
                    return None;
                }
                least = Some(least.map_or(median, |least| median.min(least)));
            }
            lags.extend(least);
        }
        let (least, most) = (*lags.iter().min()?, *lags.iter().max()?);
        (least.abs() >= NOTICEABLE_CLOCK_ERROR && most - least <= least.abs() / 10).then_some(least)
    }
}
