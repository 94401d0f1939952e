//! Anti-aliases a line whose x never decreases, a pixel column at a time.
//!
//! Each column is cut into four slivers. The line's vertical extent in each sliver, widened by the pen, gives every
//! pixel its coverage. The cost follows the ink, however many vertices there are.

/// Coordinates are in 1/16 of a pixel.
pub const UNIT: i32 = 16;
const SLIVERS: usize = 4;
const SLIVER: i32 = UNIT / SLIVERS as i32;
const FULL: i32 = UNIT * SLIVERS as i32;
const WIDEST_PEN: usize = 32;

/// Scratch space, kept between lines.
#[derive(Default)]
pub struct Stroker {
    tops: Vec<i32>,
    bottoms: Vec<i32>,
    /// How coverage changes from each row to the next.
    changes: Vec<i32>,
}

/// `alpha` out of 256 of `colour` over `under`.
#[inline]
pub fn blend(under: u32, colour: u32, alpha: u32) -> u32 {
    let mix = |mask: u32| ((under & mask) * (256 - alpha) + (colour & mask) * alpha) >> 8 & mask;
    mix(0x00FF_00FF) | mix(0x0000_FF00) | 0xFF00_0000
}

impl Stroker {
    /// Inks only the columns from the first vertex to the last, so nothing spills into a gap.
    pub fn stroke(&mut self, mut path: impl Iterator<Item = (i32, i32)>, pen: i32, colour: u32, pixels: &mut [u32], width: usize) {
        let Some(mut from) = path.next() else { return };
        let height = pixels.len() / width.max(1);
        let slivers = width * SLIVERS + 2 * WIDEST_PEN;
        self.tops.resize(slivers, i32::MAX);
        self.bottoms.resize(slivers, i32::MIN);
        self.changes.resize(height + 2, 0);
        let last_x = width as i32 * UNIT - 1;
        from.0 = from.0.clamp(0, last_x);
        let first_column = (from.0 / UNIT) as usize;
        self.include(from.0 / SLIVER, from.1, from.1);
        for (x, y) in path {
            let to = (x.clamp(from.0, last_x), y);
            self.segment(from, to);
            from = to;
        }
        let last_column = (from.0 / UNIT) as usize;
        let reach = ((pen / SLIVER) as usize).clamp(1, WIDEST_PEN);
        for column in first_column..=last_column {
            self.ink(column, reach, pen, colour, pixels, width);
        }
        let used = first_column * SLIVERS + WIDEST_PEN..(last_column + 1) * SLIVERS + WIDEST_PEN;
        self.tops[used.clone()].fill(i32::MAX);
        self.bottoms[used].fill(i32::MIN);
    }

    #[inline]
    fn include(&mut self, sliver: i32, one: i32, other: i32) {
        let sliver = sliver as usize + WIDEST_PEN;
        self.tops[sliver] = self.tops[sliver].min(one.min(other));
        self.bottoms[sliver] = self.bottoms[sliver].max(one.max(other));
    }

    #[inline]
    fn segment(&mut self, from: (i32, i32), to: (i32, i32)) {
        let mut entry = from.1;
        if from.0 / SLIVER < to.0 / SLIVER {
            let slope = (to.1 - from.1) as f32 / (to.0 - from.0) as f32;
            for sliver in from.0 / SLIVER..to.0 / SLIVER {
                let exit = from.1 + (((sliver + 1) * SLIVER - from.0) as f32 * slope) as i32;
                self.include(sliver, entry, exit);
                entry = exit;
            }
        }
        self.include(to.0 / SLIVER, entry, to.1);
    }

    #[inline]
    fn ink(&mut self, column: usize, reach: usize, pen: i32, colour: u32, pixels: &mut [u32], width: usize) {
        let start = column * SLIVERS + WIDEST_PEN - (reach - 1) / 2;
        let (mut tops, mut bottoms) = ([i32::MAX; SLIVERS], [i32::MIN; SLIVERS]);
        for (top, bottom) in self.tops[start..].array_windows::<SLIVERS>().zip(self.bottoms[start..].array_windows::<SLIVERS>()).take(reach) {
            tops = std::array::from_fn(|sliver| tops[sliver].min(top[sliver]));
            bottoms = std::array::from_fn(|sliver| bottoms[sliver].max(bottom[sliver]));
        }
        let floor = (self.changes.len() as i32 - 2) * UNIT;
        let (mut first_row, mut last_row) = (usize::MAX, 0);
        for (top, bottom) in tops.into_iter().zip(bottoms).filter(|(top, bottom)| top <= bottom) {
            for (edge, sign) in [((top - pen / 2).clamp(0, floor), 1), ((bottom + pen / 2).clamp(0, floor), -1)] {
                let (row, part) = (edge as usize / UNIT as usize, edge & (UNIT - 1));
                self.changes[row] += sign * (UNIT - part);
                self.changes[row + 1] += sign * part;
                (first_row, last_row) = (first_row.min(row), last_row.max(row + 1));
            }
        }
        let Some(changes) = self.changes.get_mut(first_row..=last_row) else { return };
        let (mut coverage, mut at) = (0, first_row * width + column);
        for change in changes {
            coverage += std::mem::take(change);
            if let Some(pixel) = pixels.get_mut(at) {
                *pixel = if coverage == FULL { colour } else { blend(*pixel, colour, coverage as u32 * (256 / FULL as u32)) };
            }
            at += width;
        }
    }
}
