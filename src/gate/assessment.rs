//! Looks at a source again after something has happened, doing no more work than that calls for.

use super::examiner::{Examiner, Progress};
use super::{Standing, Verdict};
use crate::model::{ChannelId, SourceId};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Why a source's standing may have changed. Its JSON is part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RejudgeReason {
    /// The channel has more to show.
    ChannelGained(ChannelId),
    /// The channel may owe more or less than it did.
    ChannelChanged(ChannelId),
    /// Something bad has come on the channel.
    ChannelSpoiled(ChannelId),
    /// An observation of the channel that was usable is now bad.
    ChannelLost(ChannelId),
    /// A sign of life, or a later `completeUntil`.
    SourceGained,
    /// Anything about the source may differ.
    SourceChanged,
    /// Its on-change values have lapsed, with a session or in an outage.
    SourceCut,
    /// The window has ended or closed.
    TimePassed,
}

impl RejudgeReason {
    /// A reason that covers this one for every channel of the source, if there is one.
    pub fn for_whole_source(self) -> Option<Self> {
        match self {
            Self::ChannelGained(_) | Self::SourceGained => Some(Self::SourceGained),
            Self::ChannelChanged(_) | Self::SourceChanged => Some(Self::SourceChanged),
            _ => None,
        }
    }

    /// Whether it can take a release back.
    pub fn spoils_evidence(self) -> bool {
        matches!(
            self,
            Self::ChannelSpoiled(_) | Self::ChannelLost(_) | Self::SourceCut
        )
    }
}

#[derive(Clone)]
pub struct Assessment {
    pub standing: Standing,
    pub progress: Progress,
    /// The positions of the channels that were looked at in order to reach it.
    pub examined: Range<usize>,
}

/// `None` where the reason can have changed nothing. `known` is how far the last examination got.
#[inline]
pub fn assess(
    examiner: &Examiner<'_>,
    verdict: &Verdict,
    known: Option<Progress>,
    source: SourceId,
    reason: RejudgeReason,
) -> Option<Assessment> {
    let standing = verdict.status(source).standing;
    let mut progress = resume_point(examiner, verdict, known, source, reason)?;
    let first = progress.met as usize;
    if (standing == Standing::NotRequired || reason == RejudgeReason::SourceChanged)
        && !examiner.is_required(source)
    {
        return Some(Assessment {
            standing: Standing::NotRequired,
            progress: Progress::default(),
            examined: 0..0,
        });
    }
    let is_gain = matches!(
        reason,
        RejudgeReason::ChannelGained(_) | RejudgeReason::SourceGained
    );
    let standing = if examiner.carry_on(source, &mut progress, verdict.has_ended) {
        Standing::Satisfied
    } else if standing == Standing::Unheard && is_gain
        || verdict.is_closed && examiner.is_excused(source, &progress)
    {
        Standing::Unheard
    } else {
        Standing::Missing
    };
    let channels = examiner.series.source(source).channels().len();
    Some(Assessment {
        standing,
        progress,
        examined: first..channels.min(progress.met as usize + 1),
    })
}

/// Where the examination must start again, if it must.
#[inline]
fn resume_point(
    examiner: &Examiner<'_>,
    verdict: &Verdict,
    known: Option<Progress>,
    source: SourceId,
    reason: RejudgeReason,
) -> Option<Progress> {
    let status = verdict.status(source);
    let channels = examiner.series.source(source).channels();
    let position = |channel| examiner.series.channel(channel).position() as u32;
    let afresh = Progress::default();
    if !verdict.is_opened {
        return None;
    }
    if verdict.ready_at.is_some() {
        return (status.standing == Standing::Satisfied && is_spoiled(examiner, source, reason))
            .then_some(afresh);
    }
    let mut progress = known.unwrap_or(afresh);
    let has_met_all = progress.met as usize == channels.len();
    match reason {
        RejudgeReason::SourceChanged => Some(afresh),
        // A new channel can make a source required that had only optional ones.
        RejudgeReason::ChannelChanged(_) if status.standing == Standing::NotRequired => {
            Some(afresh)
        }
        _ if status.standing == Standing::NotRequired => None,
        RejudgeReason::SourceCut => Some(afresh),
        // It may have been the source's only observation in the window.
        RejudgeReason::ChannelLost(channel)
            if examiner.series.channel(channel).count(examiner.window) == 0 =>
        {
            Some(afresh)
        }
        RejudgeReason::ChannelChanged(channel)
        | RejudgeReason::ChannelSpoiled(channel)
        | RejudgeReason::ChannelLost(channel) => {
            if position(channel) < progress.met && !examiner.check(channel, &mut progress) {
                progress.met = position(channel);
            }
            // What the examination saw of the channel's old pace may be all that is in the way.
            let is_held_by_old_pace = has_met_all && status.is_lacking() && verdict.has_ended;
            Some(if is_held_by_old_pace {
                afresh
            } else {
                progress
            })
        }
        _ if !status.is_lacking() => None,
        RejudgeReason::ChannelGained(channel) => {
            if position(channel) < progress.met && progress.lacks_observation() {
                examiner.check(channel, &mut progress);
            }
            // Once the window has closed, any channel may decide whether the source is excused.
            let may_matter = known.is_none()
                || has_met_all
                || position(channel) == progress.met
                || verdict.is_closed;
            may_matter.then_some(progress)
        }
        RejudgeReason::SourceGained => Some(progress),
        RejudgeReason::TimePassed => Some(if has_met_all && progress.lacks_observation() {
            afresh
        } else {
            progress
        }),
    }
}

/// Whether what has happened undoes the source's part in a release. Other channels are not asked,
/// since one that has merely gone quiet since then takes nothing back.
fn is_spoiled(examiner: &Examiner<'_>, source: SourceId, reason: RejudgeReason) -> bool {
    let falls_short = |channel: ChannelId| !examiner.check(channel, &mut Progress::default());
    match reason {
        RejudgeReason::ChannelSpoiled(channel) => falls_short(channel),
        RejudgeReason::ChannelLost(channel) => {
            falls_short(channel) || examiner.counts(channel) && !examiner.has_evidence(source, true)
        }
        RejudgeReason::SourceCut => {
            let channels = examiner.series.source(source).channels().iter().copied();
            channels
                .filter(|channel| examiner.series.channel(*channel).is_on_change())
                .any(falls_short)
        }
        _ => false,
    }
}
