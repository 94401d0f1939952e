//! Works out which way round a file's dates are, by following every possible reading through it.

use crate::model::calendar::{DateOrder, Local, Utc, Written};
use crate::model::{Duration, Error, Timestamp, excerpt};

/// The file as it would be in one order.
#[derive(Clone)]
struct Reading {
    order: DateOrder,
    impossible_dates: u64,
    last: Option<Timestamp>,
    /// Equal for two readings that have given the same times.
    digest: i64,
    longest_step_within_day: Duration,
    /// Of the steps to another day.
    shortest_crossing: Duration,
    longest_crossing: Duration,
    forwards: u64,
    backwards: u64,
}

impl Reading {
    fn note(&mut self, time: Option<Timestamp>) {
        let Some(time) = time else {
            self.impossible_dates += 1;
            return;
        };
        self.digest = self.digest.wrapping_mul(31).wrapping_add(time.millis());
        let Some(last) = self.last.replace(time) else {
            return;
        };
        let step = (time - last).abs();
        if time.floor(Duration::DAY) == last.floor(Duration::DAY) {
            self.longest_step_within_day = self.longest_step_within_day.max(step);
            return;
        }
        self.shortest_crossing = self.shortest_crossing.min(step);
        self.longest_crossing = self.longest_crossing.max(step);
        self.forwards += u64::from(time > last);
        self.backwards += u64::from(time < last);
    }

    /// Whether the readings ever go on past midnight much as they do during a day.
    fn rolls_over(&self) -> bool {
        self.shortest_crossing <= Duration::hours(12).min(self.longest_step_within_day * 3)
    }

    /// Day after day looks like year after year with the day and the year swapped. A yearly record
    /// is believable with one row a year and the year last.
    fn is_oddly_yearly(&self) -> bool {
        let is_yearly =
            self.forwards + self.backwards > 0 && self.shortest_crossing >= Duration::days(365);
        is_yearly
            && (self.order == DateOrder::YearFirst || self.longest_step_within_day > Duration::ZERO)
    }

    fn is_in_order(&self) -> bool {
        self.forwards.min(self.backwards) == 0
    }

    /// Months are of about the same length.
    fn is_steady(&self) -> bool {
        self.forwards + self.backwards >= 3
            && self.longest_crossing <= self.shortest_crossing.scaled(1.2)
    }

    fn is_erratic(&self) -> bool {
        self.longest_crossing.scaled(0.1) > self.shortest_crossing
    }
}

#[derive(Clone)]
pub struct OrderScout {
    readings: [Reading; 3],
    /// By the header.
    stated: Option<DateOrder>,
    is_dotted: bool,
    /// The first row on which the orders differ: its line, its text, and what each makes of it.
    example: Option<(usize, String, [Option<Timestamp>; 3])>,
}

impl OrderScout {
    pub fn new(stated: Option<DateOrder>) -> Self {
        let reading = |order| Reading {
            order,
            impossible_dates: 0,
            last: None,
            digest: 0,
            longest_step_within_day: Duration::ZERO,
            shortest_crossing: Duration::MAX,
            longest_crossing: Duration::ZERO,
            forwards: 0,
            backwards: 0,
        };
        Self {
            readings: DateOrder::ALL.map(reading),
            stated,
            is_dotted: false,
            example: None,
        }
    }

    /// Takes the next row's time. Returns the order if this has left only one possible.
    pub fn note(&mut self, line: usize, text: &[u8]) -> Option<DateOrder> {
        let written = Written::parse(text).filter(Written::needs_order)?;
        let times =
            DateOrder::ALL.map(|order| Some(written.local(order)?.at_offset(Duration::ZERO)));
        for (reading, time) in self.readings.iter_mut().zip(times) {
            reading.note(time);
        }
        self.is_dotted = written.is_dotted();
        if self.example.is_none() && times.iter().flatten().min() != times.iter().flatten().max() {
            self.example = Some((line, excerpt(text), times));
        }
        let mut possible = self.possible();
        let first = possible.next()?;
        possible.next().is_none().then_some(first.order)
    }

    fn possible(&self) -> impl Iterator<Item = &Reading> {
        let fewest = self
            .readings
            .iter()
            .map(|reading| reading.impossible_dates)
            .min();
        self.readings
            .iter()
            .filter(move |reading| Some(reading.impossible_dates) == fewest)
    }

    /// The readings that the rows so far leave, the strongest evidence first. Weaker evidence
    /// counts only where the file `is_whole`, as a later date could overturn it.
    fn remaining(&self, is_whole: bool) -> Vec<&Reading> {
        let mut readings: Vec<_> = self.possible().collect();
        let mut prefer = |test: &dyn Fn(&Reading, &[&Reading]) -> bool| {
            let passing: Vec<_> = readings
                .iter()
                .copied()
                .filter(|reading| test(reading, &readings))
                .collect();
            if !passing.is_empty() {
                readings = passing;
            }
        };
        prefer(&|reading, _| reading.rolls_over());
        if is_whole {
            prefer(&|reading, _| Some(reading.order) == self.stated && !reading.is_oddly_yearly());
            prefer(&|reading, _| self.is_dotted && reading.order == DateOrder::DayFirst);
            prefer(&|reading, _| !reading.is_oddly_yearly());
            prefer(&|reading, _| reading.is_in_order());
            prefer(&|reading, all| {
                !reading.is_erratic() || !all.iter().any(|other| other.is_steady())
            });
            readings.dedup_by_key(|reading| reading.digest);
        }
        readings
    }

    /// The order, if the rows so far have settled it.
    pub fn settled(&self, is_whole: bool) -> Option<DateOrder> {
        match self.remaining(is_whole)[..] {
            [only] => Some(only.order),
            _ => None,
        }
    }

    /// Names the readings of a whole file that remain.
    pub fn doubt(&self) -> Error {
        let (line, text, times) = self.example.clone().unwrap_or_default();
        let choices: Vec<_> = self
            .remaining(true)
            .iter()
            .map(|reading| {
                let date = times[reading.order as usize].map(|time| Local::at(time, &Utc));
                let date =
                    date.map(|date| format!(" ({} {} {})", date.day, date.month_name(), date.year));
                format!("\"{}\"{}", reading.order.name(), date.unwrap_or_default())
            })
            .collect();
        Error::new(format!(
            "line {line}: {text} can be read in more than one way, and the file's order and rhythm do not settle which; \
             set `csv.dates` to {}",
            choices.join(" or ")
        ))
    }
}
