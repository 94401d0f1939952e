//! `freshgate serve`. One thread, the writer, owns the engine and writes the store; everything else asks it or reads the store.

mod broker;
mod events;
mod influx;
mod ingest;
mod intake;
mod metrics;
mod queries;
mod relay;
mod retention;
mod state;
mod viewer;
mod writer;

use crate::http::Listening;
use crate::settings::Settings;
use crate::store::{Location, Store};
use anyhow::{Result, anyhow};
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use freshgate::Config;
use state::State;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use tokio::sync::{broadcast, oneshot, watch};
use writer::{Done, Job, Writer};

const SLOWEST_ANSWER: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    settings: Settings,
    /// An SQLite file, or postgres://user@host/database
    #[arg(long, value_name = "PATH|URL", default_value = "freshgate.db")]
    store: String,
    /// Also take in from this broker: mqtt://host:1883 or mqtts://host:8883
    #[arg(long, value_name = "URL")]
    mqtt: Option<String>,
    #[command(flatten)]
    listening: Listening,
}

/// What the writer last said of itself.
#[derive(Clone, PartialEq)]
enum Health {
    /// It is the gate. `epoch` changes whenever it has been interrupted, or has had to start again
    /// from the store.
    Serving {
        epoch: u64,
        last_event: u64,
    },
    Unavailable(String),
}

/// The handlers' way to the writer and the store.
struct Shared {
    config: Config,
    location: Location,
    jobs: mpsc::Sender<Job>,
    health: watch::Receiver<Health>,
    frames: broadcast::Sender<relay::Frame>,
    /// One connection serves all readers in turn, so that they cannot crowd out intake.
    reader: Mutex<Option<Store>>,
}

type Refusal = (StatusCode, String);

fn unavailable(cause: impl std::fmt::Display) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{cause:#}\n"))
}

impl Shared {
    fn epoch(&self) -> Result<u64, Refusal> {
        match &*self.health.borrow() {
            Health::Serving { epoch, .. } => Ok(*epoch),
            Health::Unavailable(cause) => Err(unavailable(cause)),
        }
    }

    /// Resolves once the writer has left `epoch`.
    async fn epoch_ended(&self, epoch: u64) {
        let _ = self
            .health
            .clone()
            .wait_for(|health| !matches!(health, Health::Serving { epoch: current, .. } if *current == epoch))
            .await;
    }

    /// Queues `work` for the writer at once. Its result comes only after all that it changed is durably stored.
    fn ask<T: Send + 'static, W>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, W>
    where
        W: FnOnce(&mut State) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let _ = self.jobs.send(Box::new(move |state| {
            let result = state.and_then(work);
            let failure = result.as_ref().err().map(|cause| anyhow!("{cause:#}"));
            let answer = Box::new(move |stored: Result<()>| {
                // Whoever asked may have given up.
                let _ = reply.send(stored.and(result));
            });
            Done { failure, answer }
        }));
        async move {
            let answer = tokio::time::timeout(SLOWEST_ANSWER, answer)
                .await
                .map_err(|_| unavailable("the store does not answer"))?;
            answer
                .map_err(|_| unavailable("the server is stopping"))?
                .map_err(unavailable)
        }
    }

    async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut reader = shared
                .reader
                .lock()
                .map_err(|_| anyhow!("the reader failed"))?;
            let alive = reader
                .take()
                .and_then(|mut store| store.is_reachable().then_some(store));
            let mut store = alive.map_or_else(|| Store::connect(&shared.location), Ok)?;
            let result = store.at_one_moment(read)?;
            *reader = Some(store);
            Ok(result)
        })
        .await?
    }
}

impl Serve {
    pub fn run(&self) -> Result<ExitCode> {
        let (mut written, _) = self.settings.load()?;
        let broker = self
            .mqtt
            .as_deref()
            .map(broker::Address::parse)
            .transpose()?;
        if broker.is_some() && written.get("mqtt").is_none() {
            written["mqtt"] = serde_json::json!({});
        }
        let (config, location) = (Config::from_json(&written)?, Location::new(&self.store)?);
        let server = self.listening.bind(true)?;
        let (jobs, queue) = mpsc::channel();
        let frames = broadcast::Sender::new(relay::FRAMES_KEPT);
        let (health_sender, health) = watch::channel(Health::Unavailable(writer::STARTING.into()));
        let writer = Writer {
            config: config.clone(),
            has_broker: broker.is_some(),
            location: location.clone(),
            jobs: queue,
            health: health_sender,
            frames: frames.clone(),
            epoch: 0,
        };
        writer.start()?;
        let shared = Arc::new(Shared {
            config,
            location,
            jobs,
            health,
            frames,
            reader: Mutex::default(),
        });
        let routes = Router::new()
            .route("/ingest", get(ingest::socket).post(ingest::post))
            .route("/feed", get(viewer::feed))
            .route("/report", get(queries::report))
            .route("/window", get(queries::window))
            .route("/events", get(events::events))
            .route("/metrics", get(metrics::metrics))
            .merge(influx::routes())
            .with_state(shared.clone());
        // A PostgreSQL client must not be dropped on the runtime's threads.
        let _kept = shared.clone();
        server.serve(routes, broker::listen(shared, broker))
    }
}
