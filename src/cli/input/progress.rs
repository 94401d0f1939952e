//! A progress bar on standard error, where that is a terminal and the work is long enough to wonder about.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

const QUIET_FOR: Duration = Duration::from_millis(300);

/// When the first piece of work began, so that a later one does not wait again.
static BEGAN: OnceLock<Instant> = OnceLock::new();

/// It is wiped when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// With no `total`, it counts bytes.
    pub fn new(task: String, total: Option<u64>) -> Self {
        BEGAN.get_or_init(Instant::now);
        let template = match total {
            Some(_) => "{msg} [{bar:30}] {percent}%",
            None => "{msg}: {decimal_bytes}",
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        Self(
            bar.with_style(style.progress_chars("=> "))
                .with_message(task)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn set_total(&self, total: u64) {
        self.0.set_length(total);
    }

    pub fn reach(&self, position: u64) {
        if self.0.is_hidden()
            && BEGAN
                .get()
                .is_some_and(|began| began.elapsed() >= QUIET_FOR)
        {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.set_position(position);
    }
}
