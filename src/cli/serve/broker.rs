//! Takes in from an MQTT broker. A message is acknowledged only once it is stored.

use super::{Health, Shared};
use crate::wall_clock;
use anyhow::{Context, Result, anyhow, bail};
use freshgate::Millis;
use freshgate::link::{Link, MqttSession};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

const SLOWEST_CONNECT: Duration = Duration::from_secs(10);

pub struct Address {
    host: String,
    port: u16,
    is_secure: bool,
    credentials: Option<(String, Option<String>)>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let url = url::Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "mqtt" | "tcp" | "mqtts" | "ssl") && url.has_host());
        let url = url.context("--mqtt: expected mqtt://host:1883 or mqtts://host:8883")?;
        let is_secure = matches!(url.scheme(), "mqtts" | "ssl");
        let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(Self {
            host: url.host_str().unwrap_or_default().trim_matches(['[', ']']).into(),
            port: url.port().unwrap_or(if is_secure { 8883 } else { 1883 }),
            is_secure,
            credentials: (!url.username().is_empty()).then(|| (decode(url.username()), url.password().map(decode))),
        })
    }
}

struct Subscriber {
    shared: Arc<Shared>,
    address: Address,
    link: Link,
    started: Instant,
    heard_at: Millis,
    last_trouble: String,
}

pub async fn listen(shared: Arc<Shared>, address: Option<Address>) {
    let Some(address) = address else { return };
    let link = Link::new(0, wall_clock() as u64);
    let mut subscriber = Subscriber {
        shared,
        address,
        link,
        started: Instant::now(),
        heard_at: wall_clock(),
        last_trouble: String::new(),
    };
    // A standby must not take the session from the server that is the gate.
    while subscriber.shared.health.clone().wait_for(|health| matches!(health, Health::Serving { .. })).await.is_ok() {
        let Err(cause) = subscriber.connect().await;
        let cause =
            format!("the broker at {}:{} is out of reach: {cause:#}", subscriber.address.host, subscriber.address.port);
        if std::mem::replace(&mut subscriber.last_trouble, cause) != subscriber.last_trouble {
            eprintln!("freshgate: {}", subscriber.last_trouble);
        }
        subscriber.tell_keeper(false).await;
        let now = subscriber.now();
        subscriber.link.lost(now);
        tokio::time::sleep(Duration::from_millis((subscriber.link.poll_timeout(false).unwrap_or(now) - now) as u64))
            .await;
    }
}

impl Subscriber {
    fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    async fn tell_keeper(&self, is_reachable: bool) {
        let since = self.heard_at;
        let _ = self
            .shared
            .ask(move |state| anyhow::Ok(()).inspect(|()| state.set_broker_reachable(is_reachable, since)))
            .await;
    }

    async fn connect(&mut self) -> Result<Infallible> {
        let stream =
            tokio::time::timeout(SLOWEST_CONNECT, TcpStream::connect((&self.address.host[..], self.address.port)))
                .await??;
        stream.set_nodelay(true)?;
        if !self.address.is_secure {
            return self.subscribe(stream).await;
        }
        let handshake = tokio_rustls::TlsConnector::from(Arc::new(crate::tls::client()?))
            .connect(self.address.host.clone().try_into()?, stream);
        self.subscribe(tokio::time::timeout(SLOWEST_CONNECT, handshake).await??).await
    }

    async fn subscribe(&mut self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<Infallible> {
        let refused = |(_, cause): super::Refusal| anyhow!("{}", cause.trim());
        let (shared, epoch) = (self.shared.clone(), self.shared.epoch().map_err(refused)?);
        let mut config = shared.config.mqtt.clone().unwrap_or_default();
        if let Some((username, password)) = self.address.credentials.clone() {
            (config.username, config.password) = (Some(username), password.or(config.password));
        }
        let identity = shared.ask(|state| state.identity()).await.map_err(refused)?;
        let mut session = MqttSession::new(&config, &format!("freshgate{identity:x}"), true, self.now())?;
        let (mut buffer, mut is_announced) = (vec![0; 1 << 18], false);
        loop {
            if let Some(bytes) = session.poll_transmit() {
                stream.write_all(&bytes).await?;
            }
            let mut publications = vec![];
            tokio::select! {
                biased;
                () = shared.epoch_ended(epoch) => bail!("the store was lost"),
                length = stream.read(&mut buffer) => match length? {
                    0 => bail!("it closed the connection"),
                    length => {
                        session.handle_bytes(self.now(), &buffer[..length], &mut publications)?;
                        self.heard_at = wall_clock();
                    }
                },
                () = tokio::time::sleep(Duration::from_millis((session.poll_timeout() - self.now()).max(0) as u64)) => session.handle_timeout(self.now())?,
            }
            if session.is_subscribed() && !std::mem::replace(&mut is_announced, true) {
                self.link.opened(self.now());
                self.last_trouble.clear();
                self.tell_keeper(true).await;
            }
            if !publications.is_empty() {
                let stored = shared.ask(move |state| {
                    state.ingest_publications(&publications)?;
                    Ok((publications, state.decoder.as_mut().map(|decoder| decoder.take_rebirth_requests())))
                });
                let (publications, requests) = stored.await.map_err(refused)?;
                publications.iter().try_for_each(|publication| session.acknowledge(publication))?;
                requests.into_iter().flatten().try_for_each(|(topic, payload)| session.publish(&topic, payload))?;
            }
        }
    }
}
