//! A channel as rows: each observation, each gap, and each stretch that is not loaded.

use super::Query;
use crate::model::{ChannelId, EventTime, Gap, Quality, Span, State, Timestamp, Value, order};
use crate::series::Point;
use std::cmp::Reverse;

#[derive(Clone, Debug, PartialEq)]
pub struct ObservationRow {
    pub time: EventTime,
    pub received: Timestamp,
    /// As it was sent, even if it is bad.
    pub value: Option<Value>,
    pub quality: Quality,
    pub status: Option<String>,
    /// That of the Reading which it gave.
    pub state: State,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    Observation(ObservationRow),
    Gap(Gap),
    NotLoaded(Span),
}

impl Row {
    /// Rows go by their start. A gap starts with the observation before it, and so follows that.
    pub fn order(&self) -> (EventTime, bool) {
        let after = |millis| {
            (
                EventTime {
                    millis,
                    nanos: u32::MAX,
                },
                true,
            )
        };
        match self {
            Self::Observation(observation) => (observation.time, false),
            Self::Gap(gap) => after(gap.from),
            Self::NotLoaded(span) => after(span.from),
        }
    }
}

impl Query<'_> {
    /// Calls `visit` with every row in `span`, in order. The losers of conflicts are left out.
    pub fn each_row(&self, channel: ChannelId, span: Span, mut visit: impl FnMut(Row)) {
        let mut holes: Vec<_> = self
            .gap_bounds(channel, span)
            .into_iter()
            .map(|bounds| Row::Gap(self.gap(channel, bounds)))
            .collect();
        holes.extend(self.not_loaded(span).into_iter().map(Row::NotLoaded));
        order::sort_by_key(&mut holes, Row::order);
        let mut holes = holes.into_iter().peekable();
        for loaded in self.series().unloaded().holes(span) {
            self.series()
                .channel(channel)
                .each_standing(loaded, |point| {
                    let row = self.observation_row(channel, point);
                    while let Some(hole) = holes.next_if(|hole| hole.order() < row.order()) {
                        visit(hole);
                    }
                    visit(row);
                });
        }
        holes.for_each(visit);
    }

    /// The last `most` rows in `span` that are not bad observations, the latest first, and how many
    /// there are in all.
    pub fn latest_rows(&self, channel: ChannelId, span: Span, most: usize) -> (Vec<Row>, usize) {
        let usable = self.series().channel(channel).usable();
        let gaps = self.gap_bounds(channel, span);
        let mut rows: Vec<_> = self
            .not_loaded(span)
            .into_iter()
            .map(Row::NotLoaded)
            .collect();
        let mut total = gaps.len() + rows.len();
        rows.extend(
            gaps.into_iter()
                .rev()
                .take(most)
                .map(|bounds| Row::Gap(self.gap(channel, bounds))),
        );
        for loaded in self.series().unloaded().holes(span) {
            total += usable.count(loaded) as usize;
            let latest = usable
                .back_from(loaded.to)
                .take_while(|point| point.time >= loaded.from)
                .take(most);
            rows.extend(latest.map(|point| self.observation_row(channel, point)));
        }
        order::sort_by_key(&mut rows, |row| Reverse(row.order()));
        rows.truncate(most);
        (rows, total)
    }

    fn observation_row(&self, channel: ChannelId, point: Point) -> Row {
        let (quality, status) = self.series().channel(channel).grade_of(&point);
        Row::Observation(ObservationRow {
            time: point.event_time(),
            received: point.received,
            value: point.value(),
            quality,
            status: status.map(String::from),
            state: self.trust(channel).reading_from(point).state(),
        })
    }
}
