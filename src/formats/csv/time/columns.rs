//! Finds the columns that hold a table's times.

use super::parts::{self, Part};
use crate::formats::csv::sniff::{Row, cell, is_number, key};
use crate::formats::words::{is_arrival_name, is_time_name};
use crate::model::calendar::{
    DateOrder, Format, Written, is_abbreviation, is_time_of_day, parse_epoch,
};
use crate::model::config::CsvConfig;
use crate::model::{Duration, Timestamp};

const MOST_COLUMNS: usize = 256;
const ROWS_LOOKED_AT: usize = 200;
/// From a year to a second.
const MOST_PARTS: usize = 6;
const CLOCK_NAMES: [&str; 12] = [
    "time",
    "zeit",
    "uhrzeit",
    "hhmmss",
    "localtime",
    "hour",
    "hours",
    "hr",
    "hh",
    "he",
    "hourending",
    "stunde",
];
const YEAR_NAMES: [&str; 5] = ["year", "yr", "yyyy", "yy", "jahr"];

pub fn is_date(cell: &str) -> bool {
    let exists = |written: Written<'_>| {
        DateOrder::ALL
            .into_iter()
            .any(|order| written.local(order).is_some())
    };
    Written::parse(cell.as_bytes()).is_some_and(exists)
}

/// An epoch number from 1995 to 2100.
fn is_epoch(cell: &str) -> bool {
    let years_1995_to_2099 = Duration::days(9131)..Duration::days(47_482);
    let time = parse_epoch(cell.replace(',', ".").as_bytes());
    matches!(time, Some(Ok(time)) if years_1995_to_2099.contains(&(time.millis - Timestamp::EPOCH)))
}

#[derive(Clone)]
pub enum Spelling {
    Date,
    Number,
    Format(Format),
}

#[derive(Clone)]
pub struct TimeColumns {
    /// The whole time, or its date, or its year.
    pub first: usize,
    pub parts: Vec<(Part, usize)>,
    pub spelling: Spelling,
}

impl TimeColumns {
    /// Looks at the start of a file, in which the header is not yet known.
    pub fn find(rows: &[Row], config: &CsvConfig) -> Option<Self> {
        let top = &rows[..rows.len().min(ROWS_LOOKED_AT)];
        let width = top.iter().map(Vec::len).max()?.min(MOST_COLUMNS);
        let wanted = config.date.as_deref().or(config.time.as_deref());
        if let Some(format) = &config.format {
            return Self::by_format(top, width, Format::new(format).ok()?, config);
        }
        let candidates: Vec<_> = (0..width)
            .filter_map(|column| Candidate::of(top, column, wanted, config))
            .collect();
        // Of two time columns with one name, the wanted one is the last before the chosen values.
        let chosen = config
            .value
            .iter()
            .chain(config.columns.iter().flatten())
            .next();
        let values = chosen.and_then(|name| {
            top.iter()
                .find_map(|row| row.iter().position(|cell| cell.starts_with(name)))
        });
        let distance_to_values = |column| {
            values
                .filter(|_| wanted.is_some())
                .map(|values| values.checked_sub(column).unwrap_or(usize::MAX))
        };
        let most = candidates
            .iter()
            .map(|candidate| candidate.count)
            .max()
            .unwrap_or(0);
        let best = candidates
            .iter()
            .filter(|candidate| 2 * candidate.count > most)
            .min_by_key(|candidate| (candidate.rank, distance_to_values(candidate.column)));
        let whole = best.map(|best| Self {
            first: best.column,
            parts: vec![],
            spelling: best.spelling(top),
        });
        if best.is_some_and(|best| best.kind != Kind::Number) {
            return whole;
        }
        top.iter()
            .find_map(|header| Self::from_year(header, wanted))
            .or(whole)
    }

    /// The column, or run of columns, that most rows spell in this format.
    fn by_format(top: &[Row], width: usize, format: Format, config: &CsvConfig) -> Option<Self> {
        let named = |name: &Option<String>| {
            let name = name.as_ref()?;
            top.iter()
                .find_map(|row| row.iter().position(|cell| cell == name))
        };
        let with = |first, others: &mut dyn Iterator<Item = usize>| Self {
            first,
            parts: others.map(|column| (Part::Clock, column)).collect(),
            spelling: Spelling::Format(format.clone()),
        };
        if let (Some(date), Some(time)) = (named(&config.date), named(&config.time)) {
            return Some(with(date, &mut [time].into_iter()));
        }
        let firsts = match (&config.date, &config.time) {
            (None, None) => 0..width,
            _ => named(&config.date)
                .or(named(&config.time))
                .map(|column| column..column + 1)?,
        };
        let runs = firsts.flat_map(|first| {
            (first + 1..=width.min(first + MOST_PARTS)).map(move |end| (first, end))
        });
        // The last rows are the likeliest to be data, and a few are enough.
        let fit = |columns: &Self| {
            top.iter()
                .rev()
                .take(20)
                .filter(|row| columns.are_filled_in(row))
                .count()
        };
        let candidates = runs
            .rev()
            .map(|(first, end)| with(first, &mut (first + 1..end)));
        candidates.max_by_key(fit).filter(|best| fit(best) > 0)
    }

    /// A header with a year, and either a month and a day or a day of the year.
    fn from_year(header: &Row, wanted: Option<&str>) -> Option<Self> {
        let named = |names: &[&str]| {
            header
                .iter()
                .position(|cell| names.contains(&&key(cell)[..]))
        };
        let first = named(&YEAR_NAMES)
            .filter(|column| wanted.is_none_or(|name| header[*column] == name))?;
        let day = named(&["day", "dd", "dy", "tag"]);
        let day_of_year = named(&["doy", "dayofyear", "julianday", "jday", "yday"]);
        let parts = match named(&["month", "mo", "mon", "mm", "monat"]).zip(day) {
            Some((month, day)) => vec![(Part::Month, month), (Part::Day, day)],
            None => vec![(Part::DayOfYear, day_of_year.or(day)?)],
        };
        Some(Self {
            first,
            parts,
            spelling: Spelling::Date,
        })
    }

    pub fn are_filled_in(&self, row: &Row) -> bool {
        match &self.spelling {
            Spelling::Date => is_date(&self.text(row)),
            Spelling::Number => is_number(cell(row, self.first)),
            Spelling::Format(format) => format.read(self.text(row).as_bytes()).is_ok(),
        }
    }

    pub fn text(&self, row: &Row) -> String {
        let bytes = |column| cell(row, column).as_bytes();
        String::from_utf8_lossy(parts::join(
            bytes(self.first),
            &self.parts,
            bytes,
            &mut vec![],
        ))
        .into()
    }

    pub fn are_named_by(&self, row: &Row, config: &CsvConfig) -> bool {
        let name = cell(row, self.first);
        is_time_name(name) && cell(row, 0) != "#datatype"
            || !self.parts.is_empty() && YEAR_NAMES.contains(&&key(name)[..])
            || [&config.time, &config.date]
                .iter()
                .any(|wanted| wanted.as_deref() == Some(name))
    }

    /// The first, and then the others in their order.
    pub fn all(&self) -> impl Iterator<Item = usize> {
        [self.first]
            .into_iter()
            .chain(self.parts.iter().map(|(_, column)| *column))
    }

    /// Where the dates have no time of day, looks for that in other columns.
    pub fn add_time_of_day(&mut self, header: &Row, rows: &[Row], width: usize) {
        let dates: Vec<_> = rows.iter().map(|row| self.text(row)).collect();
        let is_date_only = |date: &String| !date.contains(':') || date.ends_with(" 00:00:00");
        if !matches!(self.spelling, Spelling::Date) || !dates.iter().all(is_date_only) {
            return;
        }
        let others: Vec<_> = (self.first..width)
            .chain(0..self.first)
            .filter(|column| self.all().all(|own| own != *column))
            .collect();
        let mostly = |test: &dyn Fn(&Row) -> bool| {
            2 * rows.iter().filter(|row| test(row)).count() > rows.len()
        };
        if let Some(clock) = others
            .iter()
            .find(|column| mostly(&|row| is_time_of_day(cell(row, **column).as_bytes())))
        {
            return self.parts.push((Part::Clock, *clock));
        }
        // A number is a time of day only by its header, and only where it tells a day's rows apart.
        if dates.len() == 1 || dates.windows(2).any(|pair| pair[0] == pair[1]) {
            self.add_numbered_time(header, rows, &others);
        }
    }

    fn add_numbered_time(&mut self, header: &Row, rows: &[Row], others: &[usize]) {
        let is_named = |column, names: &[&str]| names.contains(&&key(cell(header, column))[..]);
        // Beside a year and a day, a solar station heads its hours and minutes with their zone.
        let has_year = !self.parts.is_empty();
        let is_hour_and_minute = |column| {
            is_named(column, &["hhmm", "hourminute", "hrmn"])
                || has_year && is_abbreviation(&cell(header, column).to_ascii_uppercase())
        };
        let is_clock =
            |column: &&usize| is_hour_and_minute(**column) || is_named(**column, &CLOCK_NAMES);
        let Some(&column) = others.iter().find(is_clock) else {
            return;
        };
        let part = match highest_whole_number(rows, column) {
            Some(..=24) if !is_hour_and_minute(column) => Part::Hour,
            Some(..=2400) if !is_named(column, &["hhmmss"]) => Part::Digits(4),
            Some(_) => Part::Digits(6),
            None if is_named(column, &["hour", "hours"]) => Part::DecimalHour,
            None => Part::Clock,
        };
        self.parts.push((part, column));

        // `Min` and `mm` may be measurements, so they count only where they are needed or never change.
        let (hour, minute) = (column, column + 1);
        let repeats = |column| {
            rows.windows(2)
                .filter(move |pair| cell(&pair[0], column) == cell(&pair[1], column))
                .count()
        };
        let may_be_minute = highest_whole_number(rows, minute).is_some_and(|highest| highest < 60);
        let is_needed = 3 * repeats(hour) >= rows.len() || repeats(minute) + 1 == rows.len();
        let is_minute = is_named(minute, &["minute", "minutes"])
            || is_named(minute, &["min", "mn", "mi", "mm"]) && may_be_minute && is_needed;
        if part == Part::Hour && is_minute {
            self.parts.push((Part::Minute, minute));
            if is_named(minute + 1, &["second", "seconds", "sec", "ss", "sekunde"]) {
                self.parts.push((Part::Second, minute + 1));
            }
        }
    }
}

/// `None` if any number in the column has a fraction.
fn highest_whole_number(rows: &[Row], column: usize) -> Option<u32> {
    let numbers = rows
        .iter()
        .map(|row| cell(row, column))
        .filter(|cell| is_number(cell));
    let mut wholes = numbers.map(|cell| {
        str::from_utf8(parts::whole(cell.as_bytes()))
            .ok()?
            .parse::<u32>()
            .ok()
    });
    wholes.try_fold(None, |highest, whole| Some(highest.max(Some(whole?))))?
}

/// What a column's cells may be, from the surest sign of a time to the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Date,
    Epoch,
    Number,
}

impl Kind {
    fn fits(self, cell: &str) -> bool {
        match self {
            Self::Date => is_date(cell),
            Self::Epoch => is_epoch(cell),
            Self::Number => is_number(cell),
        }
    }
}

/// Ordered with the likeliest column of event times first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_any_number: bool,
    is_arrival: bool,
    /// A clock time such as `10.05.12` passes for a date.
    may_be_clock: bool,
    lacks_usual_name: bool,
    kind: Kind,
    lacks_time_name: bool,
}

struct Candidate {
    column: usize,
    kind: Kind,
    /// How many of its cells are of that kind.
    count: usize,
    rank: Rank,
}

impl Candidate {
    fn spelling(&self, top: &[Row]) -> Spelling {
        if self.kind == Kind::Date {
            return Spelling::Date;
        }
        // Weather services write `2024060310` for an hour. As epoch numbers, such are seldom all valid.
        let cells = top
            .iter()
            .map(|row| cell(row, self.column))
            .filter(|cell| is_number(cell));
        let fits_all = |format: &Format| {
            let fits = |cell: &str| {
                cell.len() == 10
                    && ("19".."21").contains(&cell)
                    && format.read(cell.as_bytes()).is_ok()
            };
            cells.clone().all(fits)
        };
        Format::new("%Y%m%d%H")
            .ok()
            .filter(fits_all)
            .map_or(Spelling::Number, Spelling::Format)
    }

    fn of(top: &[Row], column: usize, wanted: Option<&str>, config: &CsvConfig) -> Option<Self> {
        let cells = || top.iter().map(|row| cell(row, column));
        let count = |kind: Kind| cells().filter(|cell| kind.fits(cell)).count();
        let numbers = count(Kind::Number);
        let mut counts = [Kind::Date, Kind::Epoch, Kind::Number]
            .into_iter()
            .map(|kind| (kind, count(kind)));
        let (kind, count) = counts.find(|(_, count)| *count > 0 && 2 * count >= numbers)?;
        let is_named =
            |test: &dyn Fn(&str) -> bool| cells().any(|cell| test(cell) && !kind.fits(cell));
        let is_allowed = match wanted {
            Some(wanted) => is_named(&|name| name == wanted),
            None => kind != Kind::Number || is_named(&is_time_name),
        };
        let rank = Rank {
            is_any_number: kind == Kind::Number,
            is_arrival: is_named(&|name| {
                is_arrival_name(name) || config.received.as_deref() == Some(name)
            }),
            may_be_clock: cells()
                .filter(|cell| kind.fits(cell))
                .all(|cell| is_time_of_day(cell.as_bytes()))
                && !is_named(&|name| key(name).starts_with("dat")),
            lacks_usual_name: !is_named(&|name| {
                ["time", "timestamp", "_time", "datetime"]
                    .iter()
                    .any(|usual| name.eq_ignore_ascii_case(usual))
            }),
            kind,
            lacks_time_name: !is_named(&is_time_name),
        };
        is_allowed.then_some(Self {
            column,
            kind,
            count,
            rank,
        })
    }
}
