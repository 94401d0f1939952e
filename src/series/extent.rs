//! What is kept of a run of values: its extremes and its total.

use wide::f64x2;

/// The lowest and highest of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// NaN compares false, so points with no value drop out.
    #[inline]
    pub fn with(self, value: f64) -> Self {
        self.union(Self { low: value, high: value })
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            low: if other.low < self.low { other.low } else { self.low },
            high: if other.high > self.high { other.high } else { self.high },
        }
    }
}

/// Points with no value drop out.
#[inline]
pub fn scan(levels: &[f64]) -> Extent {
    gather(levels.iter().map(|level| {
        let pair = f64x2::from([*level, *level]);
        pair.simd_eq(pair).select(pair, f64x2::from([Extent::EMPTY.low, Extent::EMPTY.high]))
    }))
}

#[inline]
pub fn merge(extents: &[Extent]) -> Extent {
    gather(extents.iter().map(|extent| f64x2::from([extent.low, extent.high])))
}

/// The lowest of each pair's first and the highest of its second. As vectors it has no branch for noise to mislead.
#[inline(always)]
fn gather(pairs: impl Iterator<Item = f64x2>) -> Extent {
    let (signs, mut least) = (f64x2::from([1.0, -1.0]), f64x2::from([f64::INFINITY, f64::INFINITY]));
    for pair in pairs {
        least = least.fast_min(pair * signs);
    }
    let [low, high] = (least * signs).to_array();
    Extent { low, high }
}

/// A sum with the rounding error that it left out, so that the way values fall into chunks does not show in a mean.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub count: u32,
    sum: f64,
    error: f64,
}

impl Total {
    /// Points with no value drop out.
    pub fn of(levels: &[f64]) -> Self {
        let valued = levels.iter().filter(|level| !level.is_nan());
        valued.fold(Self::default(), |total, level| total.plus(Self { count: 1, sum: *level, error: 0.0 }))
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        let sum = self.sum + other.sum;
        let taken = sum - self.sum;
        let lost = (self.sum - (sum - taken)) + (other.sum - taken);
        Self { count: self.count + other.count, sum, error: self.error + (other.error + lost) }
    }

    /// Not finite where there is no value, or the sum overflows.
    pub fn mean(self) -> f64 {
        (self.sum + self.error) / f64::from(self.count)
    }
}
