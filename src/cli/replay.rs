//! `demo` and `view`: feeds that tell each page the whole story from its start.

use crate::http::{self, Listening, Socket};
use crate::input::{Input, Loaded};
use crate::wall_clock;
use anyhow::Result;
use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::routing::get;
use freshgate::demo::Station;
use freshgate::formats::{Encoder, WithoutClocks};
use freshgate::model::Replay;
use freshgate::{Millis, Signal, Sink};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

const ROWS_PER_FRAME: usize = 2500;
const TICK: Duration = Duration::from_millis(50);
const CLOCK_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct View {
    #[command(flatten)]
    input: Input,
    /// Replay live, this many times faster than it happened
    #[arg(long, value_name = "N")]
    speed: Option<f64>,
    #[command(flatten)]
    listening: Listening,
}

/// One page's position in a story.
trait Player: Send + 'static {
    /// The story's time, and how fast it runs.
    fn clock(&self) -> (Millis, Option<f64>);
    /// Writes a frame's worth of what has arrived by `now`. Returns whether more has.
    fn play(&mut self, now: Millis, frame: &mut Encoder) -> bool;
}

impl Player for Station {
    fn clock(&self) -> (Millis, Option<f64>) {
        (wall_clock(), None)
    }

    fn play(&mut self, now: Millis, frame: &mut Encoder) -> bool {
        Station::play(self, now, frame)
    }
}

struct Playback {
    loaded: Arc<Loaded>,
    replay: Replay,
    /// Its speed, and when the first page opened it.
    pace: Option<(f64, Instant)>,
}

impl Player for Playback {
    fn clock(&self) -> (Millis, Option<f64>) {
        let arrivals = self.loaded.arrivals;
        let reached = self.pace.map(|(speed, start)| {
            (arrivals.from + (start.elapsed().as_secs_f64() * 1e3 * speed) as Millis, Some(speed))
        });
        reached.filter(|(time, _)| *time < arrivals.to).unwrap_or((arrivals.to, Some(0.0)))
    }

    fn play(&mut self, now: Millis, frame: &mut Encoder) -> bool {
        self.replay.play(&self.loaded.recording, now, ROWS_PER_FRAME, &mut WithoutClocks(frame))
    }
}

async fn tell(mut socket: Socket, config: serde_json::Value, mut player: impl Player) -> Option<()> {
    let mut frame = Encoder::default();
    frame.signal(Signal::Hello { durable: false, stored: None, first_arrival: None });
    frame.signal(Signal::Config { config });
    let (mut clock_sent, mut is_caught_up) = (None::<(Instant, Option<f64>)>, false);
    loop {
        let (time, rate) = player.clock();
        if clock_sent.is_none_or(|(at, old_rate)| at.elapsed() >= CLOCK_EVERY || old_rate != rate) {
            frame.signal(Signal::Clock { time, rate });
            clock_sent = Some((Instant::now(), rate));
        }
        let has_more = player.play(time, &mut frame);
        if !has_more && !std::mem::replace(&mut is_caught_up, true) {
            frame.signal(Signal::CaughtUp { last_event: None, rejected: None });
        }
        if !frame.is_empty() {
            socket.send(frame.take().into()).await?;
        }
        if !has_more && let Ok(None) = tokio::time::timeout(TICK, socket.receive()).await {
            return None;
        }
    }
}

fn serve<P: Player>(
    listening: &Listening,
    config: serde_json::Value,
    new_player: impl Fn() -> P + Clone + Send + Sync + 'static,
) -> Result<ExitCode> {
    let feed = move |upgrade: WebSocketUpgrade| async move {
        http::accept(upgrade, 1024, move |socket| tell(socket, config, new_player()))
    };
    listening.bind(false)?.serve(Router::new().route("/feed", get(feed)), async {})
}

pub fn demo(listening: &Listening) -> Result<ExitCode> {
    let started = wall_clock();
    serve(listening, Station::config(), move || Station::new(started))
}

impl View {
    pub fn run(&self) -> Result<ExitCode> {
        anyhow::ensure!(
            self.speed.is_none_or(|speed| speed > 0.0 && speed <= 1e6),
            "--speed must be above 0 and at most 1000000"
        );
        let (loaded, speed, started) = (Arc::new(self.input.load()?), self.speed, Arc::new(OnceLock::new()));
        serve(&self.listening, loaded.config.for_display(), move || Playback {
            replay: Replay::new(&loaded.recording),
            loaded: loaded.clone(),
            pace: speed.map(|speed| (speed, *started.get_or_init(Instant::now))),
        })
    }
}
