//! Writes native messages, one per line.

use crate::model::{Name, Observation, Quality, Signal, Sink};
use serde::Serialize;

#[derive(Default)]
pub struct Encoder {
    text: Vec<u8>,
}

impl Encoder {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The lines written since the last call.
    pub fn take(&mut self) -> String {
        String::from_utf8(std::mem::take(&mut self.text)).expect("serde_json writes UTF-8")
    }

    /// Writes plain values of one channel as columns.
    fn columns(&mut self, name: Name<'_>, run: &[Observation<'_>]) {
        self.open(name);
        self.member("times", &run.iter().filter_map(|one| Some(Stamp(one.time?.0))).collect::<Vec<_>>());
        self.member("values", &run.iter().map(|one| one.value).collect::<Vec<_>>());
        let arrivals: Vec<_> = run.iter().map(|one| one.received.map(|received| Stamp(received.0))).collect();
        if arrivals.iter().all(|arrival| *arrival == arrivals[0]) {
            self.member("received", &arrivals[0]);
        } else {
            self.member("received", &arrivals);
        }
        self.text.extend(b"}\n");
    }

    fn open(&mut self, name: Name<'_>) {
        self.text.push(b'{');
        name.source.inspect(|source| self.member("source", source));
        name.channel.inspect(|channel| self.member("channel", channel));
    }

    fn member(&mut self, key: &str, value: &impl Serialize) {
        if self.text.last() != Some(&b'{') {
            self.text.push(b',');
        }
        [b"\"", key.as_bytes(), b"\":"].iter().for_each(|part| self.text.extend_from_slice(part));
        self.write(value);
    }

    fn write(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut self.text, value).expect("messages have only string keys");
    }
}

/// Packs messages into frames of a size that a page folds in a few milliseconds, with a channel's observations in columns.
#[derive(Default)]
pub struct Frames {
    encoder: Encoder,
    done: Vec<String>,
    name: (Option<String>, Option<String>),
    held: Vec<Observation<'static>>,
}

impl Frames {
    const FRAME_BYTES: usize = 128 << 10;
    const LONGEST_COLUMN: usize = 4000;

    fn flush(&mut self) {
        let name = Name { source: self.name.0.as_deref(), channel: self.name.1.as_deref() };
        match &self.held[..] {
            [] => {}
            [only] => self.encoder.observe(name, only.clone()),
            run => self.encoder.columns(name, run),
        }
        self.held.clear();
        if self.encoder.len() >= Self::FRAME_BYTES {
            self.done.push(self.encoder.take());
        }
    }

    pub fn finish(mut self) -> Vec<String> {
        self.flush();
        self.done.extend((!self.encoder.is_empty()).then(|| self.encoder.take()));
        self.done
    }
}

impl Sink for Frames {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        if !observation.is_plain() || observation.time.and(observation.value).is_none() {
            self.flush();
            return self.encoder.observe(name, observation);
        }
        if (name.source, name.channel) != (self.name.0.as_deref(), self.name.1.as_deref())
            || self.held.len() == Self::LONGEST_COLUMN
        {
            self.flush();
            self.name = (name.source.map(String::from), name.channel.map(String::from));
        }
        self.held.push(observation.into_owned());
    }

    fn signal(&mut self, signal: Signal) {
        self.flush();
        self.encoder.signal(signal);
    }
}

impl Sink for Encoder {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        self.open(name);
        observation.time.inspect(|time| self.member("time", &Stamp(time.0)));
        observation.value.inspect(|value| self.member("value", value));
        if observation.grade.quality != Quality::Good {
            self.member("quality", &observation.grade.quality);
        }
        observation.grade.status.inspect(|status| self.member("status", status));
        if observation.revision != 0 {
            self.member("revision", &observation.revision);
        }
        observation.id.inspect(|id| self.member("id", id));
        observation.received.inspect(|received| self.member("received", &Stamp(received.0)));
        self.text.extend(b"}\n");
    }

    fn signal(&mut self, signal: Signal) {
        let stamp = |time: Option<i64>| time.map(Stamp);
        match signal {
            Signal::Heartbeat { source, time, complete_until, received } => self.write(&serde_json::json!({
                "type": "heartbeat", "source": source, "time": stamp(time),
                "completeUntil": stamp(complete_until), "received": stamp(received),
            })),
            Signal::Clock { time, rate } => {
                self.write(&serde_json::json!({ "type": "clock", "time": Stamp(time), "rate": rate }))
            }
            other => self.write(&other),
        }
        self.text.push(b'\n');
    }
}

/// A time in a form that reads back the same: milliseconds, unless those are so few as to be taken for seconds.
#[derive(PartialEq)]
struct Stamp(i64);

impl Serialize for Stamp {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.abs() {
            ..100_000_000_000 => serializer.serialize_f64(self.0 as f64 / 1e3),
            100_000_000_000_000.. => serializer.serialize_i64(self.0 * 1000),
            _ => serializer.serialize_i64(self.0),
        }
    }
}
