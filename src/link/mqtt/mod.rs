//! An MQTT 3.1.1 subscriber over any byte stream: a WebSocket in the page, TCP in the server.

mod backlog;
mod framing;

use crate::formats::{Age, Publication};
use crate::model::config::MqttConfig;
use crate::model::{Delivery, Duration, Error, Instant, Result};
use crate::refuse;
use backlog::{Backlog, Ping};
use framing::{Framer, Packet};
use mqtt_protocol_core::mqtt::packet::v3_1_1::{
    Connack, Connect, Pingreq, Puback, Publish, Suback, Subscribe, Unsubscribe,
};
use mqtt_protocol_core::mqtt::packet::{Qos, SubEntry, SubOpts};
use mqtt_protocol_core::mqtt::result_code::{ConnectReturnCode, MqttError};

/// Long enough for a hidden tab, whose timers may run once a minute.
const KEEP_ALIVE_SECONDS: u16 = 180;
const PING_EVERY: Duration = Duration::seconds(4);
const ANSWER_WITHIN: Duration = Duration::seconds(10);

pub struct MqttSession {
    framer: Framer,
    outgoing: Vec<u8>,
    filters: Vec<String>,
    qos: Qos,
    is_subscribed: bool,
    pinged_at: Instant,
    is_answered: bool,
    was_kept: bool,
    /// For as long as the broker may be sending what it queued while we were away.
    backlog: Option<Backlog>,
}

/// The kinds of packet that a subscriber acts on.
const CONNACK: u8 = 2;
const PUBLISH: u8 = 3;
const SUBACK: u8 = 9;
const PINGRESP: u8 = 13;

fn broken(cause: MqttError) -> Error {
    Error::new(format!("MQTT: {cause:?}"))
}

impl MqttSession {
    /// An `is_durable` session asks the broker to keep messages until each is acknowledged.
    pub fn new(
        config: &MqttConfig,
        client_id: &str,
        is_durable: bool,
        now: Instant,
    ) -> Result<Self> {
        let mut connect = Connect::builder()
            .client_id(client_id)
            .map_err(broken)?
            .clean_session(!is_durable)
            .keep_alive(KEEP_ALIVE_SECONDS);
        if let Some(username) = &config.username {
            connect = connect.user_name(username).map_err(broken)?;
        }
        if let Some(password) = &config.password {
            connect = connect
                .password(password.as_bytes().to_vec())
                .map_err(broken)?;
        }
        let mut session = Self {
            framer: Framer::default(),
            outgoing: connect.build().map_err(broken)?.to_continuous_buffer(),
            filters: config.filters(),
            qos: if is_durable {
                Qos::AtLeastOnce
            } else {
                Qos::AtMostOnce
            },
            is_subscribed: false,
            pinged_at: now,
            is_answered: true,
            was_kept: false,
            backlog: None,
        };
        if is_durable {
            session.backlog = Some(Backlog::new());
            session.ping(Ping::Closes(1))?;
        }
        Ok(session)
    }

    /// Ends subscriptions that an earlier connection made in a durable session.
    pub fn unsubscribe(&mut self, filters: &[String]) -> Result<()> {
        let packet = Unsubscribe::builder()
            .packet_id(2)
            .entries(filters)
            .map_err(broken)?;
        self.outgoing
            .extend(packet.build().map_err(broken)?.to_continuous_buffer());
        Ok(())
    }

    pub fn is_subscribed(&self) -> bool {
        self.is_subscribed
    }

    /// The most reliable kind of delivery whose messages were lost before this session began.
    pub fn has_lost(&self) -> Delivery {
        if self.was_kept {
            Delivery::Unconfirmed
        } else {
            Delivery::Queued
        }
    }

    /// Bytes to send to the broker.
    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.outgoing)).filter(|bytes| !bytes.is_empty())
    }

    /// Takes bytes that may hold several packets or part of one. An error ends the session.
    pub fn handle_bytes(
        &mut self,
        now: Instant,
        mut bytes: &[u8],
        publications: &mut Vec<Publication>,
    ) -> Result<()> {
        self.is_answered = true;
        while let Some(packet) = self.framer.next(&mut bytes)? {
            publications.extend(self.handle_packet(packet)?);
        }
        self.handle_timeout(now)
    }

    fn handle_packet(&mut self, packet: Packet) -> Result<Option<Publication>> {
        let body = &packet.body[..];
        match packet.kind {
            CONNACK => {
                let answer = Connack::parse(body).map_err(broken)?.0;
                match answer.return_code() {
                    ConnectReturnCode::Accepted => {}
                    ConnectReturnCode::BadUserNameOrPassword | ConnectReturnCode::NotAuthorized => {
                        refuse!(
                            "the broker refused the credentials; check `mqtt.username` and `mqtt.password`"
                        )
                    }
                    other => refuse!("the broker refused the connection: {other:?}"),
                }
                let entries = self
                    .filters
                    .iter()
                    .map(|filter| SubEntry::new(filter, SubOpts::new().set_qos(self.qos)));
                let entries = entries
                    .collect::<std::result::Result<Vec<_>, _>>()
                    .map_err(broken)?;
                self.outgoing.extend(
                    Subscribe::builder()
                        .packet_id(1)
                        .entries(entries)
                        .build()
                        .map_err(broken)?
                        .to_continuous_buffer(),
                );
                self.was_kept = answer.session_present();
                if !self.was_kept {
                    self.backlog = None;
                }
            }
            PUBLISH => {
                let mut publication = packet.into_publication()?;
                let takes_acknowledgement = publication.packet_id.is_some();
                let has_waited = self
                    .backlog
                    .as_mut()
                    .is_some_and(|backlog| backlog.note_message(takes_acknowledgement));
                if has_waited && publication.age == Age::Live {
                    publication.age = Age::Queued;
                }
                return Ok(Some(publication));
            }
            SUBACK => {
                let codes = Suback::parse(body).map_err(broken)?.0.return_codes();
                if let Some((filter, _)) = self
                    .filters
                    .iter()
                    .zip(codes)
                    .find(|(_, code)| code.is_failure())
                {
                    refuse!(
                        "the broker refused the subscription to {filter:?}; check `mqtt.topics`"
                    );
                }
                self.is_subscribed = true;
            }
            PINGRESP => {
                let is_over = self.backlog.as_mut().is_some_and(Backlog::note_answer);
                if is_over {
                    self.backlog = None;
                }
            }
            _ => {}
        }
        Ok(None)
    }

    fn ping(&mut self, meaning: Ping) -> Result<()> {
        if let Some(backlog) = &mut self.backlog {
            backlog.note_ping(meaning);
        }
        self.outgoing.extend(
            Pingreq::builder()
                .build()
                .map_err(broken)?
                .to_continuous_buffer(),
        );
        Ok(())
    }

    pub fn poll_timeout(&self) -> Instant {
        self.pinged_at
            + if self.is_answered {
                PING_EVERY
            } else {
                ANSWER_WITHIN
            }
    }

    pub fn handle_timeout(&mut self, now: Instant) -> Result<()> {
        match self.is_answered {
            _ if now < self.poll_timeout() => Ok(()),
            true => {
                self.pinged_at = now;
                self.is_answered = false;
                self.ping(Ping::KeepAlive)
            }
            false => refuse!("the broker stopped answering"),
        }
    }

    /// Tells the broker that it need not keep these messages any longer.
    pub fn acknowledge(&mut self, publications: &[Publication]) -> Result<()> {
        let ids: Vec<_> = publications
            .iter()
            .filter_map(|publication| publication.packet_id)
            .collect();
        let is_probing = self.backlog.is_some() && !ids.is_empty();
        if is_probing {
            self.ping(Ping::Opens)?;
        }
        for id in &ids {
            let packet = Puback::builder().packet_id(*id).build().map_err(broken)?;
            self.outgoing.extend(packet.to_continuous_buffer());
        }
        if is_probing {
            self.ping(Ping::Closes(ids.len()))?;
        }
        Ok(())
    }

    pub fn publish(&mut self, topic: &str, payload: Vec<u8>) -> Result<()> {
        let packet = Publish::builder()
            .topic_name(topic)
            .map_err(broken)?
            .qos(Qos::AtMostOnce)
            .payload(payload);
        self.outgoing
            .extend(packet.build().map_err(broken)?.to_continuous_buffer());
        Ok(())
    }
}
