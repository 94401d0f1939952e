//! Sparkplug sessions under a virtual clock. `tests/browser/sparkplug.test.js` has a real node and broker.

use crate::support::{NOON, SECOND, at, cases, publication, stored, zone};
use fastrand::Rng;
use flate2::write::ZlibEncoder;
use freshgate::formats::Age;
use freshgate::{Feed, Span};
use prost::Message;
use serde_json::{Value as Json, json};
use std::io::Write;

#[derive(Clone, Message)]
struct Payload {
    #[prost(uint64, optional, tag = "1")]
    timestamp: Option<u64>,
    #[prost(message, repeated, tag = "2")]
    metrics: Vec<Metric>,
    #[prost(uint64, optional, tag = "3")]
    seq: Option<u64>,
    #[prost(string, optional, tag = "4")]
    uuid: Option<String>,
    #[prost(bytes = "vec", optional, tag = "5")]
    body: Option<Vec<u8>>,
}

#[derive(Clone, Message)]
struct Metric {
    #[prost(string, optional, tag = "1")]
    name: Option<String>,
    #[prost(uint64, optional, tag = "2")]
    alias: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    datatype: Option<u32>,
    #[prost(uint64, optional, tag = "11")]
    long: Option<u64>,
    #[prost(string, optional, tag = "15")]
    text: Option<String>,
}

fn defined(name: &str, alias: u64, value: u64) -> Metric {
    Metric {
        name: Some(name.into()),
        datatype: Some(8),
        ..aliased(alias, value)
    }
}

fn aliased(alias: u64, value: u64) -> Metric {
    Metric {
        alias: Some(alias),
        long: Some(value),
        ..Metric::default()
    }
}

fn birth_number(number: u64) -> Metric {
    Metric {
        alias: None,
        ..defined("bdSeq", 0, number)
    }
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(vec![], flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    Payload {
        uuid: Some("SPBV1.0_COMPRESSED".into()),
        body: encoder.finish().ok(),
        ..Payload::default()
    }
    .encode_to_vec()
}

struct Listener {
    feed: Feed,
    now: i64,
}

impl Listener {
    fn new() -> Self {
        Self {
            feed: Feed::new(
                json!({ "mqtt": { "topics": ["#", "$sparkplug/#"], "rebirth": true } }),
                zone,
            )
            .unwrap(),
            now: NOON,
        }
    }

    /// With the node `g.n`, which has `a` and `b`, and its device `g.n.d`, which has `c`.
    fn born() -> Self {
        let mut listener = Self::new();
        listener.send(
            "NBIRTH/n",
            0,
            vec![birth_number(0), defined("a", 1, 1), defined("b", 2, 1)],
        );
        listener.send("DBIRTH/n/d", 1, vec![defined("c", 3, 1)]);
        listener
    }

    fn make(&mut self, seq: u64, metrics: Vec<Metric>) -> Vec<u8> {
        self.now += 10;
        Payload {
            timestamp: Some(self.now as u64),
            metrics,
            seq: Some(seq),
            ..Payload::default()
        }
        .encode_to_vec()
    }

    fn deliver(&mut self, kind: &str, payload: &[u8], age: Age) {
        self.now += 1;
        self.feed.push_publication(
            at(self.now),
            &publication(&format!("spBv1.0/g/{kind}"), payload, age),
        );
    }

    fn send(&mut self, kind: &str, seq: u64, metrics: Vec<Metric>) {
        let payload = self.make(seq, metrics);
        self.deliver(kind, &payload, Age::Live);
    }

    fn reconnect(&mut self) {
        self.feed.link_lost(at(self.now));
        self.now += SECOND;
        self.feed.link_restored(at(self.now));
    }

    /// Runs only the timers that the feed asks for.
    fn wait(&mut self, millis: i64) {
        let until = self.now + millis;
        while let Some(wait) = self
            .feed
            .poll_timeout(at(self.now))
            .filter(|wait| self.now + wait.millis() <= until)
        {
            self.now += wait.millis().max(1);
            self.feed.handle_timeout(at(self.now));
        }
        self.now = until;
    }

    fn report(&self) -> Json {
        json!(self.feed.query(at(self.now + 1)).report(Span::ALL))
    }

    /// Each live channel with its value.
    fn live(&self) -> String {
        let report = self.report();
        let live = report["channels"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|channel| channel["reading"]["state"] == "live");
        let spell = |channel: &Json| {
            format!(
                "{}={}",
                channel["id"].as_str().unwrap().rsplit('/').next().unwrap(),
                channel["reading"]["value"].as_f64().unwrap()
            )
        };
        let mut live: Vec<_> = live.map(spell).collect();
        live.sort();
        live.join(" ")
    }
}

#[test]
fn a_birth_ends_the_earlier_session_and_a_late_will_does_not_end_the_new_one() {
    let mut listener = Listener::new();
    let will = listener.make(0, vec![birth_number(0)]);
    listener.send(
        "NBIRTH/n",
        0,
        vec![birth_number(0), defined("a", 1, 1), defined("b", 2, 1)],
    );
    listener.send(
        "DBIRTH/n/d",
        1,
        vec![defined("c", 3, 1), defined("e", 4, 1)],
    );
    listener.send("DBIRTH/n/d", 2, vec![defined("c", 3, 2)]);
    assert_eq!(listener.live(), "a=1 b=1 c=2");
    listener.send("NBIRTH/n", 0, vec![birth_number(1), defined("a", 1, 2)]);
    listener.deliver("NDEATH/n", &will, Age::Live);
    assert_eq!(listener.live(), "a=2");
}

#[test]
fn a_death_that_is_stamped_after_the_birth_counts_whatever_its_number() {
    let mut listener = Listener::born();
    listener.send("NDEATH/n", 0, vec![birth_number(1)]);
    assert_eq!(listener.live(), "");
}

#[test]
fn a_compressed_payload_is_read_and_one_that_cannot_be_ends_the_sessions() {
    let bomb = compressed(&vec![0; 17 << 20]);
    for (unreadable, cause) in [
        (&bomb[..], "16 MiB"),
        (&compressed(&[0x12, 0].repeat(600_000)), "500000 metrics"),
        (&bomb[..100], "not a Sparkplug"),
        (b"\xFF\xFF", "not a Sparkplug"),
    ] {
        let mut listener = Listener::born();
        let payload = listener.make(2, vec![aliased(1, 2)]);
        listener.deliver("NDATA/n", &compressed(&payload), Age::Live);
        assert_eq!(listener.live(), "a=2 b=1 c=1");
        listener.deliver("NDATA/n", unreadable, Age::Live);
        assert_eq!(listener.live(), "");
        assert!(
            listener.report()["rejections"][0]["cause"]
                .as_str()
                .unwrap()
                .contains(cause)
        );
        assert_eq!(listener.feed.take_rebirth_requests().len(), 1);
        listener.send("NDATA/n", 4, vec![aliased(2, 3)]);
        listener.wait(10 * SECOND);
        assert_eq!(listener.live(), "b=3");
    }
}

#[test]
fn a_number_that_turns_to_text_is_bad() {
    let mut listener = Listener::born();
    listener.send(
        "NDATA/n",
        2,
        vec![Metric {
            alias: Some(1),
            text: Some("fault".into()),
            ..Metric::default()
        }],
    );
    assert_eq!(listener.live(), "b=1 c=1");
}

#[test]
fn messages_may_overtake_each_other_but_one_that_stays_away_ends_the_trust() {
    for seed in cases(300) {
        let mut random = Rng::with_seed(seed);
        let mut listener = Listener::born();
        let mut messages = vec![("DBIRTH/n/e", listener.make(2, vec![defined("e", 4, 0)]))];
        for seq in 3..600 {
            let (kind, alias) =
                [("NDATA/n", 1), ("DDATA/n/d", 3), ("DDATA/n/e", 4)][seq as usize % 3];
            messages.push((kind, listener.make(seq % 256, vec![aliased(alias, seq)])));
        }
        let is_lossy = random.bool();
        if is_lossy {
            messages.remove(random.usize(1..550));
        }
        for near in messages.chunks_mut(random.usize(1..8)) {
            random.shuffle(near);
        }
        for (kind, payload) in &messages {
            listener.deliver(kind, payload, Age::Live);
        }
        listener.wait(3 * SECOND);
        let expected = if is_lossy {
            "a=597 c=598 e=599"
        } else {
            "a=597 b=1 c=598 e=599"
        };
        assert_eq!(listener.live(), expected, "seed {seed}");
        assert_eq!(
            stored(listener.feed.query(at(listener.now))).len(),
            messages.len() + 3,
            "seed {seed}"
        );
        assert_eq!(
            listener.feed.take_rebirth_requests().len(),
            usize::from(is_lossy),
            "seed {seed}"
        );
    }
}

#[test]
fn data_that_was_overtaken_by_a_death_revives_nothing() {
    let mut listener = Listener::born();
    let data = listener.make(2, vec![aliased(3, 2)]);
    listener.send("DDEATH/n/d", 3, vec![]);
    listener.deliver("DDATA/n/d", &data, Age::Live);
    listener.wait(3 * SECOND);
    assert_eq!(listener.live(), "a=1 b=1");
}

#[test]
fn data_with_names_and_no_birth_is_read_and_asks_for_one() {
    let mut listener = Listener::new();
    listener.send("NDATA/n", 7, vec![defined("a", 1, 5)]);
    assert_eq!(listener.live(), "a=5");
    assert_eq!(
        listener.feed.take_rebirth_requests()[0].0,
        "spBv1.0/g/NCMD/n"
    );
    assert!(
        listener.report()["notices"][0]
            .as_str()
            .unwrap()
            .contains("born before this listener joined")
    );
    listener.send("NDATA/n", 8, vec![aliased(1, 6)]);
    assert_eq!(listener.live(), "", "the alias may be that of `a`");
}

#[test]
fn certificates_come_in_either_order_and_their_values_are_old() {
    for order in [[0, 1], [1, 0]] {
        let mut listener = Listener::new();
        let births = [
            ("NBIRTH/n", listener.make(0, vec![defined("a", 1, 1)])),
            ("DBIRTH/n/d", listener.make(1, vec![defined("c", 3, 1)])),
        ];
        for (kind, payload) in order.map(|index| &births[index]) {
            let topic = format!("$sparkplug/certificates/spBv1.0/g/{kind}");
            listener.feed.push_publication(
                at(listener.now),
                &publication(&topic, payload, Age::Retained),
            );
        }
        listener.send("DDATA/n/d", 40, vec![aliased(3, 2)]);
        assert_eq!(listener.live(), "c=2");
    }
}

#[test]
fn queued_data_is_history_and_is_never_read_by_aliases_that_may_have_changed() {
    for (seq, expected, rejected) in [(2, 4, 0), (9, 3, 1)] {
        let mut listener = Listener::born();
        listener.wait(SECOND);
        let queued = listener.make(seq, vec![aliased(1, 2)]);
        listener.now -= 500;
        listener.reconnect();
        listener.deliver("NDATA/n", &queued, Age::Queued);
        let query = listener.feed.query(at(listener.now));
        assert_eq!(
            (stored(query).len(), query.rejected(), listener.live()),
            (expected, rejected, String::new())
        );
    }
}

#[test]
fn a_birth_that_was_only_queued_is_asked_for_again() {
    let mut listener = Listener::new();
    let birth = listener.make(0, vec![defined("a", 1, 1), defined("b", 2, 1)]);
    listener.deliver("NBIRTH/n", &birth, Age::Queued);
    listener.send("NDATA/n", 1, vec![aliased(1, 2)]);
    assert_eq!(
        (
            &listener.live()[..],
            listener.feed.take_rebirth_requests().len()
        ),
        ("a=2", 1)
    );
}

#[test]
fn no_window_is_released_while_a_message_in_it_is_known_to_be_missing() {
    let mut listener = Listener::new();
    listener.feed = Feed::new(
        json!({ "window": "1s", "debounce": "500ms", "required": ["g.n"], "mqtt": {} }),
        zone,
    )
    .unwrap();
    listener.send("NBIRTH/n", 0, vec![defined("a", 1, 1), defined("b", 2, 1)]);
    for seq in (1..40).filter(|seq| *seq != 17) {
        listener.wait(NOON + 200 * seq as i64 - listener.now);
        listener.send("NDATA/n", seq, vec![aliased(1, seq)]);
    }
    let events = std::iter::from_fn(|| listener.feed.poll_event()).map(|event| json!(event));
    let released: Vec<_> = events
        .filter(|event| event["type"] == "ready")
        .map(|event| event["end"].as_i64().unwrap() - NOON)
        .collect();
    assert_eq!(released.last(), Some(&3000), "{released:?}");
}

#[test]
fn a_window_that_one_wait_holds_is_held_by_the_next_too() {
    let mut listener = Listener::new();
    listener.feed = Feed::new(
        json!({ "window": "2s", "debounce": "500ms", "required": ["g.a", "g.b"], "mqtt": {} }),
        zone,
    )
    .unwrap();
    listener.send("NBIRTH/a", 0, vec![defined("a", 1, 1)]);
    listener.send("NBIRTH/b", 0, vec![defined("b", 1, 1), defined("c", 2, 1)]);
    listener.wait(2100);
    let overtaken = listener.make(1, vec![aliased(1, 2)]);
    listener.send("NDATA/a", 2, vec![aliased(1, 3)]);
    listener.deliver("NDATA/a", &overtaken, Age::Live);
    listener.wait(2500);
    listener.send("NDATA/b", 2, vec![aliased(1, 2)]);
    listener.wait(10 * SECOND);
    let events = std::iter::from_fn(|| listener.feed.poll_event()).map(|event| json!(event));
    let of_window: Vec<_> = events
        .filter(|event| event["start"] == NOON + 2000)
        .map(|event| event["type"].clone())
        .collect();
    assert_eq!(of_window, ["overdue"]);
}
