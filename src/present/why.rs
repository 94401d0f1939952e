//! Why a window stands as it does.

use super::{Lens, Row, Table};
use crate::gate::{Duty, Window, WindowState};
use crate::model::config::Release;
use crate::model::count_of;
use crate::model::ledger::Standing;
use crate::model::order;
use crate::model::time::{DAWN, DAY, say_duration, spell_duration};
use crate::series::Source;

const MOST_NAMED: usize = 3;
const MOST_ROWS: usize = 50;

impl Lens<'_> {
    /// What keeps a source from satisfying a window.
    fn shortfall(&self, source: &Source, window: &Window) -> String {
        let (site, span) = (self.site(), window.first(self.engine.config()));
        let duties = || site.channels_of(source).map(|channel| (Duty::of(site, channel, span), channel));
        let mut short = duties().filter(|(duty, channel)| !duty.is_met(channel, span));
        let first = match short.next() {
            Some((Duty::Count { owed, expected }, channel)) => {
                let count = channel.count(span);
                let is_jitter =
                    count == 0 && expected == 1 && !site.breaks(channel, span).iter().any(|gap| gap.overlaps(span));
                let is_steady =
                    is_jitter && channel.usable.before(span.from).is_some() && channel.usable.from(span.to).is_some();
                let advice = if is_steady {
                    "; its interval is about one window, so jitter alone can skip one: use a longer window"
                } else {
                    ""
                };
                format!("{} gave {count} of {expected} and needs {owed}{advice}", channel.label())
            }
            Some((_, channel)) => format!("{} is stale at the window's end", channel.label()),
            None if !duties().any(|(duty, _)| matches!(duty, Duty::OnChange | Duty::Slow { .. }))
                || duties().any(|(duty, _)| duty == Duty::Free) =>
            {
                if duties().any(|(_, channel)| channel.count(span) > 0) {
                    "it sent too little"
                } else {
                    "it sent nothing"
                }
                .into()
            }
            None if window.progress.ended => "it gave no sign of life near the window's end".into(),
            None => "it is judged when the window ends".into(),
        };
        match short.count() {
            0 => first,
            more => format!(
                "{first}, and {} short",
                count_of(more as u64, "more channel") + if more == 1 { " is" } else { " are" }
            ),
        }
    }

    /// `02:00:00 to 02:01:00: overdue, 2/3 sources.`
    pub fn window_title(&self, window: &Window) -> String {
        let ((satisfied, required), end) = (window.score(), self.local(window.span.to));
        let end = if window.span.length() < DAY { end.seconds() } else { end.date() };
        let late = if window.progress.late { " but late" } else { "" };
        format!(
            "{} to {end}: {}{late}, {satisfied}/{required} sources.",
            self.when(window.span.from),
            window.state(self.site())
        )
    }

    /// The moments that the release rule goes by.
    pub fn timing(&self, window: &Window) -> String {
        let config = self.engine.config();
        let close = if window.progress.ended {
            format!("Close {}, deadline {}. ", self.when(window.close()), self.when(window.close() + config.deadline()))
        } else {
            String::new()
        };
        let after = if config.release == Release::Settled { "the last evidence" } else { "completion" };
        format!(
            "{close}Debounce {} after {after}. {}.",
            say_duration(config.debounce()),
            count_of(window.progress.revision.into(), "correction")
        )
    }

    /// One or two plain sentences.
    pub fn why(&self, window: &Window) -> String {
        let (site, config, progress) = (self.site(), self.engine.config(), window.progress);
        let mut missing =
            site.sources.iter().enumerate().filter(|(index, _)| window.mark(*index).standing == Standing::Missing);
        let named: Vec<_> = missing
            .by_ref()
            .take(MOST_NAMED)
            .map(|(_, source)| format!("{} ({})", source.name, self.shortfall(source, window)))
            .collect();
        let missing = named.join("; ")
            + &Some(missing.count()).filter(|more| *more > 0).map_or(String::new(), |more| format!(" and {more} more"));
        let last = window.blame(site).map_or(String::new(), |(source, delay)| {
            let baseline = if config.release == Release::Settled {
                "both its end and the other sources"
            } else {
                "the source before it"
            };
            match delay {
                0 => " No source held it up.".into(),
                _ => format!(" {} came last, {} after {baseline}.", site.sources[source].name, say_duration(delay)),
            }
        });
        match (window.state(site), progress.ready_at) {
            (_, Some(ready_at)) => {
                let timing = match ready_at - window.span.to {
                    ..0 => "before its end".into(),
                    0 => "as it ended".into(),
                    after => format!("{} after its end", say_duration(after)),
                };
                let late = if progress.late { ", past its deadline" } else { "" };
                let corrected = (progress.revision > 0).then(|| format!(" Late data corrected it {}.", count_of(progress.revision.into(), "time")));
                format!("Released at {}, {timing}{late}.{last}{}", self.when(ready_at), corrected.unwrap_or_default())
            }
            (WindowState::Settling, _) => {
                let release = self.when(window.release_at(config).unwrap_or(self.now).max(self.now));
                format!("Every source has reported. It will be ready at {release} or, if more arrives, after {} of quiet.", spell_duration(config.debounce()))
            }
            (WindowState::Open, _) => format!("Still open. Waiting for {missing}."),
            (WindowState::Waiting, _) => format!("Held up by {missing}. It falls overdue at {}.", self.when(window.close() + config.deadline())),
            (WindowState::Overdue, _) => format!("Overdue since {}: held up by {missing}. Late data can still make it ready.", self.when(window.close() + config.deadline())),
            _ if window.score().1 == 0 => "No source was required yet. A source that is not in the configuration counts after its fifth observation.".into(),
            _ => format!("Nobody was listening for part of it, so no source is blamed. Short: {missing}."),
        }
    }

    /// When each source satisfied the window.
    pub fn window_table(&self, window: Option<&Window>) -> Table {
        const HEAD: &[&str] = &["Source", "Received", "Satisfied", "Last evidence"];
        let Some(window) = window else { return Table::new(HEAD, [], 0) };
        let sources = self.site().sources.iter().enumerate().map(|(index, source)| (source, window.mark(index)));
        let mut required: Vec<_> = sources.filter(|(_, mark)| mark.standing != Standing::NotRequired).collect();
        order::sort_by_key(&mut required, |(_, mark)| (mark.standing, std::cmp::Reverse(mark.evidence_at)));
        let moment = |time, otherwise: &str| if time > DAWN { self.when(time) } else { otherwise.into() };
        let rows = required.iter().take(MOST_ROWS).map(|(source, mark)| {
            let count = self.engine.source_count(source, window);
            let satisfied =
                moment(mark.satisfied_at, if mark.standing == Standing::Satisfied { "at the end" } else { "missing" });
            Row::new([source.name.clone(), count.to_string(), satisfied, moment(mark.evidence_at, "none")])
        });
        Table::new(HEAD, rows, required.len())
    }
}

impl std::fmt::Display for crate::engine::SourceCount {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}", self.count)?;
        self.expected.map_or(Ok(()), |expected| write!(formatter, "/{expected}"))
    }
}
