//! The engine behind a feed, in whichever role the feed has given it.

use crate::engine::{Intake, Judge, Replica};
use crate::model::{Delivery, Event, Timestamp};
use crate::query::Query;

pub enum Role {
    /// With a plain socket, a broker, a file or a host that pushes.
    Judge(Judge),
    /// Beside a durable server.
    Replica(Replica),
}

/// Does the same with either engine.
macro_rules! either {
    ($role:expr, $engine:ident => $action:expr) => {
        match $role {
            Role::Judge($engine) => $action,
            Role::Replica($engine) => $action,
        }
    };
}

impl Role {
    #[inline]
    pub fn query(&self) -> Query<'_> {
        either!(self, engine => engine.query())
    }

    pub fn known_at(&self, time: Timestamp) -> Replica {
        either!(self, engine => engine.known_at(time))
    }

    #[inline]
    pub fn now(&self) -> Timestamp {
        either!(self, engine => engine.now())
    }

    #[inline]
    pub fn intake(&mut self, now: Timestamp) -> Intake<'_> {
        either!(self, engine => engine.intake(now))
    }

    pub fn handle_timeout(&mut self, now: Timestamp) {
        either!(self, engine => engine.handle_timeout(now));
    }

    pub fn poll_timeout(&self) -> Option<Timestamp> {
        either!(self, engine => engine.poll_timeout())
    }

    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        either!(self, engine => engine.poll_event())
    }

    #[inline]
    pub fn keep_within_budget(&mut self) {
        either!(self, engine => engine.keep_within_budget());
    }

    pub fn bytes(&self) -> usize {
        either!(self, engine => engine.bytes())
    }

    pub fn stop_listening(&mut self, from: Timestamp) {
        match self {
            Self::Judge(judge) => judge.stop_listening(from, Delivery::Unconfirmed),
            Self::Replica(replica) => replica.stop_listening(from),
        }
    }
}
