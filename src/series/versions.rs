//! Observations that share a time, and which of them wins.

use super::Point;
use crate::model::{Millis, Span};
use std::cmp::Ordering;
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub struct Version {
    pub point: Point,
    pub revision: u32,
    pub id: Option<Box<str>>,
}

impl Version {
    pub fn plain(point: Point) -> Self {
        Self { point, revision: 0, id: None }
    }

    pub fn is_plain(&self) -> bool {
        self.revision == 0 && self.id.is_none()
    }

    /// Higher revision, then worse quality, then larger value. The rest only makes the order total.
    pub fn rank(&self, other: &Self, statuses: &[String]) -> Ordering {
        let head = |version: &Self| (version.revision, version.point.tag.quality());
        let level = |version: &Self| version.point.value().map(|value| value.level());
        let status = |version: &Self| version.point.tag.status().checked_sub(1).map(|index| &statuses[index]);
        (head(self).cmp(&head(other)))
            .then_with(|| level(self).partial_cmp(&level(other)).unwrap_or(Ordering::Equal))
            .then_with(|| (&self.id, status(self)).cmp(&(&other.id, status(other))))
    }
}

/// Every version, worst first, of each time that has several or has a revision or an id.
#[derive(Clone, Default)]
pub struct Versions(pub BTreeMap<Millis, Vec<Version>>);

impl Versions {
    pub fn within(&self, span: Span) -> impl Iterator<Item = (Millis, &[Version])> {
        self.0.range(span.from..span.to.max(span.from)).map(|(time, versions)| (*time, &versions[..]))
    }

    pub fn remove(&mut self, span: Span) {
        self.0.extract_if(span.from..span.to.max(span.from), |_, _| true).for_each(drop);
    }

    pub fn weights(&self) -> impl Iterator<Item = (Millis, usize)> + '_ {
        let ids = |versions: &[Version]| {
            versions.iter().flat_map(|version| &version.id).map(|id| id.len() + 8).sum::<usize>()
        };
        self.0.iter().map(move |(time, all)| (*time, 64 + all.capacity() * size_of::<Version>() + ids(all)))
    }
}

/// On an `events` channel, the versions that are events in their own right and not replaced by another.
pub fn distinct_events(versions: &[Version]) -> impl Iterator<Item = &Version> {
    let mut newest_by_id = foldhash::HashMap::default();
    let mut seen = foldhash::HashSet::default();
    versions.iter().rev().filter(move |version| {
        let id = version.id.as_deref();
        let is_amended = id.is_some() && *newest_by_id.entry(id).or_insert(version.revision) > version.revision;
        !is_amended && seen.insert((id, version.point.level.to_bits()))
    })
}

/// Whether the winner had to be chosen among equal revisions.
pub fn is_contested(versions: &[Version]) -> bool {
    matches!(versions, [.., runner_up, winner] if runner_up.revision == winner.revision)
}
