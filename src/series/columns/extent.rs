//! What is kept of a run of values: its extremes and its total.

use wide::f64x2;

/// The lowest and highest of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub const EMPTY: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
    };

    /// From the lowest of some lows to the highest of their highs. None may be NaN.
    #[inline(always)]
    pub fn enclosing(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        // With the highs negated, one minimum finds both.
        let (signs, mut least) = (f64x2::from([1.0, -1.0]), f64x2::from([f64::INFINITY; 2]));
        for (low, high) in pairs {
            least = least.fast_min(f64x2::from([low, high]) * signs);
        }
        let [low, high] = (least * signs).to_array();
        Self { low, high }
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// NaN compares false, so points with no value drop out.
    #[inline]
    pub fn with(self, value: f64) -> Self {
        self.union(Self {
            low: value,
            high: value,
        })
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            low: if other.low < self.low {
                other.low
            } else {
                self.low
            },
            high: if other.high > self.high {
                other.high
            } else {
                self.high
            },
        }
    }
}

/// Points with no value drop out. Done in vectors, it has no branch for noise to mislead.
#[inline]
pub fn scan(levels: &[f64]) -> Extent {
    let (most, least) = (
        f64x2::from([f64::INFINITY; 2]),
        f64x2::from([f64::NEG_INFINITY; 2]),
    );
    let Some(&last) = levels.last() else {
        return Extent::EMPTY;
    };
    let (mut lows, mut highs, mut pair) = (most, least, f64x2::from([last, last]));
    let mut pairs = levels.as_chunks().0.iter();
    loop {
        let has_value = pair.simd_eq(pair);
        (lows, highs) = (
            lows.fast_min(has_value.select(pair, most)),
            highs.fast_max(has_value.select(pair, least)),
        );
        let Some(next) = pairs.next() else { break };
        pair = f64x2::from(*next);
    }
    let ([low, other_low], [high, other_high]) = (lows.to_array(), highs.to_array());
    merge(&[
        Extent { low, high },
        Extent {
            low: other_low,
            high: other_high,
        },
    ])
}

#[inline]
pub fn merge(extents: &[Extent]) -> Extent {
    Extent::enclosing(extents.iter().map(|extent| (extent.low, extent.high)))
}

/// A weighted sum, with the rounding error that it left out, so that the way values fall into
/// chunks does not show in a mean.
#[derive(Clone, Copy, Default)]
pub struct Total {
    weight: f64,
    sum: f64,
    error: f64,
}

impl Total {
    /// Weights are scaled down by this power of two, so that no sum of finite values overflows.
    const SCALE: f64 = 1.0 / (1_u64 << 56) as f64;

    /// A point with no value drops out.
    #[inline]
    pub fn with(self, level: f64, weight: f64) -> Self {
        if level.is_nan() {
            return self;
        }
        let weight = weight * Self::SCALE;
        self.plus(Self {
            weight,
            sum: level * weight,
            error: 0.0,
        })
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        let sum = self.sum + other.sum;
        let taken = sum - self.sum;
        let lost = (self.sum - (sum - taken)) + (other.sum - taken);
        Self {
            weight: self.weight + other.weight,
            sum,
            error: self.error + (other.error + lost),
        }
    }

    pub fn mean(self) -> Option<f64> {
        (self.weight > 0.0).then(|| (self.sum + self.error) / self.weight)
    }
}
