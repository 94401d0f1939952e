//! What a plot says of one moment, in its tooltip and to a screen reader.

use super::surface::Content;
use super::ui::resolve;
use freshgate::Timestamp;
use freshgate::present::{Presenter, Shown};
use leptos::prelude::*;

#[derive(Clone, Default, PartialEq)]
pub struct Tip {
    pub heading: String,
    pub sentence: String,
    /// Each channel's title and Reading.
    pub readings: Vec<(String, Shown)>,
}

impl Tip {
    pub fn at(presenter: &Presenter<'_>, content: Content, time: Timestamp) -> Self {
        let plain = Self {
            heading: presenter.local(time).full(),
            ..Self::default()
        };
        match content {
            Content::Chart(ids) => {
                let channels = ids.with(|ids| resolve(presenter, ids)).into_iter();
                Self {
                    readings: channels
                        .map(|channel| (presenter.title(channel), presenter.at(channel, time)))
                        .collect(),
                    ..plain
                }
            }
            Content::Grid(_) => match presenter.query.window_at(time) {
                Some(window) => Self {
                    heading: presenter.window_title(&window),
                    sentence: presenter.why(&window),
                    ..plain
                },
                None => Self {
                    sentence: presenter.no_window(time).into(),
                    ..plain
                },
            },
        }
    }

    pub fn spoken(&self) -> String {
        let readings: String = self
            .readings
            .iter()
            .map(|(title, shown)| format!("{title}: {shown}. "))
            .collect();
        format!("{}. {}{readings}", self.heading, self.sentence)
    }
}
