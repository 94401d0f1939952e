//! Where a feed's messages come from.

use super::connection::Connection;
use freshgate::demo::Station;
use freshgate::engine::Interruption;
use freshgate::link::Clocks;
use freshgate::sync::SyncMessage;
use freshgate::{Duration, Feed, Timestamp};

const SIMULATOR_TICK: Duration = Duration::from_millis(100);
/// A socket's timer also lets the page notice that it has slept.
const LONGEST_SOCKET_WAIT: Duration = Duration::seconds(5);

pub enum Supply {
    /// The host pushes them, or has loaded a file.
    Host,
    Socket(Connection),
    Simulator(Station),
    /// The host has closed the feed.
    Closed,
}

impl Supply {
    /// Starts `feed` over on the simulated station.
    pub fn simulator(feed: &mut Feed, wall: Timestamp) -> freshgate::model::Result<Self> {
        feed.receive(
            wall,
            SyncMessage::Replay {
                config: Station::config().to_string(),
            },
        )?;
        Ok(Self::Simulator(Station::new(wall)))
    }

    pub fn connection(&self) -> Option<&Connection> {
        if let Self::Socket(connection) = self {
            Some(connection)
        } else {
            None
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Closed)
    }

    /// Passes an interruption on to `feed`, and starts listening afresh.
    pub fn follow(&mut self, feed: &mut Feed, now: Clocks, interruption: Interruption) {
        match self {
            // A recording that is all here does not go by this computer's time.
            Self::Host | Self::Closed if feed.clock().replay_speed().is_some() => {}
            Self::Host => {
                feed.follow(interruption);
                feed.link_restored(now.wall);
            }
            Self::Socket(connection) => {
                feed.follow(interruption);
                connection.abandon(now.steady, interruption.to_string());
            }
            Self::Simulator(_) => {
                feed.follow(interruption);
                *self = Self::simulator(feed, now.wall).unwrap_or(Self::Closed);
            }
            Self::Closed => feed.follow(interruption),
        }
    }

    /// Gives `feed` the next part of what the simulator has sent by now. Returns whether it did.
    pub fn play_simulator(&mut self, feed: &mut Feed, wall: Timestamp) -> bool {
        let Self::Simulator(station) = self else {
            return false;
        };
        let has_more = feed.replay(|intake| station.play(wall, intake));
        if feed.is_loading() && has_more == Some(false) {
            feed.finish_loading(wall);
        }
        true
    }

    /// How long until it needs the timer.
    pub fn poll_timeout(&self, feed: &Feed, now: Clocks) -> Option<Duration> {
        match self {
            Self::Host | Self::Closed => None,
            Self::Socket(connection) => {
                let wait = connection
                    .poll_timeout(feed)
                    .map_or(Duration::MAX, |due| due - now.steady);
                Some(wait.min(LONGEST_SOCKET_WAIT))
            }
            Self::Simulator(station) if station.is_behind(now.wall) => Some(Duration::ZERO),
            Self::Simulator(_) => Some(SIMULATOR_TICK),
        }
    }
}
