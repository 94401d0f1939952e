//! Observations into the form in which a channel holds them, and out again.

use super::Channel;
use super::versions::{self, Version};
use crate::model::{EventTime, Grade, Observation, Quality, Span, Timestamp, Value};
use crate::series::{Point, Tag};
use serde::{Deserialize, Serialize};

const LONGEST_STATUS: usize = 100;

/// An observation that an engine has accepted, as it goes to a store or a page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptObservation {
    pub time: EventTime,
    pub received: Timestamp,
    /// A boolean is 0 or 1.
    pub level: Option<f64>,
    pub is_boolean: bool,
    pub quality: Quality,
    pub status: Option<String>,
    pub revision: u32,
    /// Under `conflicts = "latest"`, how many others of its revision it has replaced.
    pub correction: u32,
    pub id: Option<String>,
}

impl Channel {
    pub(in crate::series) fn status(&self, point: &Point) -> Option<&str> {
        point
            .tag
            .status()
            .checked_sub(1)
            .map(|index| &self.statuses[index][..])
    }

    #[inline(always)]
    pub(in crate::series) fn pack(
        &mut self,
        observation: Observation<'_>,
        time: EventTime,
        received: Timestamp,
    ) -> Version {
        let status = observation
            .grade
            .status
            .as_deref()
            .map_or(0, |status| self.number_of(status));
        let is_boolean = matches!(observation.value, Some(Value::Boolean(_)));
        let tag = Tag::new(observation.quality(), is_boolean, status, time.nanos);
        let level = observation
            .value
            .map(Value::level)
            .filter(|level| level.is_finite());
        // Adding zero turns -0 into 0, so that equal values have equal bits.
        let level = level.map_or(f64::NAN, |level| level + 0.0);
        Version {
            point: Point {
                time: time.millis,
                received,
                level,
                tag,
            },
            revision: observation.revision,
            correction: 0,
            id: observation.id.map(Into::into),
        }
    }

    pub(in crate::series) fn pack_kept(&mut self, kept: KeptObservation) -> Version {
        let value = |level| {
            if kept.is_boolean {
                Value::Boolean(level != 0.0)
            } else {
                Value::Number(level)
            }
        };
        let observation = Observation {
            value: kept.level.map(value),
            grade: Grade {
                quality: kept.quality,
                status: kept.status.map(Into::into),
            },
            revision: kept.revision,
            id: kept.id.map(Into::into),
            ..Observation::default()
        };
        Version {
            correction: kept.correction,
            ..self.pack(observation, kept.time, kept.received)
        }
    }

    pub(in crate::series) fn unpack(&self, version: &Version) -> KeptObservation {
        let point = &version.point;
        KeptObservation {
            time: point.event_time(),
            received: point.received,
            level: point.value().map(Value::level),
            is_boolean: point.tag.is_boolean(),
            quality: point.tag.quality(),
            status: self.status(point).map(String::from),
            revision: version.revision,
            correction: version.correction,
            id: version.id.as_deref().map(String::from),
        }
    }

    /// Counts from 1. Past the limit a status is 0, and only its quality is kept.
    fn number_of(&mut self, status: &str) -> usize {
        let status = &status[..status.floor_char_boundary(LONGEST_STATUS)];
        match self.statuses.iter().position(|known| known == status) {
            Some(index) => index + 1,
            None if self.statuses.len() >= Tag::MOST_STATUSES => 0,
            None => {
                self.statuses.push(status.into());
                self.statuses.len()
            }
        }
    }

    /// Lets it read the versions of `other`, whose statuses go by number.
    pub(in crate::series) fn share_statuses(&mut self, other: &Self) {
        self.statuses.clone_from(&other.statuses);
    }

    /// Calls `visit` with the winner of each time in `span`, in order, and all versions of that
    /// time, the worst first.
    fn each_time(&self, span: Span, mut visit: impl FnMut(Point, &[Version])) {
        let mut usable = self.usable.points(span).peekable();
        let mut bad = self.bad.points(span).peekable();
        let mut detailed = self.versions.within(span).peekable();
        loop {
            let is_first = |bad: &Point| {
                usable
                    .peek()
                    .is_none_or(|next| bad.event_time() < next.event_time())
            };
            let Some(point) = bad.next_if(is_first).or_else(|| usable.next()) else {
                return;
            };
            match detailed.next_if(|(time, _)| *time == point.event_time()) {
                Some((_, all)) => visit(point, all),
                None => visit(point, &[Version::plain(point)]),
            }
        }
    }

    /// Calls `visit` with each observation in `span` that stands, in order, usable or not.
    pub fn each_standing(&self, span: Span, mut visit: impl FnMut(Point)) {
        self.each_time(span, |winner, all| {
            visit(winner);
            if all.len() > 1 && self.counts_each_version() {
                versions::distinct_events(all)
                    .skip(1)
                    .for_each(|event| visit(event.point));
            }
        });
    }

    /// Every version that `is_wanted`, losers included, in order of time.
    pub(in crate::series) fn all_versions(
        &self,
        is_wanted: impl Fn(&Point) -> bool,
    ) -> Vec<Version> {
        let mut found = vec![];
        self.each_time(Span::ALL, |_, all| {
            found.extend(
                all.iter()
                    .filter(|version| is_wanted(&version.point))
                    .cloned(),
            );
        });
        found
    }
}
