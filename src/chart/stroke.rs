//! Anti-aliases a line whose x never decreases, a pixel column at a time.
//!
//! Each column is cut into four slivers. The line's vertical extent in each sliver, widened by the pen, gives every
//! pixel its coverage. The cost follows the ink, however many vertices there are.

use std::ops::Range;
use wide::i32x4;

/// Coordinates are in 1/16 of a pixel.
pub const UNIT: i32 = 16;
const SLIVERS: usize = 4;
const SLIVER: usize = UNIT as usize / SLIVERS;
const FULL: i32 = UNIT * SLIVERS as i32;
const WIDEST_PEN: usize = 32;
/// The top of a sliver with no ink. Its bottom is the negative.
const NOTHING: i32 = 1 << 30;

/// Scratch space, kept between lines.
#[derive(Default)]
pub struct Stroker {
    tops: Vec<i32>,
    bottoms: Vec<i32>,
    /// How coverage changes from each row to the next.
    changes: Vec<i32>,
}

/// `alpha` out of 256 of `colour` over `under`.
#[inline(always)]
pub fn blend(under: u32, colour: u32, alpha: u32) -> u32 {
    let mix = |mask: u32| ((under & mask) * (256 - alpha) + (colour & mask) * alpha) >> 8 & mask;
    mix(0x00FF_00FF) | mix(0x0000_FF00) | 0xFF00_0000
}

impl Stroker {
    /// Inks only the columns from the first vertex to the last, so nothing spills into a gap.
    #[inline(never)]
    pub fn stroke(
        &mut self,
        mut path: impl Iterator<Item = (i32, i32)>,
        pen: i32,
        colour: u32,
        pixels: &mut [u32],
        width: usize,
    ) {
        let Some((x, mut y)) = path.next() else { return };
        self.tops.resize(width * SLIVERS + 2 * WIDEST_PEN, NOTHING);
        self.bottoms.resize(width * SLIVERS + 2 * WIDEST_PEN, -NOTHING);
        self.changes.resize(pixels.len() / width + 2, 0);
        let (last_x, slivers) = (width * UNIT as usize - 1, WIDEST_PEN..WIDEST_PEN + width * SLIVERS);
        let (tops, bottoms) = (&mut self.tops[slivers.clone()], &mut self.bottoms[slivers]);
        let mut x = (x.max(0) as usize).min(last_x);
        let first_column = x / UNIT as usize;
        // The extent so far in the sliver that the pen is in.
        let (mut top, mut bottom) = (y, y);
        for (to_x, to_y) in path {
            let to_x = (to_x.max(0) as usize).min(last_x).max(x);
            if x / SLIVER < to_x / SLIVER {
                // In 1/4096 of a unit.
                let slope = ((to_y - y) << 12) / (to_x - x) as i32;
                let mut crossing = (y << 12) + slope * (SLIVER - x % SLIVER) as i32;
                for sliver in x / SLIVER..to_x / SLIVER {
                    let exit = crossing >> 12;
                    (tops[sliver], bottoms[sliver]) = (top.min(exit), bottom.max(exit));
                    (top, bottom, crossing) = (exit, exit, crossing.wrapping_add(slope.wrapping_mul(SLIVER as i32)));
                }
            }
            (x, y, top, bottom) = (to_x, to_y, top.min(to_y), bottom.max(to_y));
        }
        (tops[x / SLIVER], bottoms[x / SLIVER]) = (top, bottom);
        let columns = first_column..x / UNIT as usize + 1;
        self.ink(columns.clone(), pen, colour, pixels, width);
        let used = columns.start * SLIVERS + WIDEST_PEN..columns.end * SLIVERS + WIDEST_PEN;
        self.tops[used.clone()].fill(NOTHING);
        self.bottoms[used].fill(-NOTHING);
    }

    #[inline(never)]
    fn ink(&mut self, columns: Range<usize>, pen: i32, colour: u32, pixels: &mut [u32], width: usize) {
        let reach = (pen as usize / SLIVER).clamp(1, WIDEST_PEN);
        let (half, zero, floor) =
            (i32x4::splat(pen / 2), i32x4::splat(0), i32x4::splat((self.changes.len() as i32 - 2) * UNIT));
        let four = |all: &[i32], at: usize| i32x4::from(*all[at..].first_chunk().unwrap_or(&[0; SLIVERS]));
        let changes = &mut self.changes[..];
        for column in columns {
            let start = column * SLIVERS + WIDEST_PEN - (reach - 1) / 2;
            let (mut tops, mut bottoms) = (i32x4::splat(NOTHING), i32x4::splat(-NOTHING));
            for at in start..start + reach {
                (tops, bottoms) = (tops.min(four(&self.tops, at)), bottoms.max(four(&self.bottoms, at)));
            }
            let (tops, bottoms) = ((tops - half).max(zero).min(floor), (bottoms + half).max(zero).min(floor));
            let (first_row, last_row) = (row_of(tops.reduce_min()), row_of(bottoms.reduce_max()));
            // Every sliver covers the rows between these two, if there are any.
            let (solid_from, solid_to) = (row_of(tops.reduce_max()) + 2, row_of(bottoms.reduce_min()));
            for (top, bottom) in tops.to_array().into_iter().zip(bottoms.to_array()) {
                if top < bottom {
                    changes[row_of(top)] += UNIT - (top & (UNIT - 1));
                    changes[row_of(top) + 1] += top & (UNIT - 1);
                    changes[row_of(bottom)] -= UNIT - (bottom & (UNIT - 1));
                    changes[row_of(bottom) + 1] -= bottom & (UNIT - 1);
                }
            }
            let (mut coverage, mut row) = (0, first_row);
            while row <= last_row {
                if row == solid_from {
                    while row < solid_to {
                        pixels[row * width + column] = colour;
                        row += 1;
                    }
                }
                coverage += std::mem::take(&mut changes[row]);
                if let Some(pixel) = pixels.get_mut(row * width + column) {
                    *pixel = blend(*pixel, colour, coverage as u32 * (256 / FULL as u32));
                }
                row += 1;
            }
            changes[last_row + 1] = 0;
        }
    }
}

#[inline(always)]
fn row_of(y: i32) -> usize {
    y as usize / UNIT as usize
}
