//! Why a window stands as it does.

use super::window_tables::and_more;
use super::{Presenter, percent};
use crate::model::config::Release;
use crate::model::{Duration, SourceId, Span, Timestamp, count_of};
use crate::query::{Lack, Shortfall, WindowDetail, WindowState};

const MOST_NAMED: usize = 3;

impl Presenter<'_> {
    /// `02:00:00 to 02:01:00: overdue, 2/3 sources.`
    pub fn window_title(&self, window: &WindowDetail) -> String {
        let (span, (satisfied, required)) = (window.brief.span, window.brief.score);
        let end = self.local(span.to);
        let end = if span.length() < Duration::DAY {
            end.seconds()
        } else {
            end.date()
        };
        let late = if window.brief.is_late {
            " but late"
        } else {
            ""
        };
        format!(
            "{} to {end}: {}{late}, {satisfied}/{required} sources.",
            self.when(span.from),
            window.brief.state
        )
    }

    /// What to say of a time that has no window to show.
    pub fn no_window(&self, time: Timestamp) -> &'static str {
        if self.query.is_loaded(time) {
            "No window here."
        } else {
            "Not loaded."
        }
    }

    /// The moments that the release rule goes by.
    pub fn timing(&self, window: &WindowDetail) -> String {
        let moments = match (window.close, window.due_at) {
            (Some(close), Some(due)) => {
                format!("Close {}, deadline {}. ", self.when(close), self.when(due))
            }
            (Some(close), None) => format!("Close {}. ", self.when(close)),
            (None, _) => String::new(),
        };
        let after = if window.terms.release == Release::Settled {
            "the last evidence"
        } else {
            "completion"
        };
        let corrections = count_of(window.brief.revision.into(), "correction");
        format!(
            "{moments}Debounce {} after {after}. {corrections}.",
            window.terms.debounce.in_words()
        )
    }

    /// One or two plain sentences.
    pub fn why(&self, window: &WindowDetail) -> String {
        if let Some(ready_at) = window.ready_at {
            return self.why_ready(window, ready_at);
        }
        let holders = || {
            self.shortfalls(
                window
                    .held_by
                    .iter()
                    .filter(|(_, delay)| delay.is_none())
                    .map(|(source, _)| *source),
                window,
            )
        };
        let due = window.due_at.map(|due| self.when(due));
        match (window.brief.state, due) {
            (WindowState::Settling, _) if window.terms.release == Release::Settled => {
                format!(
                    "Every source has reported. It will be ready once it has closed, after {} of quiet.",
                    window.terms.debounce
                )
            }
            (WindowState::Settling, _) => format!(
                "Every source has reported. It will be ready {} after that.",
                window.terms.debounce
            ),
            (WindowState::Open, _) => format!("Still open. Waiting for {}.", holders()),
            (WindowState::Waiting, Some(due)) => {
                format!("Held up by {}. It falls overdue at {due}.", holders())
            }
            (WindowState::Waiting, None) => format!(
                "Held up by {}. Its deadline waits while nobody is listening.",
                holders()
            ),
            (WindowState::Overdue, due) => {
                format!(
                    "Overdue since {}: held up by {}. Late data can still make it ready.",
                    due.unwrap_or_default(),
                    holders()
                )
            }
            _ if window.brief.score.1 == 0 => {
                "No source was required yet. A source that is not in the configuration \
                counts after its fifth observation."
                    .into()
            }
            _ => {
                let short = self.shortfalls(
                    window
                        .missing
                        .iter()
                        .filter_map(|name| self.query.find_source(name)),
                    window,
                );
                format!(
                    "Nobody was listening for part of it, so no source is blamed. Short: {short}."
                )
            }
        }
    }

    fn why_ready(&self, window: &WindowDetail, ready_at: Timestamp) -> String {
        let timing = match ready_at - window.brief.span.to {
            Duration::ZERO => "as it ended".into(),
            after if after.is_positive() => format!("{} after its end", after.in_words()),
            _ => "before its end".into(),
        };
        let late = if window.brief.is_late {
            ", past its deadline"
        } else {
            ""
        };
        let corrected = match window.brief.revision {
            0 => String::new(),
            revision => format!(
                " Late data corrected it {}.",
                count_of(revision.into(), "time")
            ),
        };
        format!(
            "Released at {}, {timing}{late}. {}{corrected}",
            self.when(ready_at),
            self.blame(window)
        )
    }

    fn blame(&self, window: &WindowDetail) -> String {
        if !window.held_by.is_empty() {
            return format!("Held up past its end: {}.", self.holders(window));
        }
        let Some((source, delay)) = window.last_source.filter(|(_, delay)| delay.is_positive())
        else {
            return "No source held it up.".into();
        };
        let baseline = match window.terms.release {
            Release::Settled => "both its end and the other sources",
            Release::FirstComplete => "the source before it",
        };
        format!(
            "{} came last, {} after {baseline}.",
            self.query.source_name(source),
            delay.in_words()
        )
    }

    /// `tank (level gave 0 of 4 and needs 3); pump (it sent nothing)`
    fn shortfalls(
        &self,
        mut sources: impl Iterator<Item = SourceId>,
        window: &WindowDetail,
    ) -> String {
        let describe = |source| {
            format!(
                "{} ({})",
                self.query.source_name(source),
                self.shortfall(source, window.brief.span)
            )
        };
        let named: Vec<_> = sources.by_ref().take(MOST_NAMED).map(describe).collect();
        named.join("; ") + &and_more(sources.count())
    }

    /// What keeps a source from satisfying a window.
    fn shortfall(&self, source: SourceId, run: Span) -> String {
        let (channel, shortfall, is_unseen, is_skipped_by_jitter, others) =
            match self.query.lack(source, run) {
                Lack::NoEvidence => return "it sent nothing".into(),
                Lack::NotYetEnded => return "it is judged when the window ends".into(),
                Lack::Channel {
                    channel,
                    shortfall,
                    is_unseen,
                    is_skipped_by_jitter,
                    others,
                } => (channel, shortfall, is_unseen, is_skipped_by_jitter, others),
            };
        let info = self.query.info(channel);
        let label = info.short_label();
        let mut text = match shortfall {
            Shortfall::TooFew {
                count,
                owed,
                expected,
            } => format!("{label} gave {count} of {expected} and needs {owed}"),
            Shortfall::Untrusted { .. } if is_unseen => {
                format!("{label} has given no usable value")
            }
            Shortfall::Untrusted { share, needed } => {
                // Rounding must not make it seem to have what it needs.
                let share = percent((100.0 * share).floor() / 100.0);
                format!(
                    "{label} is trusted for {share} of it and needs {}",
                    percent(needed)
                )
            }
            Shortfall::EndsBad => format!("{label} ends with bad quality"),
        };
        if is_skipped_by_jitter {
            text += "; its interval is about one window, so jitter alone can skip one: use a longer window";
        }
        match others {
            0 => text,
            1 => text + ", and 1 more channel is short",
            _ => format!(
                "{text}, and {} are short",
                count_of(others as u64, "more channel")
            ),
        }
    }
}
