//! What a feed does with a plant's messages: frames from a plain socket, a broker or the host.

use super::{Feed, Role};
use crate::engine::{Intake, Judge};
use crate::formats::{Decoder, Publication};
use crate::link::is_step;
use crate::model::{
    Batch, Config, Duration, Error, EventTime, Input, Name, Observation, Result, Sink, Timestamp,
    Value,
};
use crate::refuse;

/// Each configuration is kept for the windows that it judged, so their number needs a limit.
const MOST_CONFIGURATIONS: usize = 1000;
/// An observation that is older than this as it arrives is part of a backlog.
const BACKLOG_AGE: Duration = Duration::MINUTE;

/// Counts old observations that come close together.
#[derive(Default)]
pub struct Backlog {
    count: u64,
    /// By the local clock.
    latest: Timestamp,
}

impl Backlog {
    fn add(&mut self, local: Timestamp, count: u64) {
        let earlier = if local - self.latest < Duration::SECOND {
            self.count
        } else {
            0
        };
        *self = Self {
            count: earlier + count,
            latest: local,
        };
    }

    pub fn is_arriving(&self, local: Timestamp) -> bool {
        self.count >= 1000 && local - self.latest < Duration::seconds(3)
    }
}

/// Passes messages to an engine, up to one that sets the clock or the configuration.
struct PlantSink<'a> {
    intake: Intake<'a>,
    now: Timestamp,
    old_observations: u64,
    /// Each such message, with what followed it.
    settings: Vec<(Input, Batch)>,
}

impl PlantSink<'_> {
    #[inline(always)]
    fn note_time(&mut self, time: EventTime) {
        self.old_observations += u64::from(self.now - time.millis > BACKLOG_AGE);
    }
}

impl Sink for PlantSink<'_> {
    #[inline]
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        if let Some((_, later)) = self.settings.last_mut() {
            return later.observe(name, observation);
        }
        if let Some(time) = observation.time {
            self.note_time(time);
        }
        self.intake.observe(name, observation);
    }

    fn observe_value(
        &mut self,
        name: Name<'_>,
        time: EventTime,
        value: Value,
        received: Option<Timestamp>,
    ) {
        if let Some((_, later)) = self.settings.last_mut() {
            return later.observe_value(name, time, value, received);
        }
        self.note_time(time);
        self.intake.observe_value(name, time, value, received);
    }

    fn take(&mut self, input: Input) {
        match (&input, self.settings.last_mut()) {
            (Input::Clock(_) | Input::Config(_), _) => {
                self.settings.push((input, Batch::default()))
            }
            (_, Some((_, later))) => later.take(input),
            (_, None) => self.intake.take(input),
        }
    }
}

impl Feed {
    /// Folds a frame of any supported format.
    pub fn push(&mut self, local: Timestamp, frame: &[u8]) {
        self.take_in(local, |decoder, sink| decoder.frame(frame, sink));
    }

    pub fn push_publication(&mut self, local: Timestamp, publication: &Publication) {
        let now = self.now(local);
        self.take_in(local, |decoder, sink| {
            decoder.publication(now, publication, sink)
        });
    }

    /// Lets the decoder give up on messages that it has been waiting for.
    pub(super) fn run_decoder_timers(&mut self, local: Timestamp) {
        let now = self.now(local);
        if self.decoder.poll_timeout().is_some_and(|due| due <= now) {
            self.take_in(local, |decoder, sink| decoder.handle_timeout(now, sink));
        }
    }

    /// Takes numbers for one channel, with times in epoch milliseconds.
    pub fn push_columns(
        &mut self,
        local: Timestamp,
        id: &str,
        times: &[f64],
        values: &[f64],
    ) -> Result<()> {
        let now = self.read_clock(local);
        self.role.intake(now).observe_columns(id, times, values)?;
        self.role.keep_within_budget();
        Ok(())
    }

    #[inline]
    fn take_in(&mut self, local: Timestamp, send: impl FnOnce(&mut Decoder, &mut PlantSink<'_>)) {
        for (setting, later) in self.fold(local, send) {
            self.apply_setting(local, setting);
            self.fold(local, |_, sink| later.send(sink));
        }
        self.role.keep_within_budget();
    }

    /// Returns what the sink held back.
    #[inline]
    fn fold(
        &mut self,
        local: Timestamp,
        send: impl FnOnce(&mut Decoder, &mut PlantSink<'_>),
    ) -> Vec<(Input, Batch)> {
        let now = self.read_clock(local);
        let mut sink = PlantSink {
            intake: self.role.intake(now),
            now,
            old_observations: 0,
            settings: vec![],
        };
        send(&mut self.decoder, &mut sink);
        if sink.old_observations > 0 {
            self.backlog.add(local, sink.old_observations);
        }
        sink.settings
    }

    fn apply_setting(&mut self, local: Timestamp, setting: Input) {
        match (setting, &mut self.role) {
            (Input::Clock(time), Role::Judge(judge)) => {
                if !self.clock.is_from_feed() && time > local && is_step(local, time) {
                    judge.correct_slow_clock(time - local);
                }
                self.clock.set(local, time);
            }
            (Input::Config(sent), Role::Judge(_)) => {
                if let Err(cause) = self.configure(local, &sent) {
                    let rejection = Input::rejected(
                        format!("the feed's configuration is refused: {cause}"),
                        "",
                    );
                    self.fold(local, |_, sink| sink.take(rejection));
                }
            }
            // Beside a durable server, the time and the rules are that server's.
            _ => {}
        }
    }

    fn configure(&mut self, local: Timestamp, sent: &str) -> Result<()> {
        let config = self.own_config_over_text(sent)?;
        let now = self.now(local);
        let Role::Judge(judge) = &mut self.role else {
            return Ok(());
        };
        if config == *judge.config() {
            return Ok(());
        }
        if judge.configs().earlier.len() >= MOST_CONFIGURATIONS {
            refuse!("a feed may change it {MOST_CONFIGURATIONS} times");
        }
        self.decoder = Decoder::new(&config, self.zones)?;
        if judge.is_untouched() {
            *judge = Judge::new(config);
        } else {
            judge.handle_timeout(now.previous());
            judge.reconfigure(config);
        }
        self.history_version += 1;
        Ok(())
    }

    pub(super) fn own_config_over_text(&self, sent: &str) -> Result<Config> {
        let sent = serde_json::from_str(sent).map_err(|cause| Error::new(cause.to_string()))?;
        self.own_config_over(&sent)
    }

    /// The host's configuration, laid over one that the feed has sent.
    pub(super) fn own_config_over(&self, sent: &serde_json::Value) -> Result<Config> {
        let config = Config::over(&self.own_config, sent)?;
        // Broker settings are the host's alone: a feed must not be able to make the page publish.
        Ok(Config {
            mqtt: self.config().mqtt.clone(),
            ..config
        })
    }

    /// Topics and payloads that ask Sparkplug nodes for their births.
    pub fn take_rebirth_requests(&mut self) -> Vec<(String, Vec<u8>)> {
        self.decoder.take_rebirth_requests()
    }
}
