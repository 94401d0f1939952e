//! Turns rows into observations.

use super::clock::{self, Clock};
use super::layout::{self, Role, Series};
use super::records::Record;
use super::sniff::{Table, cell};
use crate::formats::words;
use crate::model::calendar::Placement;
use crate::model::{
    ArrivalTime, Config, Dialect, Error, EventTime, Grade, Millis, Name, Observation, Quality, Result, Signal, Sink,
    count_of, excerpt,
};
use crate::refuse;
use foldhash::HashSet;
use indexmap::IndexMap;

type OwnedName = (Option<String>, Option<String>);

/// An observation in the repeated hour, waiting to be placed.
struct Held {
    observation: Observation<'static>,
    earlier: Millis,
    later: Millis,
    line: usize,
}

struct Column {
    index: usize,
    series: Series,
    quality: Option<(usize, Option<Dialect>)>,
    is_described: bool,
    had_text: bool,
}

/// Where everything is in the rows under one header.
#[derive(Default)]
struct Plan {
    width: usize,
    time: usize,
    clock: Option<usize>,
    half_day: Option<usize>,
    milliseconds: Option<usize>,
    revision: Option<usize>,
    id: Option<usize>,
    received: Option<usize>,
    unit: Option<usize>,
    source: Vec<usize>,
    channel: Vec<usize>,
    series: Vec<Column>,
}

pub struct Rows {
    pub clock: Clock,
    columns: Vec<(String, Role)>,
    plan: Plan,
    is_influx: bool,
    /// Influx's value for a column's empty cells.
    defaults: Vec<String>,
    missing: Vec<String>,
    scratch: (Vec<u8>, String, String),
    described: HashSet<OwnedName>,
    held: IndexMap<(OwnedName, Millis), Vec<Held>, foldhash::fast::RandomState>,
    /// How many more rows went forwards in time than backwards, and the last row's time.
    trend: (i64, Millis),
    unreadable: u64,
}

impl Plan {
    fn new(columns: &[(String, Role)]) -> Self {
        let mut plan = Self { width: columns.len(), ..Self::default() };
        let quality_of = |owner: Option<&String>| {
            columns.iter().enumerate().find_map(|(index, (_, role))| match role {
                Role::Quality(of, dialect) if of.as_ref() == owner => Some((index, *dialect)),
                _ => None,
            })
        };
        for (index, (header, role)) in columns.iter().enumerate() {
            match role {
                Role::Time => plan.time = index,
                Role::Clock => plan.clock = Some(index),
                Role::HalfDay => plan.half_day = Some(index),
                Role::Milliseconds => plan.milliseconds = Some(index),
                Role::Revision => plan.revision = Some(index),
                Role::Id => plan.id = Some(index),
                Role::Received => plan.received = Some(index),
                Role::Unit => plan.unit = Some(index),
                Role::Source => plan.source.push(index),
                Role::Channel => plan.channel.push(index),
                Role::Series(series) => {
                    let quality = quality_of(Some(header)).or(quality_of(None));
                    plan.series.push(Column {
                        index,
                        series: series.clone(),
                        quality,
                        is_described: false,
                        had_text: false,
                    });
                }
                Role::Quality(..) | Role::LeftOut(_) => {}
            }
        }
        // By header, so that names do not depend on the order of the columns.
        for parts in [&mut plan.source, &mut plan.channel] {
            parts.sort_by_key(|index| (!columns[*index].0.starts_with('_'), &columns[*index].0));
        }
        plan
    }
}

impl Rows {
    pub fn new(columns: Vec<(String, Role)>, clock: Clock, table: &Table, config: &Config) -> Self {
        Self {
            clock,
            plan: Plan::new(&columns),
            columns,
            is_influx: layout::is_influx(&table.header),
            defaults: table.preamble.iter().rfind(|row| cell(row, 0) == "#default").cloned().unwrap_or_default(),
            missing: config.csv.missing.clone().unwrap_or_default(),
            scratch: Default::default(),
            described: HashSet::default(),
            held: IndexMap::default(),
            trend: (0, 0),
            unreadable: 0,
        }
    }

    #[inline]
    pub fn read(&mut self, record: &Record<'_>, is_cut_short: bool, sink: &mut impl Sink) {
        if let Err(cause) = self.read_data(record, is_cut_short, sink)
            && !self.read_structure(record)
        {
            self.unreadable += 1;
            sink.signal(Signal::rejected(format!("line {}: {cause}", record.line), record.raw));
        }
    }

    /// Handles a row that is not data: a blank, a comment, an annotation or another header.
    fn read_structure(&mut self, record: &Record<'_>) -> bool {
        let cells = record.texts();
        let time_header = &self.columns[self.plan.time].0;
        if cell(&cells, 0) == "#default" {
            self.defaults = cells;
        } else if !time_header.is_empty() && cells.contains(time_header) {
            if cells.iter().ne(self.columns.iter().map(|(header, _)| header)) {
                let known = |header: &String| {
                    self.columns.iter().find(|(other, _)| other == header).map(|(_, role)| role.clone())
                };
                let role =
                    |header: &String| known(header).unwrap_or_else(|| layout::role_by_name(header, self.is_influx));
                self.columns = cells.iter().map(|header| (header.clone(), role(header))).collect();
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
    fn read_data<S: Sink>(&mut self, record: &Record<'_>, is_cut_short: bool, sink: &mut S) -> Result<()> {
        let (plan, (joined, source, channel)) = (&mut self.plan, &mut self.scratch);
        if record.is_broken {
            refuse!("a quote is opened and never closed");
        }
        let mut time = record.cell(plan.time);
        if plan.clock.or(plan.half_day).is_some() {
            joined.clear();
            joined.extend_from_slice(time.strip_suffix(b" 00:00:00").unwrap_or(time));
            plan.clock
                .into_iter()
                .chain(plan.half_day)
                .for_each(|part| joined.extend(b" ".iter().chain(record.cell(part))));
            time = if plan.clock.is_some_and(|clock| record.cell(clock).is_empty()) { b"" } else { joined };
        }
        let whole_number =
            |column: Option<usize>| match column.map(|column| record.cell(column)).filter(|cell| !cell.is_empty()) {
                Some(cell) => str::from_utf8(cell)
                    .ok()
                    .and_then(|text| text.parse::<u32>().ok())
                    .ok_or_else(|| Error::new(format!("{:?} is not a whole number", excerpt(cell)))),
                None => Ok(0),
            };
        let placement = match (self.clock.read(time)?, Millis::from(whole_number(plan.milliseconds)?)) {
            (Placement::Once(time), extra) => Placement::Once(time + extra),
            (Placement::Twice(earlier, later), extra) => Placement::Twice(earlier + extra, later + extra),
            (Placement::Never, _) => Placement::Never,
        };
        let (revision, id) =
            (whole_number(plan.revision)?, plan.id.map(|column| String::from_utf8_lossy(record.cell(column))));
        if (plan.width..record.len()).any(|index| !record.cell(index).is_empty()) {
            refuse!(
                "the row has {} cells and the header {}; a decimal comma or a separator in a name needs quotes",
                record.len(),
                plan.width
            );
        }
        if is_cut_short && record.len() < plan.width {
            refuse!("the file ends in the middle of this row");
        }
        let received = match plan
            .received
            .map(|index| record.cell(index))
            .filter(|cell| !cell.is_empty())
            .map(|cell| self.clock.read(cell))
        {
            Some(Ok(Placement::Once(time) | Placement::Twice(_, time))) => Some(ArrivalTime(time)),
            Some(Err(cause)) => return Err(cause),
            _ => None,
        };
        if let Placement::Once(time) = placement {
            self.trend = (self.trend.0 + (time - self.trend.1).signum(), time);
        }
        for (name, parts) in [(&mut *source, &plan.source), (&mut *channel, &plan.channel)] {
            name.clear();
            for index in parts {
                let own = str::from_utf8(record.cell(*index)).unwrap_or("\u{FFFD}");
                let part = if own.is_empty() { cell(&self.defaults, *index) } else { own };
                if !part.is_empty() && part != "_result" {
                    name.extend((!name.is_empty()).then_some('.'));
                    if part.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                        name.push_str(part);
                    } else {
                        // A pasted tab or no-break space must not make a second channel.
                        name.extend(part.trim().chars().map(|c| if c.is_whitespace() { ' ' } else { c }));
                    }
                }
            }
        }
        let is_long = !plan.channel.is_empty() && plan.series.len() <= 1;
        if is_long && channel.is_empty() && !self.is_influx {
            refuse!("the row names no channel");
        }
        let source = Some(&source[..]).filter(|source| !source.is_empty());
        let mut send = |name: Name<'_>, observation: Observation<'_>, sink: &mut S| match placement {
            Placement::Twice(earlier, later) => {
                let name = (name.source.map(String::from), name.channel.map(String::from));
                let held = Held {
                    observation: Observation { received, revision, id: id.clone(), ..observation }.into_owned(),
                    earlier,
                    later,
                    line: record.line,
                };
                self.held.entry((name, clock::autumn_of(earlier))).or_default().push(held);
            }
            Placement::Once(time) => sink.observe(
                name,
                Observation { time: Some(EventTime(time)), received, revision, id: id.clone(), ..observation },
            ),
            Placement::Never => {}
        };
        if plan.series.is_empty() {
            send(
                Name { source, channel: Some(&channel[..]).filter(|channel| !channel.is_empty()) },
                Observation::default(),
                sink,
            );
        }
        for column in &mut plan.series {
            let observation = match column.read(record, is_long, &self.missing) {
                Ok(Some(observation)) => observation,
                Ok(None) => continue,
                Err(cause) => {
                    sink.signal(Signal::rejected(
                        format!("line {}, column {:?}: {cause}", record.line, self.columns[column.index].0),
                        record.raw,
                    ));
                    continue;
                }
            };
            let qualified;
            let channel = match (channel.is_empty(), is_long) {
                (true, _) => &column.series.channel,
                (false, true) => &*channel,
                (false, false) => {
                    qualified = format!("{}.{channel}", column.series.channel);
                    &qualified
                }
            };
            let has_one_name = plan.source.is_empty() && plan.channel.is_empty();
            if (plan.unit.is_some() || column.series.unit.is_some()) && !column.is_described {
                column.is_described = has_one_name;
                let (source, channel) = (source.map(String::from), channel.clone());
                if self.described.insert((source.clone(), Some(channel.clone()))) {
                    let unit = plan.unit.map(|index| excerpt(record.cell(index))).or(column.series.unit.clone());
                    sink.signal(Signal::Describe { source, channel, unit, on_change: false, interval_ms: None });
                }
            }
            send(Name { source, channel: Some(channel) }, observation, sink);
        }
        Ok(())
    }

    /// Places the rows of each repeated hour by their order in the file, or refuses them.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        let is_newest_first = self.trend.0 < 0;
        for (((source, channel), _), held) in self.held.drain(..) {
            let second_pass =
                clock::second_pass(&held.iter().map(|held| held.earlier).collect::<Vec<_>>(), is_newest_first);
            for (index, Held { observation, earlier, later, line }) in held.into_iter().enumerate() {
                let Some(second_pass) = second_pass else {
                    let cause = format!(
                        "line {line}: this time happens twice as clocks go back, and the file does not show which is meant; \
                         export it with offsets or in UTC"
                    );
                    sink.signal(Signal::rejected(cause, channel.as_deref().unwrap_or_default()));
                    continue;
                };
                let time = Some(EventTime(if (index >= second_pass) == is_newest_first { earlier } else { later }));
                sink.observe(
                    Name { source: source.as_deref(), channel: channel.as_deref() },
                    Observation { time, ..observation },
                );
            }
        }
    }

    pub fn assumptions(&self) -> Vec<String> {
        let headers = |columns: &[usize]| {
            columns.iter().map(|index| format!("{:?}", self.columns[*index].0)).collect::<Vec<_>>().join(" and ")
        };
        let plan = &self.plan;
        let qualities =
            plan.series.iter().filter_map(|column| column.quality).map(|(index, _)| index).take(1).collect();
        let times = [plan.time].into_iter().chain(plan.clock).collect();
        let roles = [
            ("time", times),
            ("arrival", plan.received.into_iter().collect()),
            ("source", plan.source.clone()),
            ("channel", plan.channel.clone()),
            ("quality", qualities),
        ];
        let roles = roles.into_iter().filter(|(_, columns): &(_, Vec<_>)| !columns.is_empty());
        let mut assumptions: Vec<_> =
            roles.map(|(role, columns)| format!("the {role} is in {}", headers(&columns))).collect();
        assumptions.extend(self.clock.assumptions());
        let has_decimal_comma = plan.series.iter().any(|column| column.series.style.decimal == ',');
        assumptions.extend(has_decimal_comma.then(|| "a comma in a number is its decimal mark".into()));
        assumptions
    }

    pub fn left_out(&self) -> Vec<String> {
        let decided = self.columns.iter().filter_map(|(header, role)| match role {
            Role::LeftOut(reason) if !reason.is_empty() => Some((header, *reason)),
            _ => None,
        });
        let unused = self
            .plan
            .series
            .iter()
            .filter(|column| !column.series.is_numeric && !self.columns[column.index].0.is_empty());
        let unused =
            unused.map(|column| (&self.columns[column.index].0, if column.had_text { "text" } else { "empty" }));
        let columns = decided.chain(unused).map(|(header, reason)| format!("column {header:?} ({reason})"));
        columns.chain((self.unreadable > 0).then(|| count_of(self.unreadable, "unreadable row"))).collect()
    }
}

impl Column {
    /// In a wide table an empty cell is no observation. In a long one, a row exists only to say something.
    #[inline]
    fn read<'a>(&mut self, record: &Record<'a>, is_long: bool, missing: &[String]) -> Result<Option<Observation<'a>>> {
        let cell = record.cell(self.index);
        let grade = match self.quality {
            Some((index, dialect)) => {
                let text = str::from_utf8(record.cell(index)).unwrap_or("\u{FFFD}");
                // A word of the device's own, such as `Comm Fail`, is not one of those that mean good.
                Grade::from_text(text, dialect).or_else(|cause| {
                    if text.parse::<i64>().is_ok() { Err(cause) } else { Ok(Grade::named(Quality::Bad, text)) }
                })?
            }
            None => Grade::GOOD,
        };
        if cell.is_empty() {
            return Ok(
                (is_long && grade.quality == Quality::Bad).then(|| Observation { grade, ..Observation::default() })
            );
        }
        let is_missing = missing.iter().any(|word| word.as_bytes() == cell);
        if let Some(value) = self.series.style.read(cell).filter(|_| !is_missing) {
            self.series.is_numeric = true;
            return Ok(Some(Observation { value: Some(value), grade, ..Observation::default() }));
        }
        let text = String::from_utf8_lossy(cell);
        match text.trim() {
            text if text.is_empty() || words::is_filler(text) && !is_long => Ok(None),
            _ if !self.series.is_numeric && !is_missing => {
                self.had_text = true;
                Ok(None)
            }
            text if is_missing || words::is_failure(text) || !text.contains(|c: char| c.is_ascii_digit()) => {
                Ok(Some(words::failure(text)))
            }
            text => refuse!(
                "{:?} is not a number with {:?} as its decimal mark; see `csv.decimal`",
                excerpt(text),
                self.series.style.decimal
            ),
        }
    }
}
