//! The zone that a written time is in: the one that it names, or else the configured one.

use super::written::offset_in;
use super::{Placement, WallTime, Zone, ZoneLookup};
use crate::model::{Duration, Result, Timestamp, excerpt};
use crate::refuse;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Offsets in minutes. Of two with one abbreviation, the first is the customary one.
const ABBREVIATIONS: [(&str, i16); 44] = [
    ("UTC", 0),
    ("GMT", 0),
    ("WET", 0),
    ("WEST", 60),
    ("BST", 60),
    ("BST", 360),
    ("CET", 60),
    ("CEST", 120),
    ("MEZ", 60),
    ("MESZ", 120),
    ("EET", 120),
    ("EEST", 180),
    ("MSK", 180),
    ("SAST", 120),
    ("IST", 330),
    ("IST", 120),
    ("IST", 60),
    ("SGT", 480),
    ("HKT", 480),
    ("JST", 540),
    ("KST", 540),
    ("AWST", 480),
    ("ACST", 570),
    ("ACDT", 630),
    ("AEST", 600),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
    ("HST", -600),
    ("AKST", -540),
    ("AKDT", -480),
    ("PST", -480),
    ("PST", 480),
    ("PDT", -420),
    ("MST", -420),
    ("MDT", -360),
    ("CST", -360),
    ("CST", 480),
    ("CDT", -300),
    ("EST", -300),
    ("EDT", -240),
    ("AST", -240),
    ("AST", 180),
    ("ADT", -180),
];
/// Each of these is in wide use for more than one zone.
const WITHOUT_CUSTOM: [&str; 3] = ["IST", "CST", "AST"];

/// What an abbreviation such as `CET` may stand for.
fn offsets_of(label: &str) -> impl Iterator<Item = Duration> {
    let entries = ABBREVIATIONS.iter().filter(move |entry| entry.0 == label);
    entries.map(|entry| Duration::minutes(entry.1.into()))
}

pub fn is_abbreviation(label: &str) -> bool {
    offsets_of(label).next().is_some()
}

/// Whether it is spelt like `Europe/Berlin`.
pub fn is_zone_name(label: &str) -> bool {
    let areas = [
        "Africa",
        "America",
        "Antarctica",
        "Asia",
        "Atlantic",
        "Australia",
        "Canada",
        "Etc",
        "Europe",
        "Indian",
        "Pacific",
        "US",
    ];
    label
        .split_once('/')
        .is_some_and(|(area, _)| areas.contains(&area))
}

/// The offset that a label such as `CET` or `+01:00` stands for wherever it is read.
pub fn customary_offset(label: &str) -> Option<Duration> {
    let abbreviated = offsets_of(label)
        .next()
        .filter(|_| !WITHOUT_CUSTOM.contains(&label));
    abbreviated.or_else(|| offset_in(label))
}

/// As a [`Zone`], it is the configured one.
pub struct Zones {
    configured: Rc<dyn Zone>,
    /// `None` where the configuration names none, and UTC is assumed.
    name: Option<String>,
    lookup: ZoneLookup,
    last_named: RefCell<Option<(String, Rc<dyn Zone>)>>,
    was_used: Cell<bool>,
}

impl Zone for Zones {
    fn offset_at(&self, time: Timestamp) -> Duration {
        self.was_used.set(true);
        self.configured.offset_at(time)
    }
}

impl Zones {
    pub fn new(name: Option<&str>, lookup: ZoneLookup) -> Result<Self> {
        Ok(Self {
            configured: lookup(name.unwrap_or("UTC"))?,
            name: name.map(String::from),
            lookup,
            last_named: RefCell::default(),
            was_used: Cell::default(),
        })
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("UTC")
    }

    /// Whether any time has been put in the configured zone for want of its own.
    pub fn was_used(&self) -> bool {
        self.was_used.get()
    }

    /// Places a time that came with this `label`, which may be empty.
    pub fn place(&self, local: WallTime, label: &str) -> Result<Placement> {
        if label.is_empty() {
            return Ok(local.in_zone(self));
        }
        let offset = match self.name {
            Some(_) => {
                let own = self.configured.offset_at(local.at_offset(Duration::ZERO));
                offsets_of(label)
                    .min_by_key(|offset| (*offset - own).abs())
                    .or_else(|| offset_in(label))
            }
            None => customary_offset(label),
        };
        if let Some(offset) = offset {
            return Ok(Placement::Once(local.at_offset(offset)));
        }
        match self.named(label) {
            Some(zone) => Ok(local.in_zone(&*zone)),
            None if self.name.is_some() => Ok(local.in_zone(self)),
            None => refuse!(
                "the zone {:?} does not say how far it is from UTC; set `timezone` to the place, such as \"America/Chicago\"",
                excerpt(label)
            ),
        }
    }

    fn named(&self, label: &str) -> Option<Rc<dyn Zone>> {
        let mut last = self.last_named.borrow_mut();
        if last.as_ref().is_none_or(|(name, _)| name != label) {
            let zone = is_zone_name(label).then(|| (self.lookup)(label))?.ok()?;
            *last = Some((label.into(), zone));
        }
        last.as_ref().map(|(_, zone)| zone.clone())
    }
}
