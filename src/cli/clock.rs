//! The machine's clocks. Nothing else in the command reads the wall clock.

use freshgate::engine::Interruption;
use freshgate::link::{ClockGuard, Clocks};
use freshgate::model::Instant;
use freshgate::{Duration, Timestamp};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

const TICK: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::seconds(2);

pub fn wall() -> Timestamp {
    let since_epoch = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    Timestamp::from_millis(since_epoch.as_millis() as i64)
}

pub fn steady() -> Instant {
    static STARTED: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::after(Duration::from_millis(STARTED.elapsed().as_millis() as i64))
}

/// The clock of a server. A thread of its own keeps watch, so that being busy is not taken for
/// being paused.
pub struct GuardedClock(Arc<Mutex<Watch>>);

struct Watch {
    guard: ClockGuard,
    found: Vec<Interruption>,
}

impl Watch {
    fn look(&mut self) -> Clocks {
        let clocks = Clocks {
            wall: wall(),
            steady: steady(),
        };
        self.found.extend(self.guard.check(clocks));
        clocks
    }
}

impl GuardedClock {
    pub fn start() -> Self {
        let watch = Arc::new(Mutex::new(Watch {
            guard: ClockGuard::new(LONGEST_PAUSE),
            found: vec![],
        }));
        let watched = Arc::downgrade(&watch);
        std::thread::spawn(move || {
            while let Some(watch) = watched.upgrade() {
                watch.lock().unwrap_or_else(PoisonError::into_inner).look();
                std::thread::sleep(TICK.into());
            }
        });
        Self(watch)
    }

    /// The time, and what has interrupted it since the last call.
    pub fn read(&self) -> (Clocks, Vec<Interruption>) {
        let mut watch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (watch.look(), std::mem::take(&mut watch.found))
    }
}
