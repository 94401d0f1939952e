//! Anti-aliases a line whose x never decreases, four pixel columns at a time.
//!
//! Each column is cut into four slivers. The line's vertical extent in each sliver, widened by the pen, gives every
//! pixel its coverage. The cost follows the ink, however many vertices there are.

use std::ops::Range;
use wide::u32x4;

/// Coordinates are in 1/16 of a pixel.
pub const UNIT: i32 = 16;
const SLIVERS: usize = 4;
const SLIVER: usize = UNIT as usize / SLIVERS;
pub const LANES: usize = 4;
/// In slivers.
const WIDEST_PEN: usize = 32;
/// The top of a sliver with no ink. Its bottom is 0.
const NOTHING: u32 = 1 << 30;

/// An array of four, written out, since a build for size unrolls no loop.
macro_rules! four {
    (|$at:ident| $item:expr) => {
        four!($at, $item, 0 1 2 3)
    };
    ($at:ident, $item:expr, $($index:literal)*) => {
        [$({
            let $at = $index;
            $item
        }),*]
    };
}

/// Scratch space, kept between lines.
#[derive(Default)]
pub struct Stroker {
    /// The top and bottom of each sliver, with a margin on both sides for the pen.
    tops: Vec<u32>,
    bottoms: Vec<u32>,
}

/// As `u32x4::splat`, whose loop is left as a loop in a build for size.
#[inline(always)]
fn all(lane: u32) -> u32x4 {
    u32x4::from([lane, lane, lane, lane])
}

/// Lays `alpha` out of 256 of `colour` over four pixels.
#[inline(always)]
pub fn blend(pixels: &mut [u32; LANES], colour: u32, alpha: u32x4) {
    #[inline(always)]
    fn mix(under: u32x4, colour: u32, alpha: u32x4, mask: u32) -> u32x4 {
        let under = under & all(mask);
        ((under << 8_u32) + (all(colour & mask) - under) * alpha) >> 8_u32 & all(mask)
    }
    let under = u32x4::from(*pixels);
    *pixels = (mix(under, colour, alpha, 0x00FF_00FF)
        | mix(under, colour, alpha, 0xFF00)
        | all(0xFF00_0000))
    .to_array();
}

impl Stroker {
    /// Follows a line across a raster of this width, and returns the columns from its first vertex to its last.
    #[inline(never)]
    pub fn follow(
        &mut self,
        mut path: impl Iterator<Item = (i32, i32)>,
        width: usize,
    ) -> Range<usize> {
        let Some((x, y)) = path.next() else {
            return 0..0;
        };
        self.tops
            .resize((width + LANES) * SLIVERS + 2 * WIDEST_PEN, NOTHING);
        self.bottoms.resize(self.tops.len(), 0);
        let (tops, bottoms) = (
            &mut self.tops[WIDEST_PEN..],
            &mut self.bottoms[WIDEST_PEN..],
        );
        let last_x = width * UNIT as usize - 1;
        let (mut x, mut y) = ((x.max(0) as usize).min(last_x), y.max(0) as u32);
        let first_column = x / UNIT as usize;
        // The extent so far in the sliver that the pen is in.
        let (mut top, mut bottom) = (y, y);
        for (to_x, to_y) in path {
            let (to_x, to_y) = (
                (to_x.max(0) as usize).min(last_x).max(x),
                to_y.max(0) as u32,
            );
            let (from, to) = (x / SLIVER, to_x / SLIVER);
            // Heights are in 1/4096 of a unit here. They may wrap in slivers that the segment does not leave.
            let slope = (((to_y as i32 - y as i32) << 12) / ((to_x - x) as i32).max(1)) as u32;
            let (rise, exit) = (
                slope.wrapping_mul(SLIVER as u32),
                (y << 12).wrapping_add(slope.wrapping_mul((SLIVER - x % SLIVER) as u32)),
            );
            // Four slivers at a time, needed or not, which noise cannot mislead as it does a branch. What is written
            // past the segment's end is written over by the next.
            let (mut exits, mut sliver) = (all(exit) + all(rise) * u32x4::from([0, 1, 2, 3]), from);
            loop {
                let (leaving, entering) = (exits >> 12_u32, (exits - all(rise)) >> 12_u32);
                *four_from(tops, sliver) = leaving.min(entering).to_array();
                *four_from(bottoms, sliver) = leaving.max(entering).to_array();
                (exits, sliver) = (exits + all(rise << 2), sliver + LANES);
                if sliver >= to {
                    break;
                }
            }
            (tops[from], bottoms[from]) = (top.min(exit >> 12), bottom.max(exit >> 12));
            let entry =
                exit.wrapping_add(rise.wrapping_mul(((to - from) as u32).wrapping_sub(1))) >> 12;
            (top, bottom) = if from < to {
                (entry, entry)
            } else {
                (top, bottom)
            };
            (x, y, top, bottom) = (to_x, to_y, top.min(to_y), bottom.max(to_y));
        }
        *four_from(tops, x / SLIVER) = [top, NOTHING, NOTHING, NOTHING];
        *four_from(bottoms, x / SLIVER) = [bottom, 0, 0, 0];
        first_column..x / UNIT as usize + 1
    }

    /// Inks the line just followed. Only its own `columns` are touched, so nothing spills into a gap.
    #[inline(never)]
    pub fn ink(
        &mut self,
        columns: Range<usize>,
        pen: u32,
        colour: u32,
        pixels: &mut [u32],
        width: usize,
    ) {
        let reach = (pen as usize / SLIVER).clamp(1, WIDEST_PEN);
        let mut column = columns.start;
        while column < columns.end {
            let start = column * SLIVERS + WIDEST_PEN - (reach - 1) / 2;
            let (mut tops, mut bottoms) =
                (sixteen(&self.tops, start), sixteen(&self.bottoms, start));
            for next in start + 1..start + reach {
                let (above, below) = (sixteen(&self.tops, next), sixteen(&self.bottoms, next));
                tops = four!(|at| tops[at].min(above[at]));
                bottoms = four!(|at| bottoms[at].max(below[at]));
            }
            let (tops, bottoms) = (u32x4::transpose(tops), u32x4::transpose(bottoms));
            let is_beyond = u32x4::from([1, 2, 3, 4]).simd_gt(all((columns.end - column) as u32));
            let tops =
                four!(|at| (tops[at].max(all(pen / 2)) - all(pen / 2)) | is_beyond & all(NOTHING));
            ink_lanes(
                tops,
                four!(|at| bottoms[at] + all(pen / 2)),
                colour,
                &mut pixels[column..],
                width,
            );
            column += LANES;
        }
        let used = columns.start * SLIVERS + WIDEST_PEN..columns.end * SLIVERS + WIDEST_PEN;
        self.tops[used.clone()].fill(NOTHING);
        self.bottoms[used].fill(0);
    }
}

#[inline(always)]
fn four_from(slivers: &mut [u32], start: usize) -> &mut [u32; LANES] {
    &mut slivers[start..start + LANES].as_chunks_mut().0[0]
}

#[inline(always)]
fn sixteen(slivers: &[u32], start: usize) -> [u32x4; LANES] {
    let columns = slivers[start..start + LANES * SLIVERS]
        .as_chunks::<SLIVERS>()
        .0;
    four!(|at| u32x4::from(columns[at]))
}

/// Inks the first four columns of `pixels`. Each vector holds the same sliver of every column.
#[inline(always)]
fn ink_lanes(
    tops: [u32x4; SLIVERS],
    bottoms: [u32x4; SLIVERS],
    colour: u32,
    pixels: &mut [u32],
    width: usize,
) {
    let [a, b, c, d] = tops[0].min(tops[1]).min(tops[2].min(tops[3])).to_array();
    let first_row = a.min(b).min(c.min(d)) / UNIT as u32;
    let [a, b, c, d] = bottoms[0]
        .max(bottoms[1])
        .max(bottoms[2].max(bottoms[3]))
        .to_array();
    let end_row = a.max(b).max(c.max(d)).div_ceil(UNIT as u32);
    let mut y = all(first_row * UNIT as u32);
    let mut above = ink_above(y, &tops, &bottoms);
    for row in first_row as usize..end_row as usize {
        let Some(under) = pixels
            .get_mut(row * width..)
            .and_then(<[u32]>::first_chunk_mut)
        else {
            break;
        };
        y += all(UNIT as u32);
        let below = ink_above(y, &tops, &bottoms);
        blend(under, colour, (below - above) << 2_u32);
        above = below;
    }
}

/// Up to a constant, each column's ink above `y`. A row's coverage is the difference between its two edges.
#[inline(always)]
fn ink_above(y: u32x4, tops: &[u32x4; SLIVERS], bottoms: &[u32x4; SLIVERS]) -> u32x4 {
    let [a, b, c, d] = four!(|at| y.max(tops[at]).min(bottoms[at]));
    (a + b) + (c + d)
}
