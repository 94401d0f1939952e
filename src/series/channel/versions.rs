//! Observations that share a time, and which of them wins.

use crate::model::{EventTime, Span, Timestamp};
use crate::series::Point;
use std::cmp::Ordering;
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub struct Version {
    pub point: Point,
    pub revision: u32,
    /// Under `conflicts = "latest"`, how many others of its revision it has replaced.
    pub correction: u32,
    pub id: Option<Box<str>>,
}

impl Version {
    #[inline(always)]
    pub fn plain(mut point: Point) -> Self {
        point.tag = point.tag.with_contested(false);
        Self {
            point,
            revision: 0,
            correction: 0,
            id: None,
        }
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.standing() == (0, 0) && self.id.is_none()
    }

    /// A higher one replaces a lower, with no conflict.
    #[inline(always)]
    pub fn standing(&self) -> (u32, u32) {
        (self.revision, self.correction)
    }

    /// Higher standing, then worse quality, then larger value. The rest makes the order total.
    pub fn rank(&self, other: &Self, statuses: &[String]) -> Ordering {
        self.standing()
            .cmp(&other.standing())
            .then_with(|| self.rank_content(other, statuses))
    }

    pub fn rank_content(&self, other: &Self, statuses: &[String]) -> Ordering {
        let level = |version: &Self| version.point.value().map(|value| value.level());
        let status = |version: &Self| {
            version
                .point
                .tag
                .status()
                .checked_sub(1)
                .map(|index| &statuses[index])
        };
        let by_quality = self.point.tag.quality().cmp(&other.point.tag.quality());
        by_quality
            .then_with(|| {
                level(self)
                    .partial_cmp(&level(other))
                    .unwrap_or(Ordering::Equal)
            })
            .then_with(|| (&self.id, status(self)).cmp(&(&other.id, status(other))))
    }

    /// Whether the two give different values, with nothing to say which is right.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.standing() == other.standing()
            && self.point.level.to_bits() != other.point.level.to_bits()
    }
}

/// Every version, worst first, of each time that has several or has one that is not plain.
#[derive(Clone, Default)]
pub struct Versions(BTreeMap<EventTime, Vec<Version>>);

impl Versions {
    fn keys(span: Span) -> std::ops::Range<EventTime> {
        span.from.into()..span.to.max(span.from).into()
    }

    pub fn within(&self, span: Span) -> impl Iterator<Item = (EventTime, &[Version])> {
        self.0
            .range(Self::keys(span))
            .map(|(time, versions)| (*time, &versions[..]))
    }

    pub fn take(&mut self, time: EventTime) -> Option<Vec<Version>> {
        self.0.remove(&time)
    }

    pub fn put(&mut self, versions: Vec<Version>) {
        self.0.insert(versions[0].point.event_time(), versions);
    }

    /// Keeps, of the times in `span`, only those that `is_kept`.
    pub fn retain_in(&mut self, span: Span, is_kept: impl Fn(EventTime) -> bool) {
        self.0
            .extract_if(Self::keys(span), |time, _| !is_kept(*time))
            .for_each(drop);
    }

    pub fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        self.0.iter().map(|(time, all)| {
            let ids: usize = all
                .iter()
                .flat_map(|version| &version.id)
                .map(|id| id.len() + 8)
                .sum();
            (
                time.millis,
                72 + all.capacity() * size_of::<Version>() + ids,
            )
        })
    }
}

/// On an `events` channel, the versions that are events in their own right, the best first.
pub fn distinct_events(versions: &[Version]) -> impl Iterator<Item = &Version> {
    let mut newest_by_id = foldhash::HashMap::default();
    let mut seen = foldhash::HashSet::default();
    versions.iter().rev().filter(move |version| {
        let id = version.id.as_deref();
        let newest = *newest_by_id.entry(id).or_insert(version.revision);
        let is_amended = id.is_some() && newest > version.revision;
        !is_amended && seen.insert((id, version.point.level.to_bits()))
    })
}

/// Whether the winner had to be chosen among values that conflict.
pub fn is_contested(versions: &[Version]) -> bool {
    let Some((winner, others)) = versions.split_last() else {
        return false;
    };
    let mut equals = others
        .iter()
        .rev()
        .take_while(|other| other.standing() == winner.standing());
    equals.any(|other| other.conflicts_with(winner))
}
