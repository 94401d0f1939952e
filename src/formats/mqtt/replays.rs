//! The rules for what a broker replays: nothing retained or queued passes as new.
//!
//! The last word on an on-change channel is still its state, however old. But a broker keeps it
//! after its source has died, so it waits here until that source gives a sign of life.

use super::Age;
use crate::model::config::Mode;
use crate::model::{
    Config, EventTime, Grade, Input, MOST_CHANNELS, Name, Observation, Quality, Scope, Sink,
    Timestamp,
};
use foldhash::HashMap;

type States = HashMap<String, Observation<'static>>;

#[derive(Default)]
pub struct Replays {
    /// By source, then by channel.
    waiting: HashMap<String, States>,
    count: usize,
    /// When the broker was last heard before it was lost.
    lost_at: Option<Timestamp>,
}

impl Replays {
    /// What was waiting may be outdated by the time that the broker is back.
    pub fn broker_lost(&mut self, heard_at: Timestamp) {
        *self = Self {
            lost_at: Some(heard_at),
            ..Self::default()
        };
    }

    #[inline]
    pub fn are_waiting(&self) -> bool {
        self.count > 0
    }

    fn keep(&mut self, source: &str, channel: &str, state: Observation<'_>) {
        if self.count < MOST_CHANNELS {
            self.count += 1;
            self.waiting
                .entry(source.into())
                .or_default()
                .insert(channel.into(), state.into_owned());
        }
    }

    fn forget(&mut self, source: &str, channel: &str) {
        let state = self
            .waiting
            .get_mut(source)
            .and_then(|states| states.remove(channel));
        self.count -= usize::from(state.is_some());
    }

    /// The source was alive at `time`, or at present.
    fn release(&mut self, source: &str, time: Option<EventTime>, sink: &mut dyn Sink) {
        for (channel, state) in self.waiting.remove(source).unwrap_or_default() {
            self.count -= 1;
            sink.observe(
                Name::new(source, &channel),
                Observation {
                    time,
                    received: None,
                    snapshot: true,
                    ..state
                },
            );
        }
    }
}

pub fn note_unknown_age(sink: &mut dyn Sink) {
    let text = "The broker replayed retained or queued values that carry no time. \
                Their age is unknown, so they are not shown.";
    sink.take(Input::Notice(text.into()));
}

/// Passes on what one message from a broker has said.
pub struct Published<'a> {
    pub config: &'a Config,
    pub replays: &'a mut Replays,
    pub age: Age,
    pub sink: &'a mut dyn Sink,
}

impl Published<'_> {
    fn observe_old(&mut self, source: &str, channel: &str, observation: Observation<'_>) {
        let name = Name::new(source, channel);
        let is_on_change = self.config.channel(source, channel).mode == Some(Mode::OnChange);
        let is_state = is_on_change && observation.scope == Scope::Channel;
        if observation.time.is_some() {
            if is_state && self.age == Age::Retained {
                let state = Observation {
                    scope: Scope::ChannelIfUnchanged,
                    ..observation.clone()
                };
                self.replays.keep(source, channel, state);
            }
            return self.sink.observe(
                name,
                Observation {
                    snapshot: true,
                    ..observation
                },
            );
        }
        if let Some(lost_at) = self
            .replays
            .lost_at
            .filter(|_| is_on_change && self.age == Age::Queued)
        {
            // The earlier value ended at some time since then.
            let grade = Grade::named(Quality::Bad, "ChangedAtUnknownTime");
            self.sink.observe(
                name,
                Observation {
                    grade,
                    ..Observation::unreadable(Some(lost_at.next().into()))
                },
            );
        }
        if observation.scope == Scope::Channel {
            self.sink.take(Input::naming(name));
            match is_state {
                true => self.replays.keep(source, channel, observation),
                false => note_unknown_age(self.sink),
            }
        }
    }
}

impl Sink for Published<'_> {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        // A snapshot in a live message was replayed further up the line, and has been seen to.
        if self.age == Age::Live && (!self.replays.are_waiting() || observation.snapshot) {
            return self.sink.observe(name, observation);
        }
        // The engine rejects a name that cannot be completed, and says why.
        let Ok((source, channel)) = self.config.complete(name) else {
            return self.sink.observe(name, observation);
        };
        self.replays.forget(source, channel);
        if self.age != Age::Live {
            return self.observe_old(source, channel, observation);
        }
        if observation.scope == Scope::Channel {
            self.replays.release(source, observation.time, self.sink);
        }
        self.sink.observe(name, observation);
    }

    fn take(&mut self, input: Input) {
        match (&input, self.age) {
            (Input::Heartbeat { source, time, .. }, Age::Live) => {
                self.replays
                    .release(source, time.map(EventTime::from), self.sink);
            }
            // A replayed sign of life with no time would vouch for the present.
            (
                Input::Heartbeat { time: None, .. } | Input::Clock(_),
                Age::Retained | Age::Queued,
            ) => return,
            _ => {}
        }
        self.sink.take(input);
    }
}
