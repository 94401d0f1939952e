//! A simulated pump station. Everything it sends is a function of its seed and the time.

use crate::model::time::{DAY, HOUR, MINUTE, SECOND};
use crate::model::{Grade, Millis, Name, Observation, Quality, Signal, Sink, Value};
use serde_json::{Value as Json, json};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const HISTORY: Millis = 4 * HOUR - 2 * MINUTE;
/// Each fault comes round once in this time.
const CYCLE: Millis = 2 * MINUTE;
const HEARTBEAT: Millis = 10 * SECOND;
const SEED: u64 = 101;

/// A pump's source, tag, fastest interval and usual delay.
const PUMPS: [(&str, &str, Millis, Millis); 3] =
    [("gateway-1", "P-101", SECOND, 40), ("gateway-2", "P-102", SECOND, 320), ("satellite", "P-103", 5 * SECOND, 4500)];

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
const SIGNALS: [(Kind, &str, &str, &str, Millis); 4] = [
    (Kind::Vibration, "vibration", "vibration", "mm/s", 1),
    (Kind::Temperature, "temperature", "bearing temp", "°C", 2),
    (Kind::Flow, "flow", "flow", "m³/h", 2),
    (Kind::Pressure, "pressure", "pressure", "bar", 2),
];

pub struct Station {
    opened: Millis,
    next_second: Millis,
    /// Arrival, event time, pump and kind.
    in_flight: BinaryHeap<Reverse<(Millis, Millis, usize, Kind)>>,
}

impl Station {
    /// A station with four hours of history before `now`.
    pub fn new(now: Millis) -> Self {
        let opened = now - now.rem_euclid(30 * SECOND);
        Self { opened, next_second: opened - HISTORY, in_flight: BinaryHeap::new() }
    }

    pub fn config() -> Json {
        let mut config = json!({ "window": "30s", "debounce": "3s", "deadline": "15s" });
        for (pump, (source, tag, interval, _)) in PUMPS.into_iter().enumerate() {
            let own = &mut config["sources"][source];
            own["heartbeat"] = json!("10s");
            for (kind, channel, label, unit, steps) in SIGNALS {
                own["channels"][channel] = json!({
                    "label": format!("{tag} {label}"), "unit": unit, "interval": format!("{}ms", interval * steps),
                    "optional": matches!(kind, Kind::Temperature | Kind::Pressure),
                    "limits": if kind == Kind::Vibration { json!({ "high": 7.1 }) } else { json!({}) },
                });
            }
            own["channels"]["running"] = json!({ "label": format!("{tag} running"), "mode": "on-change" });
            if pump == 2 {
                own["channels"]["meter"] = json!({ "label": "Daily volume", "unit": "m³", "interval": "1d" });
            }
        }
        config
    }

    /// Sends up to ten minutes of what has arrived by `now`. Returns whether more has.
    pub fn play(&mut self, now: Millis, sink: &mut dyn Sink) -> bool {
        let until = now.min(self.next_second + 10 * MINUTE);
        while self.next_second <= until {
            (0..PUMPS.len()).for_each(|pump| self.measure(pump, self.next_second));
            self.next_second += SECOND;
        }
        while let Some(&Reverse((received, time, pump, kind))) = self.in_flight.peek().filter(|next| next.0.0 <= until)
        {
            self.in_flight.pop();
            self.send(received, time, pump, kind, sink);
        }
        until < now
    }

    /// Whether one call of [`Self::play`] would not reach `now`.
    pub fn is_behind(&self, now: Millis) -> bool {
        self.next_second + 10 * MINUTE < now
    }

    /// Seconds into the cycle of faults. In the history only some cycles have any.
    fn fault_second(&self, time: Millis) -> Option<Millis> {
        let cycle = (time - self.opened).div_euclid(CYCLE);
        (cycle >= 0 || noise(cycle, 0) > 0.84).then_some((time - self.opened).rem_euclid(CYCLE) / SECOND)
    }

    fn measure(&mut self, pump: usize, time: Millis) {
        let (.., interval, delay) = PUMPS[pump];
        let fault = self.fault_second(time);
        let mut received = time + (delay as f64 * (1.0 + 0.35 * noise(time, pump as u64 + 1))) as Millis;
        if let (1, Some(second @ 35..85)) = (pump, fault) {
            // The cellular link is down, and its gateway buffers.
            received = time + (85 - second) * SECOND + delay;
        }
        let is_first = time == self.opened - HISTORY;
        let in_outage = (self.opened - 170 * MINUTE..self.opened - 80 * MINUTE).contains(&time);
        let is_quiet = |kind| {
            matches!((pump, kind, fault), (0, Kind::Temperature, Some(10..60)))
                || (pump, kind, in_outage) == (0, Kind::Vibration, true)
        };
        let periodic =
            SIGNALS.into_iter().filter(|(kind, .., steps)| time % (interval * steps) == 0 && !is_quiet(*kind));
        let has_changed = is_first || self.is_running(pump, time) != self.is_running(pump, time - SECOND);
        let others = [
            (Kind::Running, has_changed),
            (Kind::Meter, pump == 2 && (is_first || time % DAY == 0)),
            (Kind::Heartbeat, time % HEARTBEAT == 0),
        ];
        for kind in
            periodic.map(|signal| signal.0).chain(others.into_iter().filter(|other| other.1).map(|other| other.0))
        {
            self.in_flight.push(Reverse((received, time, pump, kind)));
            if let (0, Some(62..70)) = (pump, fault) {
                // A redundant collector delivers everything twice.
                self.in_flight.push(Reverse((received + 150, time, pump, kind)));
            }
        }
    }

    /// P-102 is the standby pump, and rests for part of every 100 minutes.
    fn is_running(&self, pump: usize, time: Millis) -> bool {
        pump != 1 || (time - self.opened + 55 * MINUTE).rem_euclid(100 * MINUTE) >= 22 * MINUTE
    }

    fn send(&self, received: Millis, time: Millis, pump: usize, kind: Kind, sink: &mut dyn Sink) {
        let source = PUMPS[pump].0;
        let mut observation = Observation::at(time, self.level(pump, kind, time)).arriving(received);
        match (pump, kind, self.fault_second(time)) {
            (_, Kind::Heartbeat, _) => {
                return sink.signal(Signal::Heartbeat {
                    source: source.into(),
                    time: Some(time),
                    complete_until: None,
                    received: Some(received),
                });
            }
            (_, Kind::Running, _) => observation.value = Some(Value::Boolean(self.is_running(pump, time))),
            (0, Kind::Pressure, Some(84..90)) => {
                observation.grade = Grade::named(Quality::Uncertain, "UncertainSensorNotAccurate")
            }
            (0, Kind::Pressure, Some(90..112)) => observation.grade = Grade::named(Quality::Bad, "BadSensorFailure"),
            (2, Kind::Pressure, Some(60..110)) => observation.time = Some(crate::model::EventTime(time + 17 * MINUTE)),
            _ => {}
        }
        let other = if kind == Kind::Meter { "meter" } else { "running" };
        sink.observe(
            Name::new(source, SIGNALS.iter().find(|signal| signal.0 == kind).map_or(other, |signal| signal.1)),
            observation,
        );
    }

    fn level(&self, pump: usize, kind: Kind, time: Millis) -> f64 {
        let (stream, since_open) = (10 * pump as u64 + kind as u64 + 10, time - self.opened);
        let demand = drift(since_open, 40 * MINUTE, pump as u64) + 0.3 * drift(since_open, 6 * MINUTE, pump as u64 + 5);
        let (own, jitter) = (drift(since_open, 3 * MINUTE, stream), noise(time, stream) + noise(time + 1, stream));
        let running = f64::from(u8::from(self.is_running(pump, time)));
        let warmth = || (0..40).filter(|step| self.is_running(pump, time - step * 20 * SECOND)).count() as f64 / 40.0;
        // P-101's bearing has been wearing since before the outage.
        let wear = if pump == 0 {
            1.6 / (1.0 + (-(since_open + 100 * MINUTE) as f64 / (35 * MINUTE) as f64).exp())
        } else {
            0.0
        };
        let (level, per_unit) = match kind {
            Kind::Vibration => {
                (0.15 + running * (2.9 + wear + 0.45 * demand + 0.14 * own) + 0.1 * jitter * (0.2 + running), 100.0)
            }
            Kind::Temperature => {
                (31.0 + warmth() * (27.0 + 5.0 * wear + 2.2 * demand) + 0.3 * own + 0.06 * jitter, 10.0)
            }
            Kind::Flow => (running * (118.0 - 14.0 * pump as f64 + 15.0 * demand + own + 0.7 * jitter), 10.0),
            Kind::Pressure => (1.1 + running * (4.3 - 0.4 * demand) + 0.04 * own + 0.02 * jitter, 100.0),
            _ => (6240.0 + 300.0 * noise(time / DAY, stream), 1.0),
        };
        (level * per_unit).round() / per_unit
    }
}

/// From -1 to 1.
fn noise(at: i64, stream: u64) -> f64 {
    2.0 * fastrand::Rng::with_seed((at as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ (stream * 7919 + SEED)).f64() - 1.0
}

/// Noise that changes smoothly over about one `period`.
fn drift(time: Millis, period: Millis, stream: u64) -> f64 {
    let (knot, along) = (time.div_euclid(period), time.rem_euclid(period) as f64 / period as f64);
    let eased = along * along * (3.0 - 2.0 * along);
    noise(knot, stream + 100) * (1.0 - eased) + noise(knot + 1, stream + 100) * eased
}
