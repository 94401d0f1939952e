//! An MQTT 3.1.1 subscriber over any byte stream: a WebSocket in the page, TCP in the server.

use crate::model::config::MqttConfig;
use crate::model::{Delivery, Duration, Error, Instant, Result};
use crate::refuse;
use mqtt_protocol_core::mqtt::common::Cursor;
use mqtt_protocol_core::mqtt::connection::{PacketBuildResult, PacketBuilder, RawPacket};
use mqtt_protocol_core::mqtt::packet::v3_1_1::{
    Connack, Connect, Pingreq, Puback, Publish, Suback, Subscribe,
};
use mqtt_protocol_core::mqtt::packet::{Qos, SubEntry, SubOpts};
use mqtt_protocol_core::mqtt::result_code::{ConnectReturnCode, MqttError};

/// Long enough for a hidden tab, whose timers may run once a minute.
const KEEP_ALIVE_SECONDS: u16 = 180;
const PING_EVERY: Duration = Duration::seconds(4);
const ANSWER_WITHIN: Duration = Duration::seconds(10);
const LONGEST_BACKLOG: Duration = Duration::seconds(30);
const LARGEST_PACKET: u32 = 17 << 20;

pub struct Publication {
    packet: Publish,
    is_old: bool,
}

impl Publication {
    /// Whether it was retained, or queued while we were away.
    pub fn is_old(&self) -> bool {
        self.is_old
    }

    pub fn delivery(&self) -> Delivery {
        if self.packet.qos() == Qos::AtMostOnce {
            Delivery::Unconfirmed
        } else {
            Delivery::Queued
        }
    }

    pub fn topic(&self) -> &str {
        self.packet.topic_name()
    }

    pub fn payload(&self) -> &[u8] {
        self.packet.payload().as_slice()
    }
}

pub struct MqttSession {
    packets: PacketBuilder,
    outgoing: Vec<u8>,
    filters: Vec<String>,
    qos: Qos,
    is_subscribed: bool,
    pinged_at: Instant,
    is_answered: bool,
    was_kept: bool,
    backlog: Option<Backlog>,
}

/// The broker may be sending what it queued while we were away.
#[derive(Clone, Copy)]
struct Backlog {
    until: Instant,
    /// Some of it has come since the last ping.
    is_flowing: bool,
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
        Ok(Self {
            packets: PacketBuilder::with_maximum_packet_size(LARGEST_PACKET),
            outgoing: connect.build().map_err(broken)?.to_continuous_buffer(),
            filters: config
                .topics()
                .iter()
                .map(|topic| topic.replace("{source}", "+").replace("{channel}", "+"))
                .collect(),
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
        })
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
        bytes: &[u8],
        publications: &mut Vec<Publication>,
    ) -> Result<()> {
        self.is_answered = true;
        let mut cursor = Cursor::new(bytes);
        while (cursor.position() as usize) < bytes.len() {
            match self.packets.feed(&mut cursor) {
                PacketBuildResult::Complete(packet) => {
                    publications.extend(self.handle_packet(now, &packet)?)
                }
                PacketBuildResult::Incomplete => break,
                PacketBuildResult::Error(cause) => return Err(broken(cause)),
            }
        }
        self.handle_timeout(now)
    }

    fn handle_packet(&mut self, now: Instant, packet: &RawPacket) -> Result<Option<Publication>> {
        let body = packet.data_as_slice();
        match packet.packet_type() {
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
                self.backlog = self.was_kept.then_some(Backlog {
                    until: now + LONGEST_BACKLOG,
                    is_flowing: true,
                });
            }
            PUBLISH => {
                let packet = Publish::parse(packet.flags(), body.into())
                    .map_err(broken)?
                    .0;
                self.backlog = self.backlog.filter(|backlog| now < backlog.until);
                let mut is_old = packet.retain();
                if let Some(backlog) = self
                    .backlog
                    .as_mut()
                    .filter(|_| packet.qos() != Qos::AtMostOnce)
                {
                    backlog.is_flowing = true;
                    is_old = true;
                }
                return Ok(Some(Publication { packet, is_old }));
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
                self.probe_backlog(now)?;
            }
            PINGRESP => self.probe_backlog(now)?,
            _ => {}
        }
        Ok(None)
    }

    /// The backlog is over once a ping comes back with nothing queued before it.
    fn probe_backlog(&mut self, now: Instant) -> Result<()> {
        self.backlog = self
            .backlog
            .filter(|backlog| backlog.is_flowing && now < backlog.until);
        let Some(backlog) = &mut self.backlog else {
            return Ok(());
        };
        backlog.is_flowing = false;
        self.ping(now)
    }

    fn ping(&mut self, now: Instant) -> Result<()> {
        self.pinged_at = now;
        self.is_answered = false;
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
            true => self.ping(now),
            false => refuse!("the broker stopped answering"),
        }
    }

    /// Tells the broker that it need not keep a message any longer.
    pub fn acknowledge(&mut self, publication: &Publication) -> Result<()> {
        if let Some(id) = publication.packet.packet_id() {
            self.outgoing.extend(
                Puback::builder()
                    .packet_id(id)
                    .build()
                    .map_err(broken)?
                    .to_continuous_buffer(),
            );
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
