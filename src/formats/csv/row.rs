//! Turns rows into observations.

use super::layout::{self, Role};
use super::names::name_in;
use super::plan::Plan;
use super::records::Record;
use super::sniff::{Row, Table, cell, is_number};
use super::time::{Clock, RepeatedHours};
use crate::formats::Decoder;
use crate::formats::words::is_time_name;
use crate::model::calendar::Zones;
use crate::model::{
    Config, Duration, Error, EventTime, Input, Name, Observation, Recording, Result, Sink,
    Timestamp, Value, excerpt, is_failure_code,
};
use crate::refuse;
use foldhash::HashSet;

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
    pub columns: Vec<(String, Role)>,
    pub plan: Plan,
    is_influx: bool,
    /// In a table with units under its header, the line under the latest repeat of that header.
    units_line: Option<usize>,
    /// Influx's value for a column's empty cells.
    defaults: Vec<String>,
    missing: Vec<String>,
    scratch: Scratch,
    /// For the plain rows: one for each series.
    pub numbers: Vec<f64>,
    /// The keys of the names whose unit has been sent.
    described: HashSet<String>,
    pub repeated: RepeatedHours,
    pub unreadable: u64,
}

impl Rows {
    pub fn new(columns: Vec<(String, Role)>, clock: Clock, table: &Table, config: &Config) -> Self {
        Self {
            clock,
            plan: Plan::new(&columns),
            columns,
            is_influx: layout::is_influx(&table.header),
            units_line: (!table.units.is_empty()).then_some(0),
            defaults: table
                .preamble
                .iter()
                .rfind(|row| cell(row, 0) == "#default")
                .cloned()
                .unwrap_or_default(),
            missing: config.csv.missing.clone().unwrap_or_default(),
            scratch: Default::default(),
            numbers: vec![],
            described: HashSet::default(),
            repeated: RepeatedHours::default(),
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
            units_line: self.units_line,
            defaults: self.defaults.clone(),
            missing: self.missing.clone(),
            scratch: Default::default(),
            numbers: vec![],
            described: self.described.clone(),
            repeated: RepeatedHours::default(),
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
            self.units_line,
        ) == (
            &other.columns,
            &other.plan,
            &other.defaults,
            other.described.len(),
            other.clock.used_zone,
            other.units_line,
        )
    }

    /// Goes on from where a fork got to.
    pub fn join(&mut self, later: Self) {
        let earlier = std::mem::replace(self, later);
        let repeated = std::mem::replace(&mut self.repeated, earlier.repeated);
        self.repeated.append(repeated);
        self.unreadable += earlier.unreadable;
    }

    #[inline(never)]
    pub fn read(
        &mut self,
        record: &Record<'_>,
        is_cut_short: bool,
        decoder: &Decoder,
        sink: &mut Recording,
    ) {
        if let Err(cause) = self.read_data(record, is_cut_short, decoder, sink)
            && !self.read_structure(record, &decoder.config)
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
    fn read_structure(&mut self, record: &Record<'_>, config: &Config) -> bool {
        let cells = record.texts();
        let has_no_number = !cells.iter().any(|cell| is_number(cell));
        let time_header = &self.columns[self.plan.time].0;
        if cell(&cells, 0) == "#default" {
            self.defaults = cells;
        } else if cell(&cells, 0).starts_with('#') && self.is_influx {
            // Its other annotations say nothing that the header does not.
        } else if !time_header.is_empty() && cells.contains(time_header) {
            self.follow_header(cells, record.line);
        } else if self.units_line == Some(record.line) && has_no_number && cells.len() > 1 {
            self.clock.set_header(cell(&cells, self.plan.time), config);
            layout::follow_units(&mut self.columns, &cells);
            self.plan = Plan::new(&self.columns);
        } else if has_no_number
            && is_time_name(cell(&cells, self.plan.time))
            && cells.len() == self.plan.width
        {
            // Such as a logger's next export, after its offset has changed.
            self.clock.set_header(&cells[self.plan.time], config);
            self.columns[self.plan.time]
                .0
                .clone_from(&cells[self.plan.time]);
            self.follow_header(cells, record.line);
        } else {
            let is_comment = cell(&cells, 0).starts_with('#') && !cell(&cells, 0).starts_with("##");
            return !record.is_broken && (cells.is_empty() || cells == ["\u{1a}"] || is_comment);
        }
        true
    }

    fn follow_header(&mut self, headers: Row, line: usize) {
        self.units_line = self.units_line.map(|_| line + 1);
        if headers
            .iter()
            .ne(self.columns.iter().map(|(header, _)| header))
        {
            self.columns = layout::carry_over(&self.columns, headers, self.is_influx);
            self.plan = Plan::new(&self.columns);
        }
    }

    fn read_data(
        &mut self,
        record: &Record<'_>,
        is_cut_short: bool,
        decoder: &Decoder,
        sink: &mut Recording,
    ) -> Result<()> {
        if record.is_broken {
            refuse!("a quote is opened and never closed");
        }
        let (time, repeated) = self.read_time(record, &decoder.zones)?;
        let details = self.read_details(record, is_cut_short, &decoder.zones);
        let (revision, received) = match details {
            Ok(details) => details,
            // The last row of a file that is still being written is no failure.
            Err(cause) if is_cut_short => return Err(cause),
            Err(_) => (0, None),
        };
        let (plan, scratch) = (&mut self.plan, &mut self.scratch);
        let source = name_in(record, &plan.source, &self.defaults, &mut scratch.source);
        let channel = name_in(record, &plan.channel, &self.defaults, &mut scratch.channel);
        let is_long = !plan.channel.is_empty() && plan.series.len() <= 1;
        if is_long && channel.is_none() && !self.is_influx {
            refuse!("the row names no channel");
        }

        let mut send = |name: Name<'_>, observation: Observation<'_>, sink: &mut Recording| {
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
            match repeated {
                None => sink.observe(name, observation),
                Some(later) => self
                    .repeated
                    .hold(name, observation, [time, later], record.line),
            }
        };
        let is_sound = details.is_ok();
        if plan.series.is_empty() && is_sound {
            send(Name { source, channel }, Observation::default(), sink);
        }
        let is_plain = is_sound && repeated.is_none() && revision == 0 && plan.id.is_none();
        for column in &mut plan.series {
            let plain = if is_plain {
                column.read_plain(record, &self.missing)
            } else {
                None
            };
            let mut other = None;
            if plain.is_none() {
                other = match is_sound.then(|| column.read(record, is_long, &self.missing)) {
                    Some(Ok(None)) => continue,
                    Some(Ok(observation)) => observation,
                    Some(Err(cause)) => {
                        let header = &self.columns[column.index].0;
                        sink.take(Input::rejected(
                            format!("line {}, column {header:?}: {cause}", record.line),
                            record.raw,
                        ));
                        Some(Observation::unreadable(None))
                    }
                    None => Some(Observation::unreadable(None)),
                };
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
            if (plan.unit.is_some() || column.series.unit.is_some())
                && !column.is_described
                && is_sound
            {
                column.is_described = plan.source.is_empty() && plan.channel.is_empty();
                if !self.described.contains(name.key(&mut scratch.key)) {
                    self.described.insert(scratch.key.clone());
                    let in_row = plan.unit.map(|index| excerpt(record.cell(index)));
                    let unit = in_row.or(column.series.unit.clone());
                    sink.take(Input::Describe {
                        name: name.into(),
                        unit,
                        on_change: false,
                    });
                }
            }
            let number = plain.or_else(|| other.as_ref()?.value.map(Value::level));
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
            if number.is_some_and(is_failure_code) && may_hold_failure_codes(&decoder.config, name)
            {
                sink.suspect_failure_code(name);
            }
        }
        plan.note_whether_plain(&self.missing);
        details.map(drop)
    }

    /// With the second moment that it may mean, in the hour that repeats.
    #[inline(always)]
    fn read_time(
        &mut self,
        record: &Record<'_>,
        zones: &Zones,
    ) -> Result<(EventTime, Option<EventTime>)> {
        if let Some(column) = self.plan.zone {
            self.clock.set_zone(record.cell(column));
        }
        let read = self
            .clock
            .read(self.plan.time_text(record, &mut self.scratch.time), zones)?;
        let extra = Duration::from_millis(whole_number(record, self.plan.milliseconds)?.into());
        let exactly = |millis| EventTime {
            millis: millis + extra,
            ..read.time
        };
        if read.repeated.is_none() {
            self.repeated.note_plain(read.time.millis + extra);
        }
        Ok((exactly(read.time.millis), read.repeated.map(exactly)))
    }

    /// The row's revision and arrival.
    #[inline(always)]
    fn read_details(
        &mut self,
        record: &Record<'_>,
        is_cut_short: bool,
        zones: &Zones,
    ) -> Result<(u32, Option<Timestamp>)> {
        self.plan.check_width(record, is_cut_short)?;
        let received = match self.plan.received.map(|index| record.cell(index)) {
            None | Some([]) => None,
            Some(cell) => {
                let read = self.clock.read(cell, zones)?;
                Some(read.repeated.unwrap_or(read.time.millis))
            }
        };
        Ok((whole_number(record, self.plan.revision)?, received))
    }

    pub fn finish(&mut self, sink: &mut Recording) {
        self.repeated.finish(sink);
    }
}

/// Not where the configuration has said which values mean a failure, or that none do.
#[cold]
fn may_hold_failure_codes(config: &Config, name: Name<'_>) -> bool {
    let is_declared = |(source, channel)| config.channel(source, channel).invalid.is_some();
    config
        .csv
        .missing
        .as_ref()
        .is_none_or(|cells| !cells.is_empty())
        && !config.complete(name).is_ok_and(is_declared)
}

#[inline(always)]
fn whole_number(record: &Record<'_>, column: Option<usize>) -> Result<u32> {
    let Some(cell @ [_, ..]) = column.map(|column| record.cell(column)) else {
        return Ok(0);
    };
    let number = str::from_utf8(cell).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| Error::new(format!("{:?} is not a whole number", excerpt(cell))))
}
