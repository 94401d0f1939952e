//! Rankings and lists, as rows of text.

use crate::model::{ChannelId, Span};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub cells: Vec<String>,
    /// The span, and the channel if any, that choosing the row should show.
    pub target: Option<(Span, Option<ChannelId>)>,
}

impl Row {
    pub fn new(cells: impl IntoIterator<Item = String>) -> Self {
        Self {
            cells: cells.into_iter().collect(),
            target: None,
        }
    }

    pub(super) fn leading_to(self, span: Span, channel: Option<ChannelId>) -> Self {
        Self {
            target: Some((span, channel)),
            ..self
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub head: &'static [&'static str],
    pub rows: Vec<Row>,
    /// How many rows there would be with no limit.
    pub total: usize,
    /// Says so if some of the history that it is about is not loaded. Then having no rows proves
    /// nothing.
    pub not_loaded: Option<&'static str>,
}

impl Table {
    pub fn new(
        head: &'static [&'static str],
        rows: impl IntoIterator<Item = Row>,
        total: usize,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self {
            head,
            total: total.max(rows.len()),
            rows,
            not_loaded: None,
        }
    }

    /// For a table about `span`, of which the parts `not_loaded` are not.
    pub(super) fn lacking(self, not_loaded: &[Span], span: Span) -> Self {
        let not_loaded = match not_loaded {
            [] => None,
            [only] if *only == span => Some("This period is not loaded."),
            _ => Some("Some history is not loaded, and is left out."),
        };
        Self { not_loaded, ..self }
    }
}
