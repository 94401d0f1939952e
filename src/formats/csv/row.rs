//! Turns rows into observations.

use super::clock::{self, Clock};
use super::layout::{self, Role};
use super::plan::Plan;
use super::records::Record;
use super::sniff::{Row, Table, cell};
use crate::model::calendar::Zone;
use crate::model::{
    Config, Duration, Error, EventTime, Input, Name, Observation, OwnedName, Result, Sink,
    Timestamp, count_of, excerpt,
};
use crate::refuse;
use foldhash::HashSet;
use indexmap::IndexMap;

/// An observation in the repeated hour, waiting to be placed.
struct Held {
    observation: Observation<'static>,
    earlier: EventTime,
    later: EventTime,
    line: usize,
}

/// Which way a run of rows goes in time.
#[derive(Clone, Copy, Default)]
struct Trend {
    /// The times of its first and last row.
    ends: Option<(Timestamp, Timestamp)>,
    /// How many more rows went forwards than backwards.
    balance: i64,
}

impl Trend {
    #[inline]
    fn extend(&mut self, later: Self) {
        match (&mut self.ends, later.ends) {
            (Some((_, last)), Some((next, end))) => {
                self.balance += (next - *last).millis().signum() + later.balance;
                *last = end;
            }
            (Some(_), None) => {}
            (None, _) => *self = later,
        }
    }
}

/// Texts put together for one row, kept to spare the next an allocation.
#[derive(Default)]
struct Scratch {
    time: Vec<u8>,
    source: String,
    channel: String,
    qualified: String,
    key: String,
}

pub struct Rows {
    pub clock: Clock,
    columns: Vec<(String, Role)>,
    plan: Plan,
    is_influx: bool,
    /// Influx's value for a column's empty cells.
    defaults: Vec<String>,
    missing: Vec<String>,
    scratch: Scratch,
    /// The keys of the names whose unit has been sent.
    described: HashSet<String>,
    held: IndexMap<(OwnedName, Timestamp), Vec<Held>, foldhash::fast::RandomState>,
    trend: Trend,
    unreadable: u64,
}

impl Rows {
    pub fn new(columns: Vec<(String, Role)>, clock: Clock, table: &Table, config: &Config) -> Self {
        Self {
            clock,
            plan: Plan::new(&columns),
            columns,
            is_influx: layout::is_influx(&table.header),
            defaults: table
                .preamble
                .iter()
                .rfind(|row| cell(row, 0) == "#default")
                .cloned()
                .unwrap_or_default(),
            missing: config.csv.missing.clone().unwrap_or_default(),
            scratch: Default::default(),
            described: HashSet::default(),
            held: IndexMap::default(),
            trend: Trend::default(),
            unreadable: 0,
        }
    }

    /// A reader for later rows, which knows the layout but has gathered nothing.
    pub fn fork(&self) -> Self {
        Self {
            clock: self.clock.clone(),
            columns: self.columns.clone(),
            plan: self.plan.clone(),
            is_influx: self.is_influx,
            defaults: self.defaults.clone(),
            missing: self.missing.clone(),
            scratch: Default::default(),
            described: self.described.clone(),
            held: IndexMap::default(),
            trend: Trend::default(),
            unreadable: 0,
        }
    }

    /// Whether the two would make the same of any row.
    pub fn reads_like(&self, other: &Self) -> bool {
        (
            &self.columns,
            &self.plan,
            &self.defaults,
            self.described.len(),
            self.clock.used_zone,
        ) == (
            &other.columns,
            &other.plan,
            &other.defaults,
            other.described.len(),
            other.clock.used_zone,
        )
    }

    /// Goes on from where a fork got to.
    pub fn join(&mut self, later: Self) {
        let earlier = std::mem::replace(self, later);
        let (trend, held) = (
            std::mem::replace(&mut self.trend, earlier.trend),
            std::mem::replace(&mut self.held, earlier.held),
        );
        self.trend.extend(trend);
        held.into_iter()
            .for_each(|(key, rows)| self.held.entry(key).or_default().extend(rows));
        self.unreadable += earlier.unreadable;
    }

    #[inline]
    pub fn read(
        &mut self,
        record: &Record<'_>,
        is_cut_short: bool,
        zone: &dyn Zone,
        sink: &mut impl Sink,
    ) {
        if let Err(cause) = self.read_data(record, is_cut_short, zone, sink)
            && !self.read_structure(record)
        {
            self.unreadable += 1;
            sink.take(Input::rejected(
                format!("line {}: {cause}", record.line),
                record.raw,
            ));
        }
    }

    /// Handles a row that is not data: a blank, a comment, an annotation or another header.
    #[cold]
    fn read_structure(&mut self, record: &Record<'_>) -> bool {
        let cells = record.texts();
        let time_header = &self.columns[self.plan.time].0;
        if cell(&cells, 0) == "#default" {
            self.defaults = cells;
        } else if !time_header.is_empty() && cells.contains(time_header) {
            if cells
                .iter()
                .ne(self.columns.iter().map(|(header, _)| header))
            {
                let known = |header: &String| {
                    self.columns
                        .iter()
                        .find(|(other, _)| other == header)
                        .map(|(_, role)| role.clone())
                };
                let role = |header: &String| {
                    known(header).unwrap_or_else(|| layout::role_by_name(header, self.is_influx))
                };
                self.columns = cells
                    .iter()
                    .map(|header| (header.clone(), role(header)))
                    .collect();
                self.plan = Plan::new(&self.columns);
            }
        } else {
            return !record.is_broken
                && (matches!(&cells[..], [])
                    || cells == ["\u{1a}"]
                    || cells[0].starts_with('#') && !cells[0].starts_with("##"));
        }
        true
    }

    #[inline]
    fn read_data<S: Sink>(
        &mut self,
        record: &Record<'_>,
        is_cut_short: bool,
        zone: &dyn Zone,
        sink: &mut S,
    ) -> Result<()> {
        let (plan, scratch) = (&mut self.plan, &mut self.scratch);
        if record.is_broken {
            refuse!("a quote is opened and never closed");
        }
        let read = self
            .clock
            .read(plan.time_text(record, &mut scratch.time), zone)?;
        let extra = Duration::from_millis(whole_number(record, plan.milliseconds)?.into());
        let revision = whole_number(record, plan.revision)?;
        let exactly = |millis| EventTime {
            millis: millis + extra,
            ..read.time
        };
        let (time, repeated) = (exactly(read.time.millis), read.repeated.map(exactly));
        plan.check_width(record, is_cut_short)?;
        let received = match plan.received.map(|index| record.cell(index)) {
            None | Some([]) => None,
            Some(cell) => {
                let read = self.clock.read(cell, zone)?;
                Some(read.repeated.unwrap_or(read.time.millis))
            }
        };
        if repeated.is_none() {
            self.trend.extend(Trend {
                ends: Some((time.millis, time.millis)),
                balance: 0,
            });
        }
        let source = name_in(record, &plan.source, &self.defaults, &mut scratch.source);
        let channel = name_in(record, &plan.channel, &self.defaults, &mut scratch.channel);
        let is_long = !plan.channel.is_empty() && plan.series.len() <= 1;
        if is_long && channel.is_none() && !self.is_influx {
            refuse!("the row names no channel");
        }

        let mut send = |name: Name<'_>, observation: Observation<'_>, sink: &mut S| {
            let id = plan
                .id
                .map(|column| String::from_utf8_lossy(record.cell(column)));
            let observation = Observation {
                time: Some(time),
                received,
                revision,
                id,
                ..observation
            };
            let Some(later) = repeated else {
                return sink.observe(name, observation);
            };

            let held = Held {
                observation: observation.into_owned(),
                earlier: time,
                later,
                line: record.line,
            };
            self.held
                .entry((name.into(), clock::autumn_of(time.millis)))
                .or_default()
                .push(held);
        };
        if plan.series.is_empty() {
            send(Name { source, channel }, Observation::default(), sink);
        }
        let is_plain = repeated.is_none() && revision == 0 && plan.id.is_none();
        for column in &mut plan.series {
            let plain = if is_plain {
                column.read_plain(record, &self.missing)
            } else {
                None
            };
            let mut other = None;
            if plain.is_none() {
                match column.read(record, is_long, &self.missing) {
                    Ok(Some(observation)) => other = Some(observation),
                    Ok(None) => continue,
                    Err(cause) => {
                        let cause = format!(
                            "line {}, column {:?}: {cause}",
                            record.line, self.columns[column.index].0
                        );
                        sink.take(Input::rejected(cause, record.raw));
                        continue;
                    }
                }
            }
            let channel = match channel {
                None => &column.series.channel,
                Some(channel) if is_long => channel,
                Some(channel) => {
                    scratch.qualified.clear();
                    scratch
                        .qualified
                        .extend([&column.series.channel, ".", channel]);
                    &scratch.qualified
                }
            };
            let name = Name {
                source,
                channel: Some(channel),
            };
            if (plan.unit.is_some() || column.series.unit.is_some()) && !column.is_described {
                column.is_described = plan.source.is_empty() && plan.channel.is_empty();
                if !self.described.contains(name.key(&mut scratch.key)) {
                    self.described.insert(scratch.key.clone());
                    let unit = plan
                        .unit
                        .map(|index| excerpt(record.cell(index)))
                        .or(column.series.unit.clone());

                    sink.take(Input::Describe {
                        name: name.into(),
                        unit,
                        on_change: false,
                    });
                }
            }
            if let Some(value) = plain {
                sink.observe(
                    name,
                    Observation {
                        received,
                        ..Observation::at(time, value)
                    },
                );
            } else if let Some(observation) = other {
                send(name, observation, sink);
            }
        }
        Ok(())
    }

    /// Places the rows of each repeated hour by their order in the file, or refuses them.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        let is_newest_first = self.trend.balance < 0;
        for ((name, _), held) in self.held.drain(..) {
            let second_pass = clock::second_pass(
                &held.iter().map(|held| held.earlier).collect::<Vec<_>>(),
                is_newest_first,
            );
            for (
                index,
                Held {
                    observation,
                    earlier,
                    later,
                    line,
                },
            ) in held.into_iter().enumerate()
            {
                let Some(second_pass) = second_pass else {
                    let cause = format!(
                        "line {line}: this time happens twice as clocks go back, and the file does not show which is meant; \
                         export it with offsets or in UTC"
                    );
                    sink.take(Input::rejected(cause, name.as_name().short()));
                    continue;
                };
                let time = Some(if (index >= second_pass) == is_newest_first {
                    earlier
                } else {
                    later
                });
                sink.observe(
                    name.as_name(),
                    Observation {
                        time,
                        ..observation
                    },
                );
            }
        }
    }

    pub fn assumptions(&self) -> Vec<String> {
        let headers = |columns: &[usize]| {
            columns
                .iter()
                .map(|index| format!("{:?}", self.columns[*index].0))
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let plan = &self.plan;
        let qualities = plan
            .series
            .iter()
            .filter_map(|column| column.quality)
            .map(|(index, _)| index)
            .take(1)
            .collect();
        let times = [plan.time].into_iter().chain(plan.clock).collect();
        let roles = [
            ("time", times),
            ("arrival", plan.received.into_iter().collect()),
            ("source", plan.source.clone()),
            ("channel", plan.channel.clone()),
            ("quality", qualities),
        ];
        let roles = roles
            .into_iter()
            .filter(|(_, columns): &(_, Vec<_>)| !columns.is_empty());
        let mut assumptions: Vec<_> = roles
            .map(|(role, columns)| format!("the {role} is in {}", headers(&columns)))
            .collect();
        assumptions.extend(self.clock.assumptions());
        let has_decimal_comma = plan
            .series
            .iter()
            .any(|column| column.series.style.decimal == ',');
        assumptions
            .extend(has_decimal_comma.then(|| "a comma in a number is its decimal mark".into()));
        assumptions
    }

    pub fn left_out(&self) -> Vec<String> {
        let decided = self.columns.iter().filter_map(|(header, role)| match role {
            Role::LeftOut(reason) if !reason.is_empty() => Some((header, *reason)),
            _ => None,
        });
        let unused =
            self.plan.series.iter().filter(|column| {
                !column.series.is_numeric && !self.columns[column.index].0.is_empty()
            });
        let unused = unused.map(|column| {
            (
                &self.columns[column.index].0,
                if column.had_text { "text" } else { "empty" },
            )
        });
        let columns = decided
            .chain(unused)
            .map(|(header, reason)| format!("column {header:?} ({reason})"));
        columns
            .chain((self.unreadable > 0).then(|| count_of(self.unreadable, "unreadable row")))
            .collect()
    }
}

#[inline(always)]
fn whole_number(record: &Record<'_>, column: Option<usize>) -> Result<u32> {
    let Some(cell @ [_, ..]) = column.map(|column| record.cell(column)) else {
        return Ok(0);
    };
    let number = str::from_utf8(cell).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| Error::new(format!("{:?} is not a whole number", excerpt(cell))))
}

/// The cells at `parts`, joined by dots.
#[inline(always)]
fn name_in<'a>(
    record: &Record<'a>,
    parts: &[usize],
    defaults: &Row,
    name: &'a mut String,
) -> Option<&'a str> {
    match parts {
        [] => None,
        [only] if matches!(record.cell(*only), cell @ [b'A'..=b'Z' | b'a'..=b'z', ..] if is_tidy(cell)) => {
            str::from_utf8(record.cell(*only)).ok()
        }
        _ => join_name(record, parts, defaults, name),
    }
}

#[inline(always)]
fn is_tidy(text: &[u8]) -> bool {
    text.iter().all(|byte| (b' '..=b'~').contains(byte))
}

fn join_name<'a>(
    record: &Record<'_>,
    parts: &[usize],
    defaults: &Row,
    name: &'a mut String,
) -> Option<&'a str> {
    name.clear();
    for index in parts {
        let own = str::from_utf8(record.cell(*index)).unwrap_or("\u{FFFD}");
        let part = if own.is_empty() {
            cell(defaults, *index)
        } else {
            own
        };
        if !part.is_empty() && part != "_result" {
            name.extend((!name.is_empty()).then_some('.'));
            if is_tidy(part.as_bytes()) {
                name.push_str(part);
            } else {
                // A pasted tab or no-break space must not make a second channel.
                name.extend(
                    part.trim()
                        .chars()
                        .map(|c| if c.is_whitespace() { ' ' } else { c }),
                );
            }
        }
    }
    Some(&name[..]).filter(|name| !name.is_empty())
}
