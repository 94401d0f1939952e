//! One stored observation, as the columns hold it.

use crate::model::{EventTime, Quality, Timestamp, Value};

/// All that a point has besides its times and level, in 32 bits. Zero for a plain good number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(u32);

impl Tag {
    /// How many status names a channel can have.
    pub const MOST_STATUSES: usize = 0xFF;
    const NANOS: u32 = (1 << 20) - 1;
    const STATUS_SHIFT: u32 = 20;
    const QUALITY_SHIFT: u32 = 28;
    /// The spare fourth quality, which reads as bad.
    const TURNED_BAD: u32 = 3 << Self::QUALITY_SHIFT;
    const BOOLEAN: u32 = 1 << 30;
    const CONTESTED: u32 = 1 << 31;

    /// `status` counts from 1 in the channel's list of status names.
    #[inline(always)]
    pub fn new(quality: Quality, is_boolean: bool, status: usize, nanos: u32) -> Self {
        let boolean = if is_boolean { Self::BOOLEAN } else { 0 };
        let grade = (quality as u32) << Self::QUALITY_SHIFT | (status as u32) << Self::STATUS_SHIFT;
        Self(boolean | grade | nanos & Self::NANOS)
    }

    /// As its sender stated it.
    #[inline(always)]
    pub fn quality(self) -> Quality {
        match self.0 >> Self::QUALITY_SHIFT & 3 {
            0 => Quality::Good,
            1 => Quality::Uncertain,
            _ => Quality::Bad,
        }
    }

    /// Makes it bad, although its sender did not say so.
    pub fn turned_bad(self) -> Self {
        match self.quality() {
            Quality::Good => Self(self.0 | Self::TURNED_BAD),
            _ => Self::new(Quality::Bad, self.is_boolean(), self.status(), self.nanos()),
        }
    }

    /// Gives back the good quality that [`Self::turned_bad`] took.
    pub fn as_sent(self) -> Self {
        match self.0 & Self::TURNED_BAD {
            Self::TURNED_BAD => Self(self.0 & !Self::TURNED_BAD),
            _ => self,
        }
    }

    pub fn status(self) -> usize {
        (self.0 >> Self::STATUS_SHIFT) as usize & Self::MOST_STATUSES
    }

    #[inline(always)]
    pub fn nanos(self) -> u32 {
        self.0 & Self::NANOS
    }

    pub fn is_boolean(self) -> bool {
        self.0 & Self::BOOLEAN != 0
    }

    /// Whether another value was given for the same time and revision.
    pub fn is_contested(self) -> bool {
        self.0 & Self::CONTESTED != 0
    }

    pub fn with_contested(self, is_contested: bool) -> Self {
        Self(if is_contested {
            self.0 | Self::CONTESTED
        } else {
            self.0 & !Self::CONTESTED
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub time: Timestamp,
    /// When this engine came to know it.
    pub received: Timestamp,
    /// NaN where it has no value.
    pub level: f64,
    pub tag: Tag,
}

impl Point {
    #[inline(always)]
    pub fn event_time(&self) -> EventTime {
        EventTime {
            millis: self.time,
            nanos: self.tag.nanos(),
        }
    }

    pub fn value(&self) -> Option<Value> {
        match self.tag.is_boolean() {
            _ if self.level.is_nan() => None,
            true => Some(Value::Boolean(self.level != 0.0)),
            false => Some(Value::Number(self.level)),
        }
    }

    #[inline(always)]
    pub fn is_usable(&self) -> bool {
        self.tag.quality() != Quality::Bad
    }

    /// Age counts from here, so that a fast clock cannot keep a dead sensor live.
    #[inline(always)]
    pub fn age_origin(&self) -> Timestamp {
        self.time.min(self.received)
    }
}
