//! A simulated pump station. Everything it sends is a function of its seed and the time.

use crate::model::{Duration, Grade, Input, Name, Observation, Quality, Sink, Timestamp, Value};
use serde_json::{Value as Json, json};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const HISTORY: Duration = Duration::minutes(4 * 60 - 2);
/// Each fault comes round once in this time.
const CYCLE: Duration = Duration::minutes(2);
const HEARTBEAT: Duration = Duration::seconds(10);
const LONGEST_PLAY: Duration = Duration::minutes(10);
const SEED: u64 = 101;

struct Pump {
    source: &'static str,
    tag: &'static str,
    /// Of its fastest channel.
    interval: Duration,
    usual_delay: Duration,
}

const PUMPS: [Pump; 3] = [
    Pump {
        source: "gateway-1",
        tag: "P-101",
        interval: Duration::SECOND,
        usual_delay: Duration::from_millis(40),
    },
    Pump {
        source: "gateway-2",
        tag: "P-102",
        interval: Duration::SECOND,
        usual_delay: Duration::from_millis(320),
    },
    Pump {
        source: "satellite",
        tag: "P-103",
        interval: Duration::seconds(5),
        usual_delay: Duration::from_millis(4500),
    },
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Vibration,
    Temperature,
    Flow,
    Pressure,
    Running,
    Meter,
    Heartbeat,
}

/// Each signal's channel, label and unit, and how many of its pump's intervals lie between readings.
const SIGNALS: [(Kind, &str, &str, &str, i64); 4] = [
    (Kind::Vibration, "vibration", "vibration", "mm/s", 1),
    (Kind::Temperature, "temperature", "bearing temp", "°C", 2),
    (Kind::Flow, "flow", "flow", "m³/h", 2),
    (Kind::Pressure, "pressure", "pressure", "bar", 2),
];

/// A message on its way. They are ordered by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Message {
    received: Timestamp,
    time: Timestamp,
    pump: usize,
    kind: Kind,
}

pub struct Station {
    opened: Timestamp,
    next_second: Timestamp,
    in_flight: BinaryHeap<Reverse<Message>>,
}

impl Station {
    /// A station with four hours of history before `now`.
    pub fn new(now: Timestamp) -> Self {
        let opened = now.floor(Duration::seconds(30));
        Self {
            opened,
            next_second: opened - HISTORY,
            in_flight: BinaryHeap::new(),
        }
    }

    pub fn config() -> Json {
        let mut config = json!({ "window": "30s", "debounce": "3s", "deadline": "15s" });
        for (
            pump,
            Pump {
                source,
                tag,
                interval,
                ..
            },
        ) in PUMPS.into_iter().enumerate()
        {
            let own = &mut config["sources"][source];
            own["heartbeat"] = json!("10s");
            for (kind, channel, label, unit, steps) in SIGNALS {
                own["channels"][channel] = json!({
                    "label": format!("{tag} {label}"), "unit": unit, "interval": (interval * steps).to_string(),
                    "optional": matches!(kind, Kind::Temperature | Kind::Pressure),
                    "limits": if kind == Kind::Vibration { json!({ "high": 7.1 }) } else { json!({}) },
                });
            }
            own["channels"]["running"] =
                json!({ "label": format!("{tag} running"), "mode": "on-change" });
            if pump == 2 {
                own["channels"]["meter"] =
                    json!({ "label": "Daily volume", "unit": "m³", "interval": "1d" });
            }
        }
        config
    }

    /// Sends up to ten minutes of what has arrived by `now`. Returns whether more has.
    pub fn play(&mut self, now: Timestamp, sink: &mut dyn Sink) -> bool {
        let until = now.min(self.next_second + LONGEST_PLAY);
        while self.next_second <= until {
            (0..PUMPS.len()).for_each(|pump| self.measure(pump, self.next_second));
            self.next_second += Duration::SECOND;
        }
        while let Some(&Reverse(message)) = self
            .in_flight
            .peek()
            .filter(|next| next.0.received <= until)
        {
            self.in_flight.pop();
            self.send(message, sink);
        }
        until < now
    }

    /// Whether one call of [`Self::play`] would not reach `now`.
    pub fn is_behind(&self, now: Timestamp) -> bool {
        self.next_second + LONGEST_PLAY < now
    }

    /// Seconds into the cycle of faults. In the history only some cycles have any.
    fn fault_second(&self, time: Timestamp) -> Option<i64> {
        let since_open = (time - self.opened).millis();
        let cycle = since_open.div_euclid(CYCLE.millis());
        (cycle >= 0 || noise(cycle, 0) > 0.84)
            .then_some(since_open.rem_euclid(CYCLE.millis()) / 1000)
    }

    fn measure(&mut self, pump: usize, time: Timestamp) {
        let Pump {
            interval,
            usual_delay,
            ..
        } = PUMPS[pump];
        let fault = self.fault_second(time);
        let mut received =
            time + usual_delay.scaled(1.0 + 0.35 * noise(time.millis(), pump as u64 + 1));
        if let (1, Some(second @ 35..85)) = (pump, fault) {
            // The cellular link is down, and its gateway buffers.
            received = time + Duration::seconds(85 - second) + usual_delay;
        }
        let is_due = |every: Duration| time.floor(every) == time;
        let is_first = time == self.opened - HISTORY;
        let in_outage = (self.opened - Duration::minutes(170)..self.opened - Duration::minutes(80))
            .contains(&time);
        let is_quiet = |kind| {
            matches!((pump, kind, fault), (0, Kind::Temperature, Some(10..60)))
                || (pump, kind, in_outage) == (0, Kind::Vibration, true)
        };
        let periodic = SIGNALS
            .into_iter()
            .filter(|(kind, .., steps)| is_due(interval * *steps) && !is_quiet(*kind));
        let has_changed = is_first
            || self.is_running(pump, time) != self.is_running(pump, time - Duration::SECOND);
        let others = [
            (Kind::Running, has_changed),
            (
                Kind::Meter,
                pump == 2 && (is_first || is_due(Duration::DAY)),
            ),
            (Kind::Heartbeat, is_due(HEARTBEAT)),
        ];
        for kind in periodic.map(|signal| signal.0).chain(
            others
                .into_iter()
                .filter(|other| other.1)
                .map(|other| other.0),
        ) {
            let message = Message {
                received,
                time,
                pump,
                kind,
            };
            self.in_flight.push(Reverse(message));
            if let (0, Some(62..70)) = (pump, fault) {
                // A redundant collector delivers everything twice.
                self.in_flight.push(Reverse(Message {
                    received: received + Duration::from_millis(150),
                    ..message
                }));
            }
        }
    }

    /// P-102 is the standby pump, and rests for part of every 100 minutes.
    fn is_running(&self, pump: usize, time: Timestamp) -> bool {
        let minute = (time - self.opened)
            .millis()
            .div_euclid(Duration::MINUTE.millis());
        pump != 1 || (minute + 55).rem_euclid(100) >= 22
    }

    fn send(
        &self,
        Message {
            received,
            time,
            pump,
            kind,
        }: Message,
        sink: &mut dyn Sink,
    ) {
        let source = PUMPS[pump].source;
        let mut observation =
            Observation::at(time, self.level(pump, kind, time)).arriving(received);
        match (pump, kind, self.fault_second(time)) {
            (_, Kind::Heartbeat, _) => {
                return sink.take(Input::Heartbeat {
                    source: source.into(),
                    time: Some(time),
                    complete_until: None,
                    received: Some(received),
                });
            }
            (_, Kind::Running, _) => {
                observation.value = Some(Value::Boolean(self.is_running(pump, time)))
            }
            (0, Kind::Pressure, Some(84..90)) => {
                observation.grade = Grade::named(Quality::Uncertain, "UncertainSensorNotAccurate")
            }
            (0, Kind::Pressure, Some(90..112)) => {
                observation.grade = Grade::named(Quality::Bad, "BadSensorFailure")
            }
            (2, Kind::Pressure, Some(60..110)) => {
                observation.time = Some((time + Duration::minutes(17)).into())
            }
            _ => {}
        }
        let other = if kind == Kind::Meter {
            "meter"
        } else {
            "running"
        };
        sink.observe(
            Name::new(
                source,
                SIGNALS
                    .iter()
                    .find(|signal| signal.0 == kind)
                    .map_or(other, |signal| signal.1),
            ),
            observation,
        );
    }

    fn level(&self, pump: usize, kind: Kind, time: Timestamp) -> f64 {
        let stream = 10 * pump as u64 + kind as u64 + 10;
        let since_open = time - self.opened;
        let demand = drift(since_open, Duration::minutes(40), pump as u64)
            + 0.3 * drift(since_open, Duration::minutes(6), pump as u64 + 5);
        let own = drift(since_open, Duration::minutes(3), stream);
        let jitter = noise(time.millis(), stream) + noise(time.next().millis(), stream);
        let running = f64::from(u8::from(self.is_running(pump, time)));
        let warmth = || {
            (0..40)
                .filter(|step| self.is_running(pump, time - Duration::seconds(step * 20)))
                .count() as f64
                / 40.0
        };
        // P-101's bearing has been wearing since before the outage.
        let wear = if pump == 0 {
            1.6 / (1.0
                + (-(since_open + Duration::minutes(100)).share_of(Duration::minutes(35))).exp())
        } else {
            0.0
        };
        let (level, per_unit) = match kind {
            Kind::Vibration => (
                0.15 + running * (2.9 + wear + 0.45 * demand + 0.14 * own)
                    + 0.1 * jitter * (0.2 + running),
                100.0,
            ),
            Kind::Temperature => (
                31.0 + warmth() * (27.0 + 5.0 * wear + 2.2 * demand) + 0.3 * own + 0.06 * jitter,
                10.0,
            ),
            Kind::Flow => (
                running * (118.0 - 14.0 * pump as f64 + 15.0 * demand + own + 0.7 * jitter),
                10.0,
            ),
            Kind::Pressure => (
                1.1 + running * (4.3 - 0.4 * demand) + 0.04 * own + 0.02 * jitter,
                100.0,
            ),
            _ => (
                6240.0 + 300.0 * noise((time - Timestamp::EPOCH) / Duration::DAY, stream),
                1.0,
            ),
        };
        (level * per_unit).round() / per_unit
    }
}

/// From -1 to 1.
fn noise(at: i64, stream: u64) -> f64 {
    2.0 * fastrand::Rng::with_seed(
        (at as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ (stream * 7919 + SEED),
    )
    .f64()
        - 1.0
}

/// Noise that changes smoothly over about one `period`.
fn drift(time: Duration, period: Duration, stream: u64) -> f64 {
    let (time, period) = (time.millis(), period.millis());
    let (knot, along) = (
        time.div_euclid(period),
        time.rem_euclid(period) as f64 / period as f64,
    );
    let eased = along * along * (3.0 - 2.0 * along);
    noise(knot, stream + 100) * (1.0 - eased) + noise(knot + 1, stream + 100) * eased
}
