//! Takes in from an MQTT broker. A message is acknowledged only once it is stored.

use super::{Health, Shared};
use crate::clock;
use crate::store::Store;
use anyhow::{Context, Result, anyhow, bail, ensure};
use freshgate::Timestamp;
use freshgate::formats::Publication;
use freshgate::link::{Link, MqttSession};
use freshgate::model::Instant;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

const SLOWEST_CONNECT: Duration = Duration::from_secs(10);
/// The filters that the broker may still hold for our session.
const FILTERS_KEY: &str = "mqtt-filters";

pub struct Address {
    host: String,
    port: u16,
    is_secure: bool,
    credentials: Option<(String, Option<String>)>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let url = url::Url::parse(text).ok().filter(|url| {
            matches!(url.scheme(), "mqtt" | "tcp" | "mqtts" | "ssl") && url.has_host()
        });
        let url = url.context("--mqtt: expected mqtt://host:1883 or mqtts://host:8883")?;
        let is_secure = matches!(url.scheme(), "mqtts" | "ssl");
        let decode = |text: &str| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        Ok(Self {
            host: url
                .host_str()
                .unwrap_or_default()
                .trim_matches(['[', ']'])
                .into(),
            port: url.port().unwrap_or(if is_secure { 8883 } else { 1883 }),
            is_secure,
            credentials: (!url.username().is_empty())
                .then(|| (decode(url.username()), url.password().map(decode))),
        })
    }
}

struct Subscriber {
    shared: Arc<Shared>,
    address: Address,
    link: Link,
    /// When the broker was last heard, on a connection that the gate has been told of.
    heard_at: Option<Timestamp>,
    last_trouble: String,
}

pub async fn listen(shared: Arc<Shared>, address: Option<Address>) {
    let Some(address) = address else { return };
    let mut health = shared.health.clone();
    let link = Link::new(clock::steady(), clock::wall().millis() as u64);
    let mut subscriber = Subscriber {
        shared,
        address,
        link,
        heard_at: None,
        last_trouble: String::new(),
    };
    // A standby must not take the session from the server that is the gate.
    while health
        .wait_for(|health| matches!(health, Health::Serving { .. }))
        .await
        .is_ok()
    {
        let Err(cause) = subscriber.connect().await;
        subscriber.recover_from(cause).await;
    }
}

fn refused((_, cause): super::Refusal) -> anyhow::Error {
    anyhow!("{}", cause.trim())
}

/// Notes the filters in force, and returns all others that the store's session has ever had. Ending
/// one of those again does no harm, and covers a crash before the broker had heard.
fn outdated_filters(store: &mut Store, filters: Vec<String>) -> Result<Vec<String>> {
    let mut earlier: Vec<String> = store.state(FILTERS_KEY)?.unwrap_or_default();
    earlier.retain(|filter| !filters.contains(filter));
    store.set_state(FILTERS_KEY, &[&earlier[..], &filters].concat())?;
    Ok(earlier)
}

impl Subscriber {
    /// Returns when it is time to connect again.
    async fn recover_from(&mut self, cause: anyhow::Error) {
        let Address { host, port, .. } = &self.address;
        let trouble = format!("the broker at {host}:{port} is out of reach: {cause:#}");
        if trouble != self.last_trouble {
            eprintln!("freshgate: {trouble}");
            self.last_trouble = trouble;
        }
        if let Some(heard_at) = self.heard_at.take() {
            // A writer that has to start again starts with no broker anyway.
            let _ = self
                .shared
                .ask(move |state| {
                    state.lose_broker(heard_at);
                    Ok(())
                })
                .await;
        }
        let now = clock::steady();
        self.link.lost(now);
        tokio::time::sleep((self.link.poll_timeout(false).unwrap_or(now) - now).into()).await;
    }

    async fn connect(&mut self) -> Result<Infallible> {
        let stream = tokio::time::timeout(
            SLOWEST_CONNECT,
            TcpStream::connect((&self.address.host[..], self.address.port)),
        )
        .await??;
        stream.set_nodelay(true)?;
        if !self.address.is_secure {
            return self.subscribe(stream).await;
        }
        let handshake = tokio_rustls::TlsConnector::from(Arc::new(crate::tls::client()?))
            .connect(self.address.host.clone().try_into()?, stream);
        self.subscribe(tokio::time::timeout(SLOWEST_CONNECT, handshake).await??)
            .await
    }

    async fn subscribe(
        &mut self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
    ) -> Result<Infallible> {
        let shared = self.shared.clone();
        let epoch = shared.epoch().map_err(refused)?;
        let mut session = self.new_session().await?;
        let connected_at = clock::steady();
        let mut buffer = vec![0; 1 << 18];
        loop {
            if let Some(bytes) = session.poll_transmit() {
                stream.write_all(&bytes).await?;
            }
            let mut publications = vec![];
            let patience = session.poll_timeout() - clock::steady();
            tokio::select! {
                biased;
                () = shared.epoch_ended(epoch) => bail!("the server was interrupted"),
                length = stream.read(&mut buffer) => {
                    let length = length?;
                    ensure!(length > 0, "it closed the connection");
                    session.handle_bytes(clock::steady(), &buffer[..length], &mut publications)?;
                    self.note_heard(&session, !publications.is_empty()).await?;
                }
                () = tokio::time::sleep(patience.into()) => session.handle_timeout(clock::steady())?,
            }
            if !publications.is_empty() {
                self.store(publications, connected_at, &mut session).await?;
            }
        }
    }

    async fn new_session(&self) -> Result<MqttSession> {
        let mut config = self.shared.config.mqtt.clone().unwrap_or_default();
        if let Some((username, password)) = self.address.credentials.clone() {
            config.username = Some(username);
            config.password = password.or(config.password);
        }
        let filters = config.filters();
        let recalled = self.shared.ask(move |state| {
            Ok((
                state.store.identity()?,
                outdated_filters(&mut state.store, filters)?,
            ))
        });
        let (identity, outdated) = recalled.await.map_err(refused)?;
        let mut session = MqttSession::new(
            &config,
            &format!("freshgate{identity:x}"),
            true,
            clock::steady(),
        )?;
        if !outdated.is_empty() {
            session.unsubscribe(&outdated)?;
        }
        Ok(session)
    }

    /// A kept session may deliver before its subscription is confirmed.
    async fn note_heard(&mut self, session: &MqttSession, has_delivered: bool) -> Result<()> {
        let was_listening = self.heard_at.is_some();
        if !was_listening && !session.is_subscribed() && !has_delivered {
            return Ok(());
        }
        self.heard_at = Some(clock::wall());
        if !was_listening {
            self.link.opened(clock::steady());
            self.last_trouble.clear();
            let has_lost = session.has_lost();
            let told = self.shared.ask(move |state| {
                state.regain_broker(has_lost);
                Ok(())
            });
            told.await.map_err(refused)?;
        }
        Ok(())
    }

    async fn store(
        &self,
        publications: Vec<Publication>,
        connected_at: Instant,
        session: &mut MqttSession,
    ) -> Result<()> {
        let stored = self.shared.ask(move |state| {
            // These waited in the socket for who knows how long. Unacknowledged, they come again as queued.
            if state.was_interrupted_since(connected_at) {
                return Ok(None);
            }
            state.ingest_publications(&publications)?;
            Ok(Some((publications, state.decoder.take_rebirth_requests())))
        });
        let (publications, requests) = stored
            .await
            .map_err(refused)?
            .context("the server was interrupted")?;
        session.acknowledge(&publications)?;
        for (topic, payload) in requests {
            session.publish(&topic, payload)?;
        }
        Ok(())
    }
}
