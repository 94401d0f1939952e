//! The thread that is the gate: it runs jobs and timers, commits, and only then answers and
//! announces.

use super::Health;
use super::relay::{Frame, Relay};
use super::state::State;
use crate::store::{Location, Store};
use anyhow::{Error, Result, anyhow};
use freshgate::Config;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use tokio::sync::{broadcast, watch};

const RETRY_EVERY: Duration = Duration::from_millis(200);
/// A lock whose holder has just been killed takes a moment to clear.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
/// Jobs that are waiting share one commit, up to this much work.
const LONGEST_ROUND: Duration = Duration::from_millis(50);
pub const STARTING: &str = "starting";
const STANDING_BY: &str =
    "another server holds this store; this one takes over when that one stops";

/// Given the state, or why there is none.
pub type Job = Box<dyn FnOnce(Result<&mut State>) -> Done + Send>;

/// A job that has run, and waits for its changes to be stored.
pub struct Done {
    pub failure: Option<Error>,
    /// To be called with whether they were.
    pub answer: Box<dyn FnOnce(Result<()>)>,
}

/// Nobody is left to send jobs.
struct Stopped;

pub struct Writer {
    pub config: Config,
    pub has_broker: bool,
    pub location: Location,
    pub jobs: Receiver<Job>,
    pub health: watch::Sender<Health>,
    pub frames: broadcast::Sender<Frame>,
    pub epoch: u64,
}

impl Writer {
    /// Returns once the store is open or found to be held. Any other failure at the start is final.
    pub fn start(mut self) -> Result<()> {
        let (started, outcome) = mpsc::channel();
        let mut run = move || match self.open(LOCK_PATIENCE) {
            Ok(state) => {
                let _ = started.send(Ok(()));
                let Stopped = self.run(state);
            }
            Err(cause) => {
                let _ = started.send(Err(cause));
            }
        };
        std::thread::spawn(move || {
            // A server with no writer would look alive and do nothing.
            if catch_unwind(AssertUnwindSafe(&mut run)).is_err() {
                std::process::exit(101);
            }
        });
        outcome.recv()?
    }

    /// `None` if another server holds the store.
    fn open(&mut self, patience: Duration) -> Result<Option<State>> {
        let mut store = Store::connect(&self.location)?;
        let began = Instant::now();
        while !store.try_lock()? {
            if began.elapsed() >= patience {
                self.report_trouble(STANDING_BY.into());
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let state = State::restore(
            self.config.clone(),
            self.has_broker,
            store,
            Relay::new(self.frames.clone()),
        )?;
        self.epoch += 1;
        let before = self.health.send_replace(Health::Serving {
            epoch: self.epoch,
            last_event: state.last_event(),
        });
        if before != Health::Unavailable(STARTING.into()) {
            eprintln!("freshgate: serving");
        }
        Ok(Some(state))
    }

    fn report_trouble(&self, cause: String) {
        let health = Health::Unavailable(cause.clone());
        let before = self.health.send_replace(health.clone());
        if before != health {
            eprintln!("freshgate: {cause}");
        }
    }

    /// After any failure the engine may be ahead of the store, so it is thrown away and read back.
    fn run(&mut self, mut state: Option<State>) -> Stopped {
        loop {
            if let Some(state) = state {
                match self.serve(state) {
                    Ok(stopped) => return stopped,
                    Err(cause) => {
                        self.report_trouble(format!("the store is unavailable: {cause:#}"))
                    }
                }
            }
            if let Some(stopped) = self.refuse_jobs() {
                return stopped;
            }
            state = self.open(Duration::ZERO).unwrap_or_else(|cause| {
                self.report_trouble(format!("the store is unavailable: {cause:#}"));
                None
            });
        }
    }

    /// Until it is time to try the store again.
    fn refuse_jobs(&self) -> Option<Stopped> {
        let until = Instant::now() + RETRY_EVERY;
        let Health::Unavailable(cause) = self.health.borrow().clone() else {
            return None;
        };
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            match self.jobs.recv_timeout(left) {
                Ok(job) => {
                    let done = job(Err(anyhow!("{cause}")));
                    (done.answer)(Ok(()));
                }
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return Some(Stopped),
            }
        }
        None
    }

    fn serve(&mut self, mut state: State) -> Result<Stopped> {
        loop {
            let first = match self.jobs.recv_timeout(state.idle_time().into()) {
                Err(RecvTimeoutError::Disconnected) => return Ok(Stopped),
                job => job.ok(),
            };
            let mut answers = vec![];
            let stored = self.run_round(&mut state, first, &mut answers);
            for answer in answers {
                answer(
                    stored
                        .as_ref()
                        .copied()
                        .map_err(|cause| anyhow!("not stored, send it again: {cause:#}")),
                );
            }
            stored?;
            state.tidy()?;
            if state.take_interruption() {
                self.epoch += 1;
            }
            let health = Health::Serving {
                epoch: self.epoch,
                last_event: state.last_event(),
            };
            if *self.health.borrow() != health {
                self.health.send_replace(health);
            }
        }
    }

    /// Runs the jobs that are waiting, and stores what they changed.
    fn run_round(
        &self,
        state: &mut State,
        first: Option<Job>,
        answers: &mut Vec<Box<dyn FnOnce(Result<()>)>>,
    ) -> Result<()> {
        let began = Instant::now();
        let mut next = first;
        state.read_clock()?;
        while let Some(job) = next {
            let done = job(Ok(state));
            answers.push(done.answer);
            if let Some(failure) = done.failure {
                return Err(failure);
            }
            next = if began.elapsed() < LONGEST_ROUND {
                self.jobs.try_recv().ok()
            } else {
                None
            };
            if next.is_some() {
                state.read_clock()?;
            }
        }
        state.commit()
    }
}
