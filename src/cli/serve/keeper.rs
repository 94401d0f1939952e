//! The thread that is the gate: runs jobs and timers, commits, and only then answers and announces.

use super::Health;
use super::relay::{Frame, Relay};
use super::state::State;
use crate::store::{Location, Store};
use anyhow::{Error, Result, anyhow};
use freshgate::Config;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use tokio::sync::{broadcast, watch};

const RETRY_EVERY: Duration = Duration::from_millis(200);
/// A lock whose holder has just been killed takes a moment to clear.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
/// Jobs that are waiting share one commit, up to this much work.
const LONGEST_ROUND: Duration = Duration::from_millis(50);
const STANDING_BY: &str = "another server holds this store; this one takes over when that one stops";

/// Called with whether the job's changes were stored.
pub type Answer = Box<dyn FnOnce(Result<()>)>;
/// Given the state, or why there is none. Returns its failure, if any, and how to answer.
pub type Job = Box<dyn FnOnce(Result<&mut State>) -> (Option<Error>, Answer) + Send>;

pub struct Keeper {
    config: Config,
    location: Location,
    jobs: Receiver<Job>,
    health: watch::Sender<Health>,
    frames: broadcast::Sender<Frame>,
    epoch: u64,
}

impl Keeper {
    /// Returns once the store is open or found to be held. Any other failure at the start is final.
    pub fn start(
        config: Config,
        location: Location,
        jobs: Receiver<Job>,
        frames: broadcast::Sender<Frame>,
    ) -> Result<watch::Receiver<Health>> {
        let (health, receiver) = watch::channel(Health::Unavailable("starting".into()));
        let (started, outcome) = std::sync::mpsc::channel();
        let mut keeper = Self { config, location, jobs, health, frames, epoch: 0 };
        std::thread::spawn(move || {
            let run = std::panic::AssertUnwindSafe(|| match keeper.open(LOCK_PATIENCE) {
                Ok(state) => drop((started.send(Ok(())), keeper.run(state))),
                Err(cause) => drop(started.send(Err(cause))),
            });
            // A server with no keeper would look alive and do nothing.
            if std::panic::catch_unwind(run).is_err() {
                std::process::exit(101);
            }
        });
        outcome.recv()?.map(|()| receiver)
    }

    fn open(&mut self, patience: Duration) -> Result<Option<State>> {
        let (mut store, began) = (Store::connect(&self.location)?, Instant::now());
        while !store.try_lock()? {
            if began.elapsed() >= patience {
                self.report_trouble(STANDING_BY.into());
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let state = State::restore(self.config.clone(), store, Relay::new(self.frames.clone()))?;
        self.epoch += 1;
        if self.health.send_replace(Health::Serving { epoch: self.epoch, last_event: state.last_event() })
            != Health::Unavailable("starting".into())
        {
            eprintln!("freshgate: serving");
        }
        Ok(Some(state))
    }

    fn report_trouble(&self, cause: String) {
        if self.health.send_replace(Health::Unavailable(cause.clone())) != Health::Unavailable(cause.clone()) {
            eprintln!("freshgate: {cause}");
        }
    }

    /// After any failure the engine may be ahead of the store, so it is thrown away and read back.
    fn run(&mut self, mut state: Option<State>) -> Option<()> {
        loop {
            let outcome = match state.take() {
                Some(state) => Err(self.serve(state)?),
                None => self.open(Duration::ZERO).map(|opened| state = opened),
            };
            if let Err(cause) = outcome {
                self.report_trouble(format!("the store is unavailable: {cause:#}"));
            }
            if state.is_none() {
                self.refuse_jobs()?;
            }
        }
    }

    fn refuse_jobs(&self) -> Option<()> {
        let until = Instant::now() + RETRY_EVERY;
        let Health::Unavailable(cause) = self.health.borrow().clone() else { return Some(()) };
        while Instant::now() < until {
            match self.jobs.recv_timeout(until - Instant::now().min(until)) {
                Ok(job) => job(Err(anyhow!("{cause}"))).1(Ok(())),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
        Some(())
    }

    /// Returns the failure that ended it, or `None` when the server stops.
    fn serve(&self, mut state: State) -> Option<Error> {
        loop {
            let first = match self.jobs.recv_timeout(state.idle_time()) {
                Err(RecvTimeoutError::Disconnected) => return None,
                job => job.ok(),
            };
            let (began, mut answers, mut failure) = (Instant::now(), vec![], None);
            let waiting =
                std::iter::from_fn(|| (began.elapsed() < LONGEST_ROUND).then(|| self.jobs.try_recv().ok()).flatten());
            for job in first.into_iter().chain(waiting) {
                let answer;
                (failure, answer) = job(Ok(&mut state));
                answers.push(answer);
                if failure.is_some() {
                    break;
                }
            }
            let failure = failure.or_else(|| state.commit().err());
            for answer in answers {
                answer(failure.as_ref().map_or(Ok(()), |cause| Err(anyhow!("not stored, send it again: {cause:#}"))));
            }
            if let Some(failure) = failure.or_else(|| state.tidy().err()) {
                return Some(failure);
            }
            let health = Health::Serving { epoch: self.epoch, last_event: state.last_event() };
            self.health.send_if_modified(|old| std::mem::replace(old, health) != *old);
        }
    }
}
