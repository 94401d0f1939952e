//! The summary that `check` prints for a person.

use freshgate::model::time::{say_duration, spell_duration};
use freshgate::model::{count_of, grouped};
use freshgate::present::{Lens, Row, Table, percent};
use freshgate::{Span, WindowState};
use std::collections::BTreeMap;
use std::io::{Result, Write};

const MOST_ROWS: usize = 10;

/// Text from the input must not steer the terminal.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn write_table(out: &mut impl Write, table: &Table, indent: &str) -> Result<()> {
    let head = Row::new(table.head.iter().map(|title| title.to_string()));
    let rows = || [&head].into_iter().chain(&table.rows);
    let widths: Vec<_> = (0..table.head.len())
        .map(|column| rows().map(|row| row.cells[column].chars().count()).max().unwrap_or(0))
        .collect();
    for row in rows() {
        let cells: Vec<_> =
            row.cells.iter().zip(&widths).map(|(cell, width)| format!("{:width$}", plain(cell))).collect();
        writeln!(out, "{indent}{}", cells.join("  ").trim_end())?;
    }
    if table.total > table.rows.len() {
        writeln!(out, "{indent}… and {} more", grouped((table.total - table.rows.len()) as u64))?;
    }
    Ok(())
}

fn section(out: &mut impl Write, title: &str, table: &Table) -> Result<()> {
    if table.rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{title}")?;
    write_table(out, table, "  ")
}

pub fn write(out: &mut impl Write, lens: &Lens<'_>) -> Result<()> {
    let (engine, site) = (lens.engine, lens.site());
    let stored = site.channels.iter().map(|channel| channel.counts.stored).sum();
    write!(out, "{} on {}", count_of(stored, "observation"), count_of(site.channels.len() as u64, "channel"))?;
    match engine.extent() {
        Some(extent) => writeln!(out, ", from {} to {}", lens.local(extent.from).full(), lens.local(extent.to).full())?,
        None => writeln!(out)?,
    }
    let mut states = BTreeMap::<WindowState, u64>::new();
    engine
        .gate()
        .windows(Span::ALL)
        .for_each(|window| *states.entry(window.state(site)).or_default() += window.len(&site.config));
    let states: Vec<_> = states.iter().map(|(state, count)| format!("{} {state}", grouped(*count))).collect();
    if !states.is_empty() {
        writeln!(out, "Windows of {}: {}", spell_duration(site.config.window()), states.join(", "))?;
    }

    section(out, "Channels, worst first", &channels(lens))?;
    section(
        out,
        "Longest gaps",
        &lens.gap_table(&(0..site.channels.len()).collect::<Vec<_>>(), Span::ALL, true, 0..MOST_ROWS),
    )?;
    if engine.source_reports(Span::ALL).iter().any(|source| source.missing + source.last > 0) {
        section(out, "Who delays readiness (windows)", &lens.ranking(Span::ALL, MOST_ROWS))?;
    }
    if let Some(window) = engine.gate().windows(Span::ALL).rfind(|window| window.state(site) == WindowState::Overdue) {
        writeln!(out, "\nLatest overdue window, {}\n  {}", lens.when(window.span.from), plain(&lens.why(window)))?;
    }
    if engine.rejected() > 0 {
        writeln!(out, "\nSkipped {}, such as", count_of(engine.rejected(), "bad message"))?;
        let examples: Vec<_> = engine.rejections().collect();
        examples
            .iter()
            .rev()
            .take(5)
            .try_for_each(|one| writeln!(out, "  {}\n    {}", plain(&one.cause), one.excerpt))?;
    }
    engine
        .notices()
        .enumerate()
        .try_for_each(|(index, notice)| writeln!(out, "{}{}", if index == 0 { "\n" } else { "" }, plain(notice)))
}

fn channels(lens: &Lens<'_>) -> Table {
    let channels = lens.site().channels.iter();
    let mut reports: Vec<_> =
        channels.map(|channel| (channel, lens.engine.channel_report(channel, Span::ALL))).collect();
    let health = |report: &freshgate::engine::ChannelReport| {
        report.availability.unwrap_or(if report.counts.stored == 0 { 0.0 } else { 1.0 })
    };
    reports.sort_by(|one, other| health(&one.1).total_cmp(&health(&other.1)));
    let rows = reports.iter().take(2 * MOST_ROWS).map(|(channel, report)| {
        let rhythm = report
            .interval_ms
            .map_or("–".into(), |interval| say_duration(interval) + if report.inferred { " (inferred)" } else { "" });
        let counts = [
            report.gaps.len() as u64,
            report.counts.late,
            report.counts.duplicates,
            report.counts.conflicts,
            report.counts.future,
        ];
        let shown = lens.current(channel);
        let cells = [lens.title(channel), rhythm, report.availability.map_or("–".into(), percent)]
            .into_iter()
            .chain(counts.map(grouped));
        Row::new(cells.chain([format!("{}, {}", shown.state, shown.value)]))
    });
    Table::new(
        &["Channel", "Interval", "Available", "Gaps", "Late", "Duplicate", "Conflict", "Future", "Reading"],
        rows,
        reports.len(),
    )
}
