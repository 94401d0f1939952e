use freshgate::formats::FileReader;
use freshgate::model::calendar::Zone;
use freshgate::model::time::DUSK;
use freshgate::model::{Recording, Replay};
use freshgate::{Config, Engine, Error, Event, Message, Millis, Name, Observation, Sink};
use serde_json::Value as Json;
use std::rc::Rc;

/// 2026-07-03T12:00:00Z
pub const NOON: Millis = 1_783_080_000_000;

pub fn config(json: Json) -> Config {
    Config::from_json(&json).unwrap()
}

pub fn send(engine: &mut Engine, now: Millis, id: &str, time: Millis, value: f64) {
    engine.intake(now).observe(Name::from_id(id), Observation::at(time, value));
}

pub fn drain(engine: &mut Engine) -> Vec<Event> {
    std::iter::from_fn(|| engine.poll_event()).collect()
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
    fn offset_at(&self, time: Millis) -> Millis {
        jiff::Timestamp::from_millisecond(time).map_or(0, |time| Millis::from(self.0.to_offset(time).seconds()) * 1000)
    }
}

pub fn zone(name: &str) -> Result<Rc<dyn Zone>, Error> {
    Ok(Rc::new(Named(jiff::tz::TimeZone::get(name).unwrap())))
}

/// Reads a file in pieces of `piece` bytes.
pub fn record(text: &[u8], settings: &Json, piece: usize) -> Result<Recording, Error> {
    let (mut reader, mut recording) = (FileReader::new(&config(settings.clone()), zone)?, Recording::default());
    for piece in text.chunks(piece) {
        reader.push(piece);
        while reader.work(&mut recording)? {}
    }
    reader.read_all(b"", &mut recording)?;
    recording.check_readable()?;
    Ok(recording)
}

pub fn messages(mut recording: Recording) -> Vec<Message> {
    let mut messages = vec![];
    recording.seal();
    Replay::new(&recording).play(&recording, DUSK, usize::MAX, &mut messages);
    messages
}

/// Folds a file as `check` does.
pub fn fold_file(text: &[u8], settings: &Json) -> Result<Engine, Error> {
    let mut recording = record(String::from_utf8_lossy(text).as_bytes(), settings, 100_000)?;
    let last = recording.seal().unwrap_or_default().to;
    let mut engine = Engine::new(recording.configuration(settings)?);
    Replay::new(&recording).play(&recording, DUSK, usize::MAX, &mut engine.intake(DUSK));
    engine.handle_timeout(last);
    Ok(engine)
}

/// Every observation that stands, as `source/channel seconds-after-noon=value`, then any quality and status.
pub fn stored(engine: &Engine) -> Vec<String> {
    let mut lines = vec![];
    for channel in &engine.site().channels {
        let id = if channel.name() == channel.source_name() { channel.name() } else { &channel.id };
        channel.each_observation(freshgate::Span::ALL, |one, stands| {
            let value = one
                .value
                .map_or(String::new(), |value| serde_json::to_string(&value).unwrap().trim_end_matches(".0").into());
            let quality = Some(one.quality().name()).filter(|quality| *quality != "good");
            let grade: String =
                quality.into_iter().chain(one.grade.status.as_deref()).map(|word| format!(" {word}")).collect();
            lines.extend(stands.then(|| format!("{id} {}={value}{grade}", (one.time.unwrap().0 - NOON) as f64 / 1e3)));
        });
    }
    lines.sort_by_key(|line| line.split(' ').next().map(String::from));
    lines
}

/// How many cases a property test runs. `FRESHGATE_CASES` multiplies it, for a long fuzzing run.
pub fn cases(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("FRESHGATE_CASES").map_or(1, |factor| factor.parse().unwrap())
}
