//! Ticks on the clock and on the value scale.

use super::painter::{Area, Painter};
use super::{Scale, Viewport};
use crate::model::calendar::{Local, Placement, WallTime, Zone};
use crate::model::{Duration, Span, Timestamp, order};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;

/// Stands for a calendar month among the steps.
const MONTH: Duration = Duration::days(30);
const WEEK: Duration = Duration::days(7);
const STEPS: [(Duration, &[i64]); 6] = [
    (Duration::MILLISECOND, &[1, 2, 5, 10, 20, 50, 100, 200, 500]),
    (Duration::SECOND, &[1, 2, 5, 10, 15, 30]),
    (Duration::MINUTE, &[1, 2, 5, 10, 15, 30]),
    (Duration::HOUR, &[1, 2, 3, 6, 12]),
    (Duration::DAY, &[1, 2, 7, 14]),
    (
        MONTH,
        &[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24_000],
    ),
];

struct FixedOffset(Duration);

impl Zone for FixedOffset {
    fn offset_at(&self, _: Timestamp) -> Duration {
        self.0
    }
}

/// Round times on the zone's wall clock, at least `spacing` pixels apart. Labels carry the offset
/// where that changes in view.
pub fn time_ticks(viewport: &Viewport, zone: &dyn Zone, spacing: f64) -> Vec<(Timestamp, String)> {
    let span = viewport.axis.span();
    let (first, last) = (Local::at(span.from, zone), Local::at(span.to, zone));
    let is_short = span.length() < Duration::days(4);
    let shows_offset = is_short && first.offset != last.offset;
    // No zone changes and changes back in so short a time, and asking the host is slow.
    let steady = FixedOffset(first.offset);
    let zone = if is_short && !shows_offset {
        &steady
    } else {
        zone
    };

    let has_long_labels = shows_offset || span.length() < Duration::seconds(10);
    let least = viewport
        .axis
        .length_of(spacing * if has_long_labels { 1.4 } else { 1.0 });
    let mut steps = STEPS
        .iter()
        .flat_map(|(unit, counts)| counts.iter().map(|count| *unit * *count));
    let step = steps.find(|step| *step >= least).unwrap_or(MONTH * 24_000);
    let round_times = if step >= MONTH {
        month_starts(&first, &last, step)
    } else {
        multiples(span, &first, &last, step)
    };

    let mut times = vec![];
    for round_time in round_times {
        match round_time.in_zone(zone) {
            Placement::Once(time) => times.push(time),
            Placement::Twice(first, second) => times.extend([first, second]),
            Placement::Never => {}
        }
    }
    times.retain(|time| (span.from..=span.to).contains(time));
    order::sort(&mut times);
    times.dedup();
    times
        .into_iter()
        .map(|time| (time, time_label(Local::at(time, zone), step, shows_offset)))
        .collect()
}

fn month_starts(first: &Local, last: &Local, step: Duration) -> Vec<WallTime> {
    let months = (step / MONTH) as i32;
    let steps_to = |local: &Local| (local.year * 12 + i32::from(local.month) - 1) / months;
    let wanted = (steps_to(first)..=steps_to(last)).map(|count| count * months);
    wanted
        .filter_map(|month| WallTime::new(month / 12, (month % 12 + 1) as u8, 1, Duration::ZERO))
        .collect()
}

/// The multiples of `step` that the wall clock shows in `span`, at the offsets of both its ends.
fn multiples(span: Span, first: &Local, last: &Local, step: Duration) -> Vec<WallTime> {
    // Weeks start on Monday, and 1970 began on a Thursday.
    let shift = if step >= WEEK {
        Duration::days(4)
    } else {
        Duration::ZERO
    };
    let mut times = vec![];
    for offset in [first.offset]
        .into_iter()
        .chain((last.offset != first.offset).then_some(last.offset))
    {
        let mut shown = (span.from + offset - shift).floor(step) + shift;
        while shown <= span.to + offset {
            times.push(WallTime::since_1970(shown - Timestamp::EPOCH));
            shown += step;
        }
    }
    times
}

fn time_label(local: Local, step: Duration, shows_offset: bool) -> String {
    let label = match step {
        _ if step < Duration::SECOND => local.clock(),
        _ if step < Duration::MINUTE => local.seconds(),
        _ if step >= MONTH * 12 => local.year.to_string(),
        _ if step >= MONTH => format!("{} {}", local.month_name(), local.year),
        _ if local.time_of_day == Duration::ZERO => format!("{} {}", local.day, local.month_name()),
        _ => local.minutes(),
    };
    if shows_offset {
        format!("{label} {}", local.offset_text())
    } else {
        label
    }
}

pub fn value_ticks(scale: Scale, most: usize) -> Vec<(f64, String)> {
    let (size, length) = (
        scale.low.abs().max(scale.high.abs()),
        scale.high - scale.low,
    );
    // Plotters' search for round numbers does not end on spans like these.
    let is_tame = (1e-100..1e100).contains(&length) && length > size * 1e-12;
    let values = if is_tame {
        RangedCoordf64::from(scale.low..scale.high).key_points(most.max(2))
    } else {
        vec![scale.low, scale.high]
    };
    let step = if let [first, second, ..] = values[..] {
        second - first
    } else {
        length / 4.0
    };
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
    values
        .into_iter()
        .map(|value| (value, label(value)))
        .collect()
}

impl<B: DrawingBackend> Painter<'_, B> {
    /// Labels under the plot, with rules up through it if `has_rules`.
    pub(super) fn time_axis(&self, viewport: &Viewport, zone: &dyn Zone, has_rules: bool) {
        let frame = &self.frame;
        let mut free_from = 0.0;
        for (time, label) in time_ticks(viewport, zone, frame.px(76.0)) {
            let (x, width) = (
                viewport.axis.x_of(time).floor().min(frame.right() - 1.0),
                self.width_of(&label),
            );
            let top = if has_rules {
                frame.top()
            } else {
                frame.bottom()
            };
            self.fill(
                Area {
                    left: x,
                    right: x + frame.px(1.0),
                    top,
                    bottom: frame.bottom() + frame.px(4.0),
                },
                self.theme.grid,
            );
            let left = (x - width / 2.0).round();
            if left >= free_from && left + width <= f64::from(frame.width) {
                self.text(
                    &label,
                    left,
                    frame.bottom() + frame.px(15.0),
                    HPos::Left,
                    self.theme.muted,
                );
                free_from = left + width + frame.px(6.0);
            }
        }
    }
}
