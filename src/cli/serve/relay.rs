//! Passes stored changes on to pages. Each frame is written once, however many are watching.

use axum::extract::ws::Utf8Bytes;
use freshgate::engine::Changes;
use freshgate::formats::Frames;
use freshgate::model::time::{DAWN, DUSK, SECOND};
use freshgate::{Engine, Millis, Name, Signal, Sink};
use std::collections::BTreeSet;
use tokio::sync::broadcast;

/// A page that falls this many frames behind is cut off.
pub const FRAMES_KEPT: usize = 256;
const FRAME_EVERY: Millis = 50;
const CLOCK_EVERY: Millis = SECOND;

#[derive(Clone)]
pub struct Frame {
    pub text: Utf8Bytes,
    /// The last commit that it tells of, if any.
    pub commit: Option<i64>,
}

pub struct Relay {
    pages: broadcast::Sender<Frame>,
    /// Each with the number of its first event.
    queued: Vec<(Changes, u64)>,
    commit: i64,
    channels: BTreeSet<usize>,
    sources: BTreeSet<usize>,
    sent_at: Millis,
    clock_sent_at: Millis,
}

impl Relay {
    pub fn new(pages: broadcast::Sender<Frame>) -> Self {
        Self {
            pages,
            queued: vec![],
            commit: 0,
            channels: BTreeSet::new(),
            sources: BTreeSet::new(),
            sent_at: DAWN,
            clock_sent_at: DAWN,
        }
    }

    pub fn queue(&mut self, changes: Changes, first_event: u64, commit: i64) {
        if self.pages.receiver_count() > 0 && !changes.is_empty() {
            self.queued.push((changes, first_event));
            self.commit = commit;
        }
    }

    pub fn poll_timeout(&self) -> Millis {
        match self.pages.receiver_count() {
            0 => DUSK,
            _ if self.queued.is_empty() => self.clock_sent_at + CLOCK_EVERY,
            _ => self.sent_at + FRAME_EVERY,
        }
    }

    pub fn handle_timeout(&mut self, engine: &Engine, now: Millis) {
        if self.pages.receiver_count() == 0 {
            return self.queued.clear();
        }
        if now < self.poll_timeout() {
            return;
        }
        let (mut frames, commit) = (Frames::default(), (!self.queued.is_empty()).then_some(self.commit));
        let (site, queued) = (engine.site(), std::mem::take(&mut self.queued));
        for (changes, _) in &queued {
            self.channels.extend(changes.observations.keys());
            self.sources.extend(&changes.sources);
        }
        // One channel at a time across the commits, which makes for long columns.
        for index in queued.iter().flat_map(|(changes, _)| changes.observations.keys()).collect::<BTreeSet<_>>() {
            let channel = &site.channels[*index];
            let versions = queued.iter().filter_map(|(changes, _)| changes.observations.get(index)).flatten();
            versions.for_each(|version| {
                frames.observe(Name::new(channel.source_name(), channel.name()), channel.unpack(version))
            });
        }
        let mut verdicts = freshgate::model::SpanSet::default();
        queued.iter().flat_map(|(changes, _)| &changes.windows).for_each(|window| verdicts.add(window.span));
        let mut events = vec![];
        for (changes, first_event) in queued {
            changes.signals.into_iter().for_each(|signal| frames.signal(signal));
            changes.rejections.into_iter().for_each(|one| {
                frames.signal(Signal::Rejected { cause: one.cause, excerpt: one.excerpt, received: one.at })
            });
            // From the commit itself, as the engine may have evicted the window since.
            let evicted = changes.windows.into_iter().filter(|window| site.unloaded.overlaps(window.span));
            evicted.for_each(|window| frames.signal(Signal::Verdict(window.verdict(site).into())));
            events.extend((first_event..).zip(changes.events));
        }
        verdicts
            .spans()
            .iter()
            .flat_map(|span| engine.gate().windows(*span))
            .for_each(|window| frames.signal(Signal::Verdict(window.verdict(site).into())));
        events.into_iter().for_each(|(seq, event)| frames.signal(Signal::Event { seq, event: event.into() }));
        if now - self.clock_sent_at >= CLOCK_EVERY {
            self.clock_sent_at = now;
            std::mem::take(&mut self.channels)
                .into_iter()
                .for_each(|index| frames.signal(Signal::Channel(engine.channel_memo(index).into())));
            std::mem::take(&mut self.sources)
                .into_iter()
                .for_each(|index| frames.signal(Signal::Source(engine.source_memo(index))));
            engine.notices().for_each(|text| frames.signal(Signal::Notice { text: text.into() }));
            frames.signal(Signal::Clock { time: now, rate: None });
        }
        self.sent_at = now;
        frames.finish().into_iter().for_each(|text| drop(self.pages.send(Frame { text: text.into(), commit })));
    }
}
