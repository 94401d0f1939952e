//! Ticks on the clock and on the value scale.

use super::pen::{Area, Pen};
use super::{Scale, Viewport};
use crate::model::Millis;
use crate::model::calendar::{Local, Placement, Zone, midnight, place};
use crate::model::time::{DAY, HOUR, MINUTE, SECOND};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;

const MONTH: Millis = 30 * DAY;
const STEPS: [(Millis, &[Millis]); 6] = [
    (1, &[1, 2, 5, 10, 20, 50, 100, 200, 500]),
    (SECOND, &[1, 2, 5, 10, 15, 30]),
    (MINUTE, &[1, 2, 5, 10, 15, 30]),
    (HOUR, &[1, 2, 3, 6, 12]),
    (DAY, &[1, 2, 7, 14]),
    (MONTH, &[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24_000]),
];

struct Fixed(Millis);

impl Zone for Fixed {
    fn offset_at(&self, _: Millis) -> Millis {
        self.0
    }
}

/// Round times on the zone's wall clock, at least `spacing` pixels apart. Labels carry the offset where it changes in view.
pub fn time_ticks(viewport: &Viewport, zone: &dyn Zone, spacing: f64) -> Vec<(Millis, String)> {
    let span = viewport.span();
    let (first, last) = (Local::at(span.from, zone), Local::at(span.to, zone));
    let (is_short, steady) = (span.length() < 4 * DAY, Fixed(first.offset));
    let shows_offset = is_short && first.offset != last.offset;
    // No zone changes and changes back in so short a time, and asking the host is slow.
    let zone = if is_short && !shows_offset { &steady } else { zone };
    let least = (viewport.ms_per_px() * spacing * if shows_offset || span.length() < 10 * SECOND { 1.4 } else { 1.0 })
        as Millis;
    let step = STEPS
        .iter()
        .flat_map(|(unit, counts)| counts.iter().map(move |count| unit * count))
        .find(|step| *step >= least)
        .unwrap_or(24_000 * MONTH);
    let locals: Vec<Millis> = if step >= MONTH {
        let (months, index) = ((step / MONTH) as i32, |local: &Local| local.year * 12 + i32::from(local.month) - 1);
        let wanted = (index(&first) / months..=index(&last) / months).map(|count| count * months);
        wanted.filter_map(|month| midnight(month / 12, (month % 12 + 1) as u8, 1)).collect()
    } else {
        // Weeks start on Monday, and 1970 began on a Thursday.
        let shift = if step >= 7 * DAY { 4 * DAY } else { 0 };
        let on_the_clock = |offset: Millis| {
            ((span.from + offset - shift).div_euclid(step)..=(span.to + offset - shift).div_euclid(step))
                .map(move |count| count * step + shift)
        };
        let later = on_the_clock(last.offset).filter(|_| last.offset != first.offset);
        on_the_clock(first.offset).chain(later).collect()
    };
    let placed = locals.into_iter().flat_map(|local| match place(local, zone) {
        Placement::Once(time) => [Some(time), None],
        Placement::Twice(first, second) => [Some(first), Some(second)],
        Placement::Never => [None, None],
    });
    let mut times: Vec<_> = placed.flatten().filter(|time| (span.from..=span.to).contains(time)).collect();
    times.sort_unstable();
    times.dedup();
    let label = |local: Local| match step {
        ..SECOND => local.clock(),
        SECOND..MINUTE => local.seconds(),
        _ if step >= 12 * MONTH => local.year.to_string(),
        MONTH.. => format!("{} {}", local.month_name(), local.year),
        _ if local.time_of_day == 0 => format!("{} {}", local.day, local.month_name()),
        _ => local.minutes(),
    } + &if shows_offset { format!(" {}", local.offset_text()) } else { String::new() };
    times.into_iter().map(|time| (time, label(Local::at(time, zone)))).collect()
}

pub fn value_ticks(scale: Scale, most: usize) -> Vec<(f64, String)> {
    let (size, length) = (scale.low.abs().max(scale.high.abs()), scale.high - scale.low);
    // Plotters' search for round numbers does not end on spans like these.
    let is_tame = (1e-100..1e100).contains(&length) && length > size * 1e-12;
    let values = if is_tame {
        RangedCoordf64::from(scale.low..scale.high).key_points(most.max(2))
    } else {
        vec![scale.low, scale.high]
    };
    let step = if let [first, second, ..] = values[..] { second - first } else { length / 4.0 };
    let (divisor, suffix) = [(1e9_f64, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(unit, _)| size >= 100.0 * unit.min(1e4) && size >= *unit && step >= unit / 100.0)
        .unwrap_or((1.0, ""));
    let decimals = (-(step / divisor * 1.001).log10().floor()).max(0.0) as usize;
    let label = |value: f64| match format!("{:.decimals$}{suffix}", value / divisor + 0.0) {
        _ if !is_tame || !(1e-4..1e12).contains(&size) => format!("{value:.1e}"),
        text if value.abs() < step / 2.0 => text.trim_start_matches('-').into(),
        // The leading digits are the same all along the axis, and the legend has them.
        text if text.len() > 8 => format!("…{}", &text[text.len() - 6..]),
        text => text,
    };
    values.into_iter().map(|value| (value, label(value))).collect()
}

impl<B: DrawingBackend> Pen<'_, B> {
    /// Labels under the plot, with rules up through it if `has_rules`.
    pub(super) fn time_axis(&self, viewport: &Viewport, zone: &dyn Zone, has_rules: bool) {
        let frame = &self.frame;
        let mut free_from = 0.0;
        for (time, label) in time_ticks(viewport, zone, frame.px(76.0)) {
            let (x, width) = (viewport.x_of(time).floor().min(frame.right() - 1.0), self.width_of(&label));
            let top = if has_rules { frame.top() } else { frame.bottom() };
            self.fill(
                Area { left: x, right: x + frame.px(1.0), top, bottom: frame.bottom() + frame.px(4.0) },
                self.theme.grid,
            );
            let left = (x - width / 2.0).round();
            if left >= free_from && left + width <= f64::from(frame.width) {
                self.text(&label, left, frame.bottom() + frame.px(15.0), HPos::Left, self.theme.muted);
                free_from = left + width + frame.px(6.0);
            }
        }
    }
}
