//! The page's WebSocket: plain, carrying MQTT, or speaking to a Freshgate server. It reconnects by
//! itself, and passes what it hears to a feed.

use crate::browser::with_bytes;
use freshgate::formats::LARGEST_MESSAGE;
use freshgate::link::{Action, Clocks, Link, LinkState, MqttSession};
use freshgate::model::Instant;
use freshgate::{Feed, Timestamp, sync};
use gloo_events::EventListener;
use js_sys::{Function, Uint8Array};
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::{BinaryType, CloseEvent, Event, MessageEvent, WebSocket};

/// A broker may send a message of any size as one frame, which is copied this much at a time.
const MQTT_PIECE: u32 = 1 << 20;

pub enum SocketEvent {
    Opened,
    Frame(JsValue),
    Closed { code: u16, reason: String },
}

/// Why a connection must end, as a whole sentence.
type Trouble = String;

/// What an open socket carries.
enum Protocol {
    Plain,
    Mqtt(Box<MqttSession>),
    Sync,
}

struct Socket {
    socket: WebSocket,
    protocol: Protocol,
    _listeners: [EventListener; 3],
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.socket.close();
    }
}

pub struct Connection {
    link: Link,
    socket: Option<Socket>,
    /// Asks the host for an address. It answers through [`Connection::open`], with the attempt's number.
    resolve: Function,
    /// Must bring each event back to [`Connection::handle`].
    on_event: Rc<dyn Fn(SocketEvent)>,
    attempt: u32,
    /// The other end has asked for [`sync::PROTOCOL`].
    offers_sync: bool,
    /// The wall clock at the last frame.
    heard_at: Option<Timestamp>,
    trouble: Option<Trouble>,
}

/// A call to the host, to be made once nothing is borrowed.
pub struct AddressRequest(Function, u32);

impl AddressRequest {
    pub fn send(self) {
        let _ = self.0.call1(&JsValue::NULL, &self.1.into());
    }
}

impl Connection {
    pub fn new(resolve: Function, on_event: Rc<dyn Fn(SocketEvent)>, now: Instant) -> Self {
        let link = Link::new(now, js_sys::Math::random().to_bits());
        Self {
            link,
            socket: None,
            resolve,
            on_event,
            attempt: 0,
            offers_sync: false,
            heard_at: None,
            trouble: None,
        }
    }

    pub fn state(&self) -> LinkState {
        self.link.state()
    }

    pub fn trouble(&self) -> Option<&str> {
        self.trouble.as_deref()
    }

    pub fn has_ever_heard(&self) -> bool {
        self.heard_at.is_some()
    }

    pub fn poll_timeout(&self, feed: &Feed) -> Option<Instant> {
        let mqtt = match &self.socket {
            Some(Socket {
                protocol: Protocol::Mqtt(session),
                ..
            }) => Some(session.poll_timeout()),
            _ => None,
        };
        self.link
            .poll_timeout(feed.clock().is_from_feed())
            .into_iter()
            .chain(mqtt)
            .min()
    }

    pub fn handle_timeout(&mut self, feed: &mut Feed, now: Clocks) -> Option<AddressRequest> {
        let mqtt_failure = match &mut self.socket {
            Some(Socket {
                protocol: Protocol::Mqtt(session),
                ..
            }) => session.handle_timeout(now.steady).err(),
            _ => None,
        };
        match (
            self.link
                .handle_timeout(now.steady, feed.clock().is_from_feed()),
            mqtt_failure,
        ) {
            (Some(Action::Connect), _) => {
                return Some(AddressRequest(self.resolve.clone(), self.attempt));
            }
            (None, None) => self.transmit(feed),
            (_, failure) => {
                // A silent link was lost when it was last heard, not when we gave up on it.
                feed.link_lost(self.heard_at.unwrap_or(now.wall));
                self.abandon(
                    now.steady,
                    failure.map_or("The feed does not answer.".into(), |cause| sentence(&cause)),
                );
            }
        }
        None
    }

    /// Connects to `address`, or takes the host's reason for having none.
    pub fn open(
        &mut self,
        feed: &mut Feed,
        now: Clocks,
        attempt: u32,
        address: Result<String, Trouble>,
    ) {
        if attempt == self.attempt {
            let outcome = address.and_then(|address| self.open_socket(feed, &address));
            self.conclude(feed, now, outcome);
        }
    }

    fn open_socket(&mut self, feed: &Feed, address: &str) -> Result<(), Trouble> {
        let socket = match feed.config().mqtt {
            Some(_) => WebSocket::new_with_str(address, "mqtt"),
            None if self.offers_sync => WebSocket::new_with_str(address, sync::PROTOCOL),
            None => WebSocket::new(address),
        };
        // The browser's own message quotes the address, which may hold a token.
        let socket = socket.map_err(
            |_| "The browser will not open this address. An https page needs a wss:// feed.",
        )?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        let listen = |name, read: fn(&Event) -> SocketEvent| {
            let on_event = self.on_event.clone();
            EventListener::new(&socket, name, move |event| on_event(read(event)))
        };
        let _listeners = [
            listen("open", |_| SocketEvent::Opened),
            listen("message", |event| {
                SocketEvent::Frame(event.unchecked_ref::<MessageEvent>().data())
            }),
            listen("close", |event| {
                let event = event.unchecked_ref::<CloseEvent>();
                SocketEvent::Closed {
                    code: event.code(),
                    reason: event.reason(),
                }
            }),
        ];
        self.socket = Some(Socket {
            socket,
            protocol: Protocol::Plain,
            _listeners,
        });
        Ok(())
    }

    pub fn handle(&mut self, feed: &mut Feed, now: Clocks, event: SocketEvent) {
        let outcome = match event {
            // Reading the clocks may just have found that the page slept, which makes this an old event.
            _ if self.socket.is_none() => Ok(()),
            SocketEvent::Opened => self.opened(feed, now),
            SocketEvent::Frame(data) => self.received(feed, now, &data),
            SocketEvent::Closed { code, reason } => self.closed(now.steady, code, &reason),
        };
        self.conclude(feed, now, outcome);
    }

    fn conclude(&mut self, feed: &mut Feed, now: Clocks, outcome: Result<(), Trouble>) {
        match outcome {
            Ok(()) => self.transmit(feed),
            Err(trouble) => {
                feed.link_lost(now.wall);
                self.abandon(now.steady, trouble);
            }
        }
    }

    fn opened(&mut self, feed: &mut Feed, now: Clocks) -> Result<(), Trouble> {
        let Some(socket) = &mut self.socket else {
            return Ok(());
        };
        if let Some(config) = &feed.config().mqtt {
            // A second client with the same id would evict the first.
            let id = format!("freshgate{:012x}", (js_sys::Math::random() * 2e14) as u64);
            let session = MqttSession::new(config, &id, false, now.steady)
                .map_err(|cause| sentence(&cause))?;
            socket.protocol = Protocol::Mqtt(Box::new(session));
            return Ok(());
        }
        if socket.socket.protocol() == sync::PROTOCOL {
            socket.protocol = Protocol::Sync;
            feed.greet_server();
        } else if feed.has_met_server() {
            // It is about to ask for its protocol again. If it is another, its first frame will tell.
            return Ok(());
        } else {
            feed.link_restored(now.wall);
        }
        self.note_listening(now);
        Ok(())
    }

    fn note_listening(&mut self, now: Clocks) {
        self.link.opened(now.steady);
        self.heard_at = Some(now.wall);
        self.trouble = None;
    }

    fn received(&mut self, feed: &mut Feed, now: Clocks, data: &JsValue) -> Result<(), Trouble> {
        self.link.heard(now.steady);
        self.heard_at = Some(now.wall);
        let is_connecting = matches!(self.link.state(), LinkState::Connecting { .. });
        let outcome = match self.socket.as_mut().map(|socket| &mut socket.protocol) {
            Some(Protocol::Sync) => with_bytes(data, sync::LARGEST_FRAME, |frame| {
                feed.receive_frame(now.wall, frame)
            }),
            Some(Protocol::Mqtt(session)) => {
                let mut publications = vec![];
                let frame = Uint8Array::new(data);
                let outcome = (0..frame.length())
                    .step_by(MQTT_PIECE as usize)
                    .try_for_each(|start| {
                        let piece = frame.subarray(start, start.saturating_add(MQTT_PIECE));
                        with_bytes(&piece, MQTT_PIECE as usize, |bytes| {
                            session.handle_bytes(now.steady, bytes, &mut publications)
                        })
                    });
                if is_connecting && session.is_subscribed() {
                    self.note_listening(now);
                    feed.link_restored(now.wall);
                }
                for publication in &publications {
                    feed.push_publication(now.wall, publication);
                }
                outcome
            }
            Some(Protocol::Plain) | None => {
                if is_connecting {
                    self.note_listening(now);
                    feed.leave_server().map_err(|cause| sentence(&cause))?;
                }
                with_bytes(data, LARGEST_MESSAGE, |frame| feed.push(now.wall, frame));
                Ok(())
            }
        };
        outcome.map_err(|cause| sentence(&cause))
    }

    fn closed(&mut self, now: Instant, code: u16, reason: &str) -> Result<(), Trouble> {
        if code == sync::ASK_FOR_PROTOCOL && !self.offers_sync {
            self.offers_sync = true;
            self.drop_socket();
            self.link.reconnect(now);
            return Ok(());
        }
        let was_up = matches!(self.link.state(), LinkState::Up { .. });
        // The address may now lead to a feed that knows no subprotocol, and so refuses any.
        self.offers_sync &= was_up;
        Err(match (reason, was_up) {
            ("", true) => "The connection was closed.".into(),
            ("", false) => "The feed cannot be reached.".into(),
            _ => format!("The feed closed the connection: {reason}."),
        })
    }

    /// Sends only what the configuration or a Freshgate server has asked for.
    pub fn transmit(&mut self, feed: &mut Feed) {
        let Some(Socket {
            socket, protocol, ..
        }) = &mut self.socket
        else {
            return;
        };
        let frames = match protocol {
            Protocol::Plain => return,
            Protocol::Sync => feed.take_requests(),
            Protocol::Mqtt(session) => {
                for (topic, payload) in feed.take_rebirth_requests() {
                    // A node whose name makes no topic cannot be asked.
                    let _ = session.publish(&topic, payload);
                }
                session.poll_transmit().into_iter().collect()
            }
        };
        for frame in frames {
            // A socket that cannot send is about to close, which is reported then.
            let _ = socket.send_with_u8_array(&frame);
        }
    }

    /// Drops the socket at once, as a dead one can take a minute to close. The feed must be told too.
    pub fn abandon(&mut self, now: Instant, trouble: Trouble) {
        self.drop_socket();
        self.trouble = Some(trouble);
        self.link.lost(now);
    }

    fn drop_socket(&mut self) {
        self.socket = None;
        self.attempt += 1;
    }
}

fn sentence(cause: &freshgate::Error) -> String {
    let mut text = format!("{cause}.");
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}
