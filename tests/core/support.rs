//! Helpers for the tests. Their times are plain milliseconds, which [`at`] and [`span`] give types.

use freshgate::formats::{Age, FileReader, Publication};
use freshgate::model::calendar::Zone;
use freshgate::model::{Recording, Replay};
use freshgate::query::Row;
use freshgate::{
    Config, Duration, Engine, Error, Event, Input, Name, Observation, Query, Sink, Span, Timestamp,
};
use serde_json::Value as Json;
use std::rc::Rc;

/// 2026-07-03T12:00:00Z
pub const NOON: i64 = 1_783_080_000_000;
pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

pub fn at(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

pub fn span(from: i64, to: i64) -> Span {
    Span::new(at(from), at(to))
}

pub fn config(json: Json) -> Config {
    Config::from_json(&json).unwrap()
}

pub fn send(engine: &mut Engine, now: i64, id: &str, time: i64, value: f64) {
    engine
        .intake(at(now))
        .observe(Name::from_id(id), Observation::at(at(time), value));
}

pub fn publication(topic: &str, payload: impl AsRef<[u8]>, age: Age) -> Publication {
    Publication {
        topic: topic.into(),
        payload: payload.as_ref().into(),
        age,
        ..Publication::default()
    }
}

pub fn drain(engine: &mut Engine) -> Vec<Event> {
    std::iter::from_fn(|| engine.poll_event()).collect()
}

pub fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/tests/fixtures/{path}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// A file from `../shared/data`, or `None` with a note where that folder is absent.
pub fn shared(path: &str) -> Option<Vec<u8>> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    if !folder.exists() {
        eprintln!("skipped: ../shared/data is absent");
        return None;
    }
    Some(std::fs::read(folder.join(path)).unwrap())
}

struct Named(jiff::tz::TimeZone);

impl Zone for Named {
    fn offset_at(&self, time: Timestamp) -> Duration {
        let offset =
            jiff::Timestamp::from_millisecond(time.millis()).map(|time| self.0.to_offset(time));
        offset.map_or(Duration::ZERO, |offset| {
            Duration::seconds(offset.seconds().into())
        })
    }
}

pub fn zone(name: &str) -> Result<Rc<dyn Zone>, Error> {
    let zone = jiff::tz::TimeZone::get(name).map_err(|cause| Error::new(cause.to_string()))?;
    Ok(Rc::new(Named(zone)))
}

/// Reads a file in pieces of `piece` bytes.
pub fn record(text: &[u8], settings: &Json, piece: usize) -> Result<Recording, Error> {
    let (mut reader, mut recording) = (
        FileReader::new(&config(settings.clone()), zone)?,
        Recording::default(),
    );
    for piece in text.chunks(piece) {
        reader.push(piece);
        while reader.work(&mut recording)? {}
    }
    reader.read_all(b"", &mut recording)?;
    recording.check_readable()?;
    Ok(recording)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Observation(freshgate::model::OwnedName, Observation<'static>),
    Other(Input),
}

/// A sink that only keeps what it is given.
#[derive(Default)]
pub struct Messages(pub Vec<Message>);

impl Sink for Messages {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        self.0
            .push(Message::Observation(name.into(), observation.into_owned()));
    }

    fn take(&mut self, input: Input) {
        self.0.push(Message::Other(input));
    }
}

pub fn messages(mut recording: Recording) -> Vec<Message> {
    let mut messages = Messages::default();
    recording.seal();
    Replay::new(&recording).play(&recording, Timestamp::MAX, usize::MAX, &mut messages);
    messages.0
}

/// Folds a file as `check` does.
pub fn fold_file(text: &[u8], settings: &Json) -> Result<Engine, Error> {
    let mut recording = record(String::from_utf8_lossy(text).as_bytes(), settings, 100_000)?;
    let last = recording.seal().unwrap_or_default().to;
    let mut engine = Engine::new(recording.configuration(settings)?);
    Replay::new(&recording).play(&recording, Timestamp::MAX, usize::MAX, &mut engine.replay());
    engine.handle_timeout(last);
    Ok(engine)
}

/// Every observation that stands, as `source/channel seconds-after-noon=value`, then any quality and status.
pub fn stored(query: Query<'_>) -> Vec<String> {
    let mut lines = vec![];
    for channel in query.channels() {
        let info = query.info(channel);
        let id = if info.name == info.source_name {
            &info.name
        } else {
            &info.id
        };
        query.each_row(channel, Span::ALL, |row| {
            let Row::Observation(one) = row else { return };
            let value = one.value.map_or(String::new(), |value| {
                serde_json::to_string(&value)
                    .unwrap()
                    .trim_end_matches(".0")
                    .into()
            });
            let quality = Some(one.quality.name()).filter(|quality| *quality != "good");
            let grade: String = quality
                .into_iter()
                .chain(one.status.as_deref())
                .map(|word| format!(" {word}"))
                .collect();
            lines.push(format!(
                "{id} {}={value}{grade}",
                (one.time.millis.millis() - NOON) as f64 / 1e3
            ));
        });
    }
    lines.sort_by_key(|line| line.split(' ').next().map(String::from));
    lines
}

/// The causes of the latest rejections, newest first.
pub fn causes(query: Query<'_>) -> Vec<String> {
    query
        .rejections()
        .into_iter()
        .map(|one| one.cause)
        .collect()
}

/// How many cases a property test runs. `FRESHGATE_CASES` multiplies it, for a long fuzzing run.
pub fn cases(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("FRESHGATE_CASES").map_or(1, |factor| factor.parse().unwrap())
}
