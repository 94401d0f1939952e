//! What a person should know about the input: rejected messages, and notices.

use crate::model::{Span, Timestamp, excerpt};
use crate::series::Tally;
use serde::{Deserialize, Serialize};

const REJECTIONS_KEPT: usize = 20;
const NOTICES_KEPT: usize = 50;
const LONGEST_TEXT: usize = 1000;

/// A message that was skipped, with its cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// `None` in a recording, where a message that cannot be read has no time.
    pub at: Option<Timestamp>,
    pub cause: String,
    pub excerpt: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InboxState {
    pub rejected: u64,
    /// The latest few, newest first.
    pub rejections: Vec<Rejection>,
    /// The latest few, oldest first, each with when it was first given.
    pub notices: Vec<(Timestamp, String)>,
}

#[derive(Default)]
pub(crate) struct Inbox {
    state: InboxState,
    rejected_when: Tally,
    has_news: bool,
}

impl Inbox {
    pub fn state(&self) -> &InboxState {
        &self.state
    }

    pub fn reject(&mut self, at: Timestamp, cause: String, input: &str) -> &Rejection {
        let rejection = Rejection {
            at: (at > Timestamp::MIN).then_some(at),
            cause: shortened(cause),
            excerpt: excerpt(input),
        };
        self.state.rejected += 1;
        self.rejected_when.add(at, 1);
        self.has_news = true;
        self.state.rejections.truncate(REJECTIONS_KEPT - 1);
        self.state.rejections.insert(0, rejection);
        &self.state.rejections[0]
    }

    pub fn notice(&mut self, at: Timestamp, text: String) {
        let text = shortened(text);
        let notices = &mut self.state.notices;
        if notices.iter().any(|known| known.1 == text) {
            return;
        }
        if notices.len() == NOTICES_KEPT {
            notices.remove(0);
        }
        notices.push((at, text));
        self.has_news = true;
    }

    /// Its state, if that has changed since the last call.
    pub fn take_news(&mut self) -> Option<InboxState> {
        std::mem::take(&mut self.has_news).then(|| self.state.clone())
    }

    /// Takes over the state of another.
    pub fn adopt(&mut self, state: InboxState) {
        let new = state
            .rejected
            .saturating_sub(self.state.rejected)
            .min(REJECTIONS_KEPT as u64);
        for at in state
            .rejections
            .iter()
            .take(new as usize)
            .filter_map(|rejection| rejection.at)
        {
            self.rejected_when.add(at, 1);
        }
        self.state = state;
    }

    pub fn as_of(&self, time: Timestamp) -> Self {
        let later = self.rejected_when.within(Span::since(time.next()));
        let later: u64 = later.iter().map(|(_, count)| u64::from(*count)).sum();
        let mut state = self.state.clone();
        state.rejected = state.rejected.saturating_sub(later);
        state
            .rejections
            .retain(|rejection| rejection.at <= Some(time));
        state.notices.retain(|(at, _)| *at <= time);
        Self {
            state,
            ..Self::default()
        }
    }

    pub fn evict(&mut self, span: Span) {
        self.rejected_when.squash(span);
    }

    pub fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        self.rejected_when.weights()
    }
}

fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
    text
}
