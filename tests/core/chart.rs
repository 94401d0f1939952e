//! Properties of the pixels, over random data, ranges and widths.

use crate::support::{NOON, at, cases, config, send, span};
use fastrand::Rng;
use freshgate::Engine;
use freshgate::chart::{Fingerprint, Frame, Glyph, Glyphs, Grid, Raster, Scene, Theme, Viewport};
use freshgate::model::ChannelId;
use freshgate::model::calendar::Utc;
use freshgate::model::config::Limits;
use freshgate::present::Presenter;
use plotters::style::RGBColor;
use serde_json::json;
use std::rc::Rc;

const ONLY: [ChannelId; 1] = [ChannelId::from_index(0)];

fn presenter(engine: &Engine) -> Presenter<'_> {
    Presenter {
        query: engine.query(),
        zone: &Utc,
        is_present: true,
    }
}

struct NoText;

impl Glyphs for NoText {
    fn glyph(&self, _: char, _: u32) -> Rc<Glyph> {
        Rc::new(Glyph::new(6.0, 0, 0, &[]))
    }
}

/// On black, so that a pixel's blue is trace, its red is a gap's mark, and its green is an alarm.
fn theme() -> Theme {
    let black = RGBColor(0, 0, 0);
    Theme {
        surface: black,
        text: black,
        muted: black,
        grid: black,
        stale: RGBColor(255, 0, 0),
        alarm: RGBColor(0, 255, 0),
        series: vec![RGBColor(0, 0, 255)],
    }
}

struct Picture {
    scene: Scene,
    raster: Raster,
}

impl Picture {
    fn new(engine: &Engine, viewport: Viewport) -> Self {
        Self::scaled(engine, viewport, Limits::default())
    }

    fn scaled(engine: &Engine, viewport: Viewport, scale: Limits) -> Self {
        let (scene, mut raster) = (
            Scene::new(&engine.query(), &ONLY, viewport, scale),
            Raster::default(),
        );
        raster
            .painter(viewport.frame, &theme(), &NoText)
            .chart(&scene, &presenter(engine));
        Self { scene, raster }
    }

    fn column(&self, x: usize) -> impl Iterator<Item = [u8; 4]> {
        self.raster
            .pixels()
            .iter()
            .skip(x)
            .step_by(self.scene.viewport.frame.width as usize)
            .map(|pixel| pixel.to_le_bytes())
    }

    /// The top and bottom edge of the trace's ink.
    fn ink(&self, x: usize) -> Option<(f64, f64)> {
        let rows: Vec<_> = self
            .column(x)
            .enumerate()
            .filter(|(_, pixel)| pixel[2] > 0)
            .map(|(row, _)| row as f64)
            .collect();
        Some((*rows.first()?, rows.last()? + 1.0))
    }
}

/// Noise with spikes, irregular steps, and gaps of every size.
fn series(random: &mut Rng, has_gaps: bool) -> (Engine, Vec<(i64, f64)>) {
    let mut engine = Engine::new(config(json!({ "interval": "1s", "window": "1d" })));
    let (mut points, mut time, mut level) = (vec![], NOON, 0.0);
    let gap_chance = if has_gaps {
        [0.0005, 0.01, 0.3][random.usize(..3)]
    } else {
        0.0
    };
    for _ in 0..10_f64.powf(0.5 + 3.8 * random.f64()) as usize {
        time += if random.f64() < gap_chance {
            3001 + 10_f64.powf(6.5 * random.f64()) as i64
        } else {
            random.i64(1..=3000)
        };
        level += random.f64() - 0.5;
        points.push((
            time,
            level
                + if random.f64() < 0.002 {
                    80.0 * (random.f64() - 0.5)
                } else {
                    0.0
                },
        ));
    }
    let (times, values): (Vec<_>, Vec<_>) = points
        .iter()
        .map(|(time, value)| (*time as f64, *value))
        .unzip();
    engine
        .intake(at(time))
        .observe_columns("a/x", &times, &values)
        .unwrap();
    (engine, points)
}

fn viewport(random: &mut Rng, points: &[(i64, f64)], ratio: f64) -> Viewport {
    let (first, last) = (points[0].0 - 2000, points[points.len() - 1].0);
    let from = if random.bool() {
        first
    } else {
        random.i64(first..last)
    };
    let span = span(
        from,
        if random.bool() {
            last
        } else {
            random.i64(from + 1..=last)
        },
    );
    Viewport::fixed(
        Frame {
            width: random.u32(160..900),
            height: 200,
            ratio,
        },
        span,
    )
}

#[test]
fn no_trace_in_a_gap_no_gap_without_a_mark_and_no_lost_extreme() {
    for seed in cases(400) {
        let mut random = Rng::with_seed(seed);
        let (engine, points) = series(&mut random, true);
        let ratio = [1.0, 1.25, 2.0][random.usize(..3)];
        let viewport = viewport(&mut random, &points, ratio);
        let (picture, frame, in_view) = (
            Picture::new(&engine, viewport),
            viewport.frame,
            viewport.axis.span(),
        );
        let dots = &picture.scene.series[0].trace.dots;
        let is_under_a_dot = |x: usize| {
            dots.iter()
                .any(|dot| (dot.0 - x as f64 - 0.5).abs() <= 2.2 * ratio + 1.0)
        };
        for gap in points
            .windows(2)
            .map(|pair| span(pair[0].0, pair[1].0))
            .filter(|step| step.length().millis() > 3000 && step.overlaps(in_view))
        {
            let (from, to) = (
                viewport.axis.x_of(gap.from).max(frame.left() - 1.0),
                viewport.axis.x_of(gap.to).min(frame.right()),
            );
            for x in (from as usize + 1..to as usize).filter(|x| !is_under_a_dot(*x)) {
                assert_eq!(
                    picture.ink(x),
                    None,
                    "seed {seed}: ink in column {x} of {gap:?}"
                );
            }
            let is_marked = (from as usize - 1..=to as usize).any(|x| {
                picture
                    .column(x)
                    .take(frame.top() as usize)
                    .any(|pixel| pixel[0] > 100)
            });
            assert!(is_marked, "seed {seed}: {gap:?} has no mark");
        }
        for (time, value) in points
            .iter()
            .filter(|(time, _)| in_view.contains(at(*time)))
        {
            let (x, y) = (
                viewport.axis.x_of(at(*time)).min(frame.right() - 1.0) as usize,
                picture.scene.y_of(*value),
            );
            assert!(
                (0.0..=1.0).contains(&picture.scene.scale.shares()(*value)),
                "seed {seed}"
            );
            assert!(
                picture
                    .ink(x)
                    .is_some_and(|(top, bottom)| top - 0.5 <= y && y <= bottom + 0.5),
                "seed {seed}: {value} at {time} is not reached"
            );
        }
    }
}

#[test]
fn each_column_is_within_a_pixel_of_a_plain_line_through_every_point() {
    let mut soft_pixels = 0;
    for seed in cases(150) {
        let mut random = Rng::with_seed(seed);
        let (engine, points) = series(&mut random, false);
        let viewport = viewport(&mut random, &points, 1.0);
        let (picture, frame) = (Picture::new(&engine, viewport), viewport.frame);
        let line: Vec<_> = points
            .iter()
            .map(|(time, value)| {
                (
                    viewport.axis.x_of(at(*time)),
                    picture.scene.y_of(*value),
                    *value,
                )
            })
            .collect();
        // The vertical extent of the whole polyline between two x positions.
        let extent = |left: f64, right: f64| {
            let (left, right) = (left.max(frame.left()), right.min(frame.right()));
            let near = &line[line
                .partition_point(|vertex| vertex.0 < left)
                .saturating_sub(1)
                ..(line.partition_point(|vertex| vertex.0 <= right) + 1).min(line.len())];
            let ends = near
                .windows(2)
                .filter(|pair| pair[0].0 <= right && pair[1].0 >= left)
                .flat_map(|pair| {
                    [left.max(pair[0].0), right.min(pair[1].0)].map(|x| {
                        picture.scene.y_of(
                            pair[0].2
                                + (pair[1].2 - pair[0].2) * (x - pair[0].0)
                                    / (pair[1].0 - pair[0].0),
                        )
                    })
                });
            ends.fold(None, |all: Option<(f64, f64)>, y| {
                Some(all.map_or((y, y), |(top, bottom)| (top.min(y), bottom.max(y))))
            })
        };
        for x in frame.left() as usize..frame.right() as usize {
            // A plain line 1 px wide inks what crosses the column, and at most what passes within a pixel of it.
            let (Some(least), Some(most)) = (
                extent(x as f64, x as f64 + 1.0),
                extent(x as f64 - 1.0, x as f64 + 2.0),
            ) else {
                continue;
            };
            let (top, bottom) = picture
                .ink(x)
                .unwrap_or_else(|| panic!("seed {seed}: column {x} is empty"));
            let message = format!(
                "seed {seed}, column {x}: ink {top} to {bottom}, line {least:?}, at most {most:?}"
            );
            assert!(
                top <= least.0 - 0.5 + 1.0 && bottom >= least.1 + 0.5 - 1.0,
                "{message}"
            );
            assert!(
                top >= (most.0 - 0.5).floor() - 1.0 && bottom <= (most.1 + 0.5).ceil() + 1.0,
                "{message}"
            );
            soft_pixels += picture
                .column(x)
                .filter(|pixel| (20..235).contains(&pixel[2]))
                .count();
        }
    }
    assert!(soft_pixels > 10_000, "lines are anti-aliased");
}

#[test]
fn a_skipped_repaint_leaves_no_ink_more_than_a_pixel_out() {
    let mut skipped = 0;
    for seed in cases(12) {
        let (mut random, mut engine) = (
            Rng::with_seed(seed),
            Engine::new(config(json!({ "interval": "100ms" }))),
        );
        let frame = Frame {
            width: 200,
            height: 120,
            ratio: 1.0,
        };
        let mut shown: Option<(Picture, Fingerprint)> = None;
        for now in (NOON..NOON + 150_000).step_by(100) {
            if (now / 5000) % 7 != 3 {
                send(
                    &mut engine,
                    now,
                    "a/x",
                    now - if random.u8(..60) == 0 {
                        random.i64(0..30_000)
                    } else {
                        0
                    },
                    random.f64(),
                );
            }
            engine.handle_timeout(at(now));
            if engine.query().channels_named() == 0 {
                continue;
            }
            let viewport = Viewport::following(frame, span(now - 600_000, now));
            let fresh = Picture::new(&engine, viewport);
            if let Some((old, fingerprint)) = &mut shown
                && fingerprint.still_holds(&engine.query(), &ONLY, viewport)
            {
                skipped += 1;
                // A new extreme within the same pixel row may widen the scale a step, which the old axis need not follow.
                let scale = Limits {
                    low: Some(old.scene.scale.low),
                    high: Some(old.scene.scale.high),
                };
                let fresh = if fresh.scene.scale == old.scene.scale {
                    fresh
                } else {
                    Picture::scaled(&engine, viewport, scale)
                };
                let reach = |picture: &Picture| {
                    (frame.right() as usize - 4..frame.right() as usize)
                        .filter_map(|x| picture.ink(x))
                        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
                };
                let (old_ink, new_ink) = (
                    reach(old).unwrap_or_default(),
                    reach(&fresh).unwrap_or_default(),
                );
                assert!(
                    (old_ink.0 - new_ink.0).abs() <= 1.0 && (old_ink.1 - new_ink.1).abs() <= 1.0,
                    "seed {seed} at {now}: {old_ink:?} {new_ink:?}"
                );
                assert_eq!(
                    old.scene.series[0].bands.len(),
                    fresh.scene.series[0].bands.len(),
                    "seed {seed} at {now}"
                );
            } else {
                let fingerprint =
                    Fingerprint::new(&engine.query(), &ONLY, viewport, fresh.scene.scale);
                shown = Some((fresh, fingerprint));
            }
        }
    }
    assert!(skipped > 5000, "{skipped}");
}

#[test]
fn extreme_values_paint_without_hanging() {
    for values in [
        [f64::MAX, f64::MIN],
        [1e-320, 2e-320],
        [1e15, 1e15 + 0.125],
        [0.0, 0.0],
        [-1e300, -1e300],
    ] {
        let mut engine = Engine::new(config(json!({ "interval": "1s" })));
        engine
            .intake(at(NOON + 1000))
            .observe_columns("a/x", &[NOON as f64, NOON as f64 + 1000.0], &values)
            .unwrap();
        let picture = Picture::new(
            &engine,
            Viewport::fixed(
                Frame {
                    width: 300,
                    height: 100,
                    ratio: 1.0,
                },
                span(NOON, NOON + 1000),
            ),
        );
        assert!(picture.ink(150).is_some(), "{values:?}");
    }
}

#[test]
fn one_bad_window_stays_visible_across_three_months() {
    let mut engine = Engine::new(config(json!({ "interval": "1m", "required": ["a"] })));
    (0..130_000)
        .filter(|minute| *minute != 77_777)
        .for_each(|minute| {
            send(
                &mut engine,
                NOON + minute * 60_000,
                "a/x",
                NOON + minute * 60_000,
                1.0,
            )
        });
    let (presenter, mut raster) = (presenter(&engine), Raster::default());
    let viewport = Viewport::fixed(
        Frame {
            width: 400,
            height: 110,
            ratio: 1.0,
        },
        engine.query().extent().unwrap(),
    );
    raster.painter(viewport.frame, &theme(), &NoText).grid(
        &Grid::new(&engine.query(), viewport.axis.span()),
        &viewport,
        &presenter,
    );
    let alarmed: Vec<_> = (0..400)
        .filter(|x| raster.pixels()[30 * 400 + x].to_le_bytes()[1] == 255)
        .collect();
    assert_eq!(alarmed.len(), 2);
    assert!((alarmed[0] as f64 - viewport.axis.x_of(at(NOON + 77_777 * 60_000))).abs() <= 1.0);
}

#[test]
fn repainting_only_what_differs_gives_the_same_pixels_as_repainting_all() {
    let mut partial = 0;
    for seed in cases(60) {
        let mut random = Rng::with_seed(seed);
        let (mut engine, points) = series(&mut random, seed % 2 == 0);
        let frame = Frame {
            width: 300,
            height: 120,
            ratio: [1.0, 1.25, 2.0, 3.0][random.usize(..4)],
        };
        let (mut now, length) = (points[points.len() - 1].0, random.i64(100_000..3_000_000));
        let view = |now| Viewport::following(frame, span(now - length, now));
        let (mut shown, mut scratch) = (Picture::new(&engine, view(now)), Raster::default());
        for _ in 0..40 {
            now += if random.u8(..20) == 0 { 8000 } else { 1000 };
            let late = if random.u8(..5) == 0 {
                random.i64(0..length / 4)
            } else {
                0
            };
            send(
                &mut engine,
                now,
                "a/x",
                now - late,
                points[points.len() - 1].1 + random.f64() - 0.5,
            );
            engine.handle_timeout(at(now));
            let whole = Picture::new(&engine, view(now));
            let (from, presenter) = (whole.scene.differs_from(&shown.scene), presenter(&engine));
            scratch.chart(&whole.scene, from, &presenter, &theme(), &NoText);
            let source = |at: usize| {
                if at as u32 % frame.width < from {
                    &shown.raster
                } else {
                    &scratch
                }
            };
            assert!(
                whole
                    .raster
                    .pixels()
                    .iter()
                    .enumerate()
                    .all(|(at, pixel)| source(at).pixels()[at] == *pixel),
                "seed {seed}"
            );
            partial += usize::from(from > frame.width / 2);
            shown = whole;
        }
    }
    assert!(partial > 300, "{partial}");
}
