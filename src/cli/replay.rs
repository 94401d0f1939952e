//! `demo` and `view`: feeds that tell each page the whole story from its start.

use crate::clock;
use crate::http::{self, Listening, Socket};
use crate::input::{Files, Loaded};
use anyhow::Result;
use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::routing::get;
use freshgate::demo::Station;
use freshgate::model::{Batch, Instant, Replay};
use freshgate::sync::{self, SyncMessage};
use freshgate::{Duration, Timestamp};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

const ROWS_PER_FRAME: usize = 2500;
const TICK: Duration = Duration::from_millis(50);
const CLOCK_EVERY: Duration = Duration::SECOND;

#[derive(clap::Args)]
pub struct View {
    #[command(flatten)]
    files: Files,
    /// Replay live, this many times faster than it happened
    #[arg(long, value_name = "N")]
    speed: Option<f64>,
    #[command(flatten)]
    listening: Listening,
}

/// One page's position in a story.
trait Player: Send + 'static {
    /// The zone that its times were put in, if they name none.
    fn written_zone(&self) -> Option<String> {
        None
    }

    /// The story's time, and its speed unless it is the present.
    fn clock(&self) -> (Timestamp, Option<f64>);
    /// Gives a frame's worth of what has arrived by `now`. Returns whether more has.
    fn play(&mut self, now: Timestamp, batch: &mut Batch) -> bool;
}

impl Player for Station {
    fn clock(&self) -> (Timestamp, Option<f64>) {
        (clock::wall(), None)
    }

    fn play(&mut self, now: Timestamp, batch: &mut Batch) -> bool {
        Station::play(self, now, batch)
    }
}

struct Playback {
    loaded: Arc<Loaded>,
    replay: Replay,
    /// Its speed, and when the first page opened it.
    pace: Option<(f64, Instant)>,
}

impl Player for Playback {
    fn written_zone(&self) -> Option<String> {
        self.loaded.recording.assumed_zone.clone()
    }

    fn clock(&self) -> (Timestamp, Option<f64>) {
        let arrivals = self.loaded.arrivals;
        let reached = self.pace.map(|(speed, start)| {
            (
                arrivals.from + (clock::steady() - start).scaled(speed),
                Some(speed),
            )
        });
        reached
            .filter(|(time, _)| *time < arrivals.to)
            .unwrap_or((arrivals.to, Some(0.0)))
    }

    fn play(&mut self, now: Timestamp, batch: &mut Batch) -> bool {
        self.replay
            .play(&self.loaded.recording, now, ROWS_PER_FRAME, batch)
    }
}

async fn replay_into(mut socket: Socket, config: String, mut player: impl Player) -> Option<()> {
    let (time, speed) = player.clock();
    let mut messages = vec![SyncMessage::Replay { config }];
    messages.extend(player.written_zone().map(SyncMessage::WrittenIn));
    messages.push(SyncMessage::Clock { time, speed });
    let mut last_clock = (clock::steady(), speed);
    let mut is_caught_up = false;
    loop {
        let (time, speed) = player.clock();
        let mut batch = Batch::default();
        let has_more = player.play(time, &mut batch);
        if !batch.is_empty() {
            messages.push(SyncMessage::Arrivals(batch));
        }
        // A recording's time moves only when it is told, and must not pass what is yet to be sent.
        let is_moving = speed.is_some_and(|speed| speed > 0.0) || speed != last_clock.1;
        if !has_more
            && (is_moving || !is_caught_up || clock::steady() - last_clock.0 >= CLOCK_EVERY)
        {
            messages.push(SyncMessage::Clock { time, speed });
            last_clock = (clock::steady(), speed);
        }
        if !has_more && !is_caught_up {
            messages.push(SyncMessage::CaughtUp { last_event: None });
            is_caught_up = true;
        }
        if !messages.is_empty() {
            socket.send_binary(sync::encode(&messages).into()).await?;
            messages.clear();
        }
        if !has_more && let Ok(None) = tokio::time::timeout(TICK.into(), socket.receive()).await {
            return None;
        }
    }
}

fn serve<P: Player>(
    listening: &Listening,
    config: &serde_json::Value,
    new_player: impl Fn() -> P + Clone + Send + Sync + 'static,
) -> Result<ExitCode> {
    let config = config.to_string();
    let feed = move |upgrade: WebSocketUpgrade| async move {
        http::accept_page(upgrade, move |socket| {
            replay_into(socket, config, new_player())
        })
    };
    listening
        .bind(false)?
        .serve(Router::new().route("/feed", get(feed)), async {})
}

pub fn demo(listening: &Listening) -> Result<ExitCode> {
    let started = clock::wall();
    serve(listening, &Station::config(), move || Station::new(started))
}

impl View {
    pub fn run(&self) -> Result<ExitCode> {
        let speed = self.speed;
        anyhow::ensure!(
            speed.is_none_or(|speed| speed > 0.0 && speed <= 1e6),
            "--speed must be above 0 and at most 1000000"
        );
        let loaded = Arc::new(self.files.load()?);
        let started = Arc::new(OnceLock::new());
        serve(
            &self.listening,
            &loaded.config.for_display().to_json(),
            move || Playback {
                replay: Replay::new(&loaded.recording),
                loaded: loaded.clone(),
                pace: speed.map(|speed| (speed, *started.get_or_init(clock::steady))),
            },
        )
    }
}
