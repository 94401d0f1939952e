//! Observations into their stored form, and out again.

use super::Channel;
use crate::model::{Grade, Millis, Observation, Span, Value};
use crate::series::versions::{self, Version};
use crate::series::{Cadence, Point, Tag};

const LONGEST_STATUS: usize = 100;

impl Channel {
    pub fn status(&self, point: &Point) -> Option<&str> {
        point.tag.status().checked_sub(1).map(|index| &self.statuses[index][..])
    }

    /// Packs an observation for storage.
    #[inline(always)]
    pub(crate) fn pack(&mut self, observation: Observation<'_>, time: Millis, received: Millis) -> Version {
        let status = observation.grade.status.as_deref().map_or(0, |status| self.intern(status));
        let tag = Tag::new(observation.quality(), matches!(observation.value, Some(Value::Boolean(_))), status);
        // Adding zero turns -0 into 0, so that equal values have equal bits.
        let level =
            observation.value.map(Value::level).filter(|level| level.is_finite()).map_or(f64::NAN, |level| level + 0.0);
        Version {
            point: Point { time, received, level, tag },
            revision: observation.revision,
            id: observation.id.map(Into::into),
        }
    }

    fn intern(&mut self, status: &str) -> usize {
        let status = &status[..status.floor_char_boundary(LONGEST_STATUS)];
        match self.statuses.iter().position(|known| known == status) {
            Some(index) => index + 1,
            None if self.statuses.len() >= 255 => 0,
            None => {
                self.statuses.push(status.into());
                self.statuses.len()
            }
        }
    }

    pub fn unpack<'a>(&'a self, version: &'a Version) -> Observation<'a> {
        let point = &version.point;
        Observation {
            value: point.value(),
            grade: Grade { quality: point.tag.quality(), status: self.status(point).map(Into::into) },
            revision: version.revision,
            id: version.id.as_deref().map(Into::into),
            ..Observation::at(point.time, 0.0).arriving(point.received)
        }
    }

    /// Calls `visit` with every kept observation in `span`, in time order, and whether it stands or lost a conflict.
    pub fn each_observation(&self, span: Span, mut visit: impl FnMut(Observation<'_>, bool)) {
        let (mut usable, mut bad) = (self.usable.points(span).peekable(), self.bad.points(span).peekable());
        let mut detailed = self.versions.within(span).peekable();
        let is_events = self.cadence() == Cadence::Events;
        while let Some(point) =
            bad.next_if(|bad| usable.peek().is_none_or(|next| bad.time < next.time)).or_else(|| usable.next())
        {
            let Some((_, all)) = detailed.next_if(|(time, _)| *time == point.time) else {
                visit(self.unpack(&Version::plain(point)), true);
                continue;
            };
            let mut standing = versions::distinct_events(all).take(if is_events { all.len() } else { 1 }).peekable();
            for version in all.iter().rev() {
                visit(self.unpack(version), standing.next_if(|next| std::ptr::eq(*next, version)).is_some());
            }
        }
    }
}
