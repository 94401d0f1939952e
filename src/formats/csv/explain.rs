//! The notices that say what was assumed about a table, and what was left out of it.

use super::Reader;
use super::layout::Role;
use super::row::Rows;
use crate::formats::Decoder;
use crate::model::calendar::Zones;
use crate::model::count_of;

impl Reader {
    pub(super) fn explain(&self, decoder: &Decoder) -> Vec<String> {
        let separator = match self.separator {
            b',' => "commas".into(),
            b';' => "semicolons".into(),
            b'\t' => "tabs".into(),
            other => format!("{:?}", other as char),
        };
        let is_guessed = decoder.config.csv.separator.is_none();
        let mut assumed =
            Vec::from_iter(is_guessed.then(|| format!("cells are separated by {separator}")));
        assumed.extend(self.rows.assumptions(&decoder.zones));
        let mut left_out = self.rows.left_out();
        left_out.extend((self.preamble_rows > 0).then(|| {
            format!(
                "{} above the header",
                count_of(self.preamble_rows as u64, "line")
            )
        }));
        let left_out =
            (!left_out.is_empty()).then(|| format!("Left out: {}.", left_out.join("; ")));
        [format!("Assumed: {}.", assumed.join("; "))]
            .into_iter()
            .chain(left_out)
            .collect()
    }
}

impl Rows {
    fn assumptions(&self, zones: &Zones) -> Vec<String> {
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
        let times = [plan.time]
            .into_iter()
            .chain(plan.time_parts.iter().map(|(_, column)| *column))
            .collect();
        let roles = [
            ("time", times),
            ("zone", plan.zone.into_iter().collect()),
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
        assumptions.extend(self.clock.assumptions(zones));
        let has_decimal_comma = plan
            .series
            .iter()
            .any(|column| column.series.style.decimal == ',');
        assumptions.extend(
            has_decimal_comma.then(|| {
                "a comma in a number is its decimal mark, and a dot groups thousands".into()
            }),
        );
        let remarks = plan.series.iter().filter_map(|column| {
            Some(format!(
                "{} {}",
                headers(&[column.index]),
                column.series.remark?
            ))
        });
        assumptions.extend(remarks);
        assumptions
    }

    fn left_out(&self) -> Vec<String> {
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
