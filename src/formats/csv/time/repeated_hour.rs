//! Places the rows of the hour that repeats in autumn by their order in the file.

use crate::model::{
    Duration, EventTime, Input, Name, Observation, OwnedName, Scope, Sink, Timestamp,
};
use indexmap::IndexMap;

/// An observation in the repeated hour, waiting to be placed.
struct Held {
    observation: Observation<'static>,
    earlier: EventTime,
    later: EventTime,
    line: usize,
}

#[derive(Default)]
pub struct RepeatedHours {
    /// By channel and by autumn.
    held: IndexMap<(OwnedName, Timestamp), Vec<Held>, foldhash::fast::RandomState>,
    /// The times of the first and last row outside such hours.
    ends: Option<(Timestamp, Timestamp)>,
    /// How many more of those rows went forwards than backwards.
    balance: i64,
}

impl RepeatedHours {
    /// Takes the time of a row that is in no doubt, to learn which way the file goes.
    #[inline(always)]
    pub fn note_plain(&mut self, time: Timestamp) {
        let (_, last) = self.ends.get_or_insert((time, time));
        self.balance += (time - *last).millis().signum();
        *last = time;
    }

    pub fn hold(
        &mut self,
        name: Name<'_>,
        observation: Observation<'_>,
        [earlier, later]: [EventTime; 2],
        line: usize,
    ) {
        let autumn = (earlier.millis + Duration::hours(12)).floor(Duration::days(7));
        let held = Held {
            observation: observation.into_owned(),
            earlier,
            later,
            line,
        };
        self.held
            .entry((name.into(), autumn))
            .or_default()
            .push(held);
    }

    /// Adds what was gathered from the rows that follow.
    pub fn append(&mut self, later: Self) {
        if let Some((first, last)) = later.ends {
            self.note_plain(first);
            self.balance += later.balance;
            self.ends = self.ends.map(|(start, _)| (start, last));
        }
        for (key, rows) in later.held {
            self.held.entry(key).or_default().extend(rows);
        }
    }

    /// Sends what the file's order places, and rejects the rest.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        let is_newest_first = self.balance < 0;
        for ((name, _), rows) in self.held.drain(..) {
            let second_pass = second_pass(&rows, is_newest_first);
            for (index, held) in rows.into_iter().enumerate() {
                if let Some(second_pass) = second_pass {
                    let is_earlier = (index >= second_pass) == is_newest_first;
                    let time = Some(if is_earlier { held.earlier } else { held.later });
                    sink.observe(
                        name.as_name(),
                        Observation {
                            time,
                            ..held.observation
                        },
                    );
                } else if held.observation.scope == Scope::Channel {
                    let cause = format!(
                        "line {}: this time happens twice as clocks go back, and the file does not show which is meant; \
                         export it with offsets or in UTC",
                        held.line
                    );
                    sink.take(Input::rejected(cause, name.as_name().short()));
                }
            }
        }
    }
}

/// Where one channel's second pass through the hour begins. `None` unless the file steps back
/// exactly once, since only that shows which pass is which.
fn second_pass(rows: &[Held], is_newest_first: bool) -> Option<usize> {
    let mut steps_back = (1..rows.len()).filter(|at| {
        let (before, time) = (rows[at - 1].earlier, rows[*at].earlier);
        if is_newest_first {
            time >= before
        } else {
            time <= before
        }
    });
    steps_back.next().filter(|_| steps_back.next().is_none())
}
