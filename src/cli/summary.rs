//! The summary that `check` prints for a person.

use freshgate::model::{count_of, grouped};
use freshgate::present::{GapOrder, Presenter, Row, Table, percent};
use freshgate::query::ChannelReport;
use freshgate::{Span, WindowState};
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
        .map(|column| {
            rows()
                .map(|row| row.cells[column].chars().count())
                .max()
                .unwrap_or(0)
        })
        .collect();
    for row in rows() {
        let cells: Vec<_> = row
            .cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}", plain(cell)))
            .collect();
        writeln!(out, "{indent}{}", cells.join("  ").trim_end())?;
    }
    if table.total > table.rows.len() {
        writeln!(
            out,
            "{indent}… and {} more",
            grouped((table.total - table.rows.len()) as u64)
        )?;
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

pub fn write(out: &mut impl Write, presenter: &Presenter<'_>) -> Result<()> {
    let query = &presenter.query;
    write_heading(out, presenter)?;
    section(out, "Channels, worst first", &channel_table(presenter))?;
    let channels: Vec<_> = query.channels().collect();
    section(
        out,
        "Longest gaps",
        &presenter.gap_table(&channels, Span::ALL, GapOrder::LongestFirst, 0..MOST_ROWS),
    )?;
    if query
        .source_reports(Span::ALL)
        .iter()
        .any(|source| source.missing + source.last + source.pushed_out > 0)
    {
        section(
            out,
            "Who delays readiness (windows)",
            &presenter.ranking(Span::ALL, MOST_ROWS),
        )?;
    }
    let overdue = query
        .windows(Span::ALL)
        .rfind(|window| window.state == WindowState::Overdue);
    if let Some(window) = overdue.and_then(|window| query.window(window.span)) {
        let start = presenter.when(window.brief.span.from);
        writeln!(
            out,
            "\nLatest overdue window, {start}\n  {}",
            plain(&presenter.why(&window))
        )?;
    }
    if query.rejected() > 0 {
        writeln!(
            out,
            "\nSkipped {}, such as",
            count_of(query.rejected(), "bad message")
        )?;
        for rejection in query.rejections().iter().rev().take(5) {
            writeln!(
                out,
                "  {}\n    {}",
                plain(&rejection.cause),
                rejection.excerpt
            )?;
        }
    }
    let notices: Vec<_> = query.notices().iter().map(|notice| plain(notice)).collect();
    if !notices.is_empty() {
        writeln!(out, "\n{}", notices.join("\n"))?;
    }
    Ok(())
}

fn write_heading(out: &mut impl Write, presenter: &Presenter<'_>) -> Result<()> {
    let query = &presenter.query;
    let stored = query
        .channels()
        .map(|channel| query.detail(channel).counts.stored)
        .sum();
    write!(
        out,
        "{} on {}",
        count_of(stored, "observation"),
        count_of(query.channels().count() as u64, "channel")
    )?;
    match query.extent() {
        Some(extent) => writeln!(
            out,
            ", from {} to {}",
            presenter.local(extent.from).full(),
            presenter.local(extent.to).full()
        )?,
        None => writeln!(out)?,
    }
    let states: Vec<_> = query
        .count_by_state(Span::ALL)
        .iter()
        .map(|(state, count)| format!("{} {state}", grouped(*count)))
        .collect();
    if !states.is_empty() {
        writeln!(
            out,
            "Windows of {}: {}",
            query.tiling().width(),
            states.join(", ")
        )?;
    }
    Ok(())
}

fn channel_table(presenter: &Presenter<'_>) -> Table {
    let query = &presenter.query;
    let mut reports: Vec<_> = query
        .channels()
        .map(|channel| (channel, query.channel_report(channel, Span::ALL)))
        .collect();
    let health = |report: &ChannelReport| {
        report
            .availability
            .unwrap_or(f64::from(report.counts.stored > 0))
    };
    reports.sort_by(|(_, one), (_, other)| health(one).total_cmp(&health(other)));
    let rows = reports.iter().take(2 * MOST_ROWS).map(|(channel, report)| {
        let note = if report.inferred { " (inferred)" } else { "" };
        let rhythm = report
            .interval_ms
            .map_or("–".into(), |interval| interval.in_words() + note);
        let counts = report.counts;
        let counts = [
            report.gaps.len() as u64,
            counts.late,
            counts.duplicates,
            counts.conflicts,
            counts.future,
        ];
        let shown = presenter.current(*channel);
        let cells = [
            presenter.title(*channel),
            rhythm,
            report.availability.map_or("–".into(), percent),
        ];
        Row::new(
            cells
                .into_iter()
                .chain(counts.map(grouped))
                .chain([format!("{}, {}", shown.state, shown.value)]),
        )
    });
    let head = &[
        "Channel",
        "Interval",
        "Available",
        "Gaps",
        "Late",
        "Duplicate",
        "Conflict",
        "Future",
        "Reading",
    ];
    Table::new(head, rows, reports.len())
}
