//! The page's WebSocket, plain or carrying MQTT. It reconnects by itself.

use crate::browser::with_bytes;
use crate::hub::Hub;
use freshgate::formats::LARGEST_MESSAGE;
use freshgate::link::{Action, Link, LinkState, MqttSession};
use freshgate::model::time::DUSK;
use freshgate::{Feed, Millis};
use gloo_events::EventListener;
use js_sys::Function;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::{BinaryType, CloseEvent, Event, MessageEvent, WebSocket};

const TOO_BIG_FOR_MQTT: usize = 2 * LARGEST_MESSAGE;

struct Socket {
    socket: WebSocket,
    mqtt: Option<MqttSession>,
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
    attempt: u32,
    /// The wall clock at the last frame.
    heard_at: Option<Millis>,
    pub trouble: Option<String>,
}

impl Connection {
    pub fn new(resolve: Function, steady: Millis) -> Self {
        let link = Link::new(steady, js_sys::Math::random().to_bits());
        Self { link, socket: None, resolve, attempt: 0, heard_at: None, trouble: None }
    }

    pub fn state(&self) -> LinkState {
        self.link.state()
    }

    pub fn has_ever_heard(&self) -> bool {
        self.heard_at.is_some()
    }

    pub fn poll_timeout(&self, feed: &Feed) -> Millis {
        let mqtt = self.socket.as_ref().and_then(|socket| socket.mqtt.as_ref()).map(MqttSession::poll_timeout);
        self.link.poll_timeout(feed.clock().is_from_feed()).into_iter().chain(mqtt).min().unwrap_or(DUSK)
    }

    /// Runs `change` with the feed, the wall clock and the monotonic clock. An error ends the connection.
    fn with(hub: &Rc<Hub>, change: impl FnOnce(&mut Self, &mut Feed, Millis, Millis) -> Result<(), String>) {
        hub.deliver(|feed, wall| {
            let (mut connection, steady) = (hub.connection.borrow_mut(), hub.clocks().1);
            let Some(connection) = connection.as_mut() else { return };
            match change(connection, feed, wall, steady) {
                Ok(()) => connection.transmit(feed),
                Err(cause) => connection.abandon(feed, wall, steady, &cause),
            }
        });
    }

    pub fn handle_timeout(hub: &Rc<Hub>) {
        let is_due = |connection: &Self| connection.poll_timeout(&hub.feed.borrow()) <= hub.clocks().1;
        if !hub.connection.borrow().as_ref().is_some_and(is_due) {
            return;
        }
        let mut request = None;
        Self::with(hub, |connection, feed, wall, steady| {
            let mqtt = connection.socket.as_mut().and_then(|socket| socket.mqtt.as_mut());
            let silence = mqtt.and_then(|mqtt| mqtt.handle_timeout(steady).err()).map(|cause| sentence(&cause));
            match (connection.link.handle_timeout(steady, feed.clock().is_from_feed()), silence) {
                (Some(Action::Connect), _) => request = Some((connection.resolve.clone(), connection.attempt)),
                (None, None) => {}
                // A silent link was lost when it was last heard, not when we gave up on it.
                (_, cause) => connection.abandon(
                    feed,
                    connection.heard_at.unwrap_or(wall),
                    steady,
                    &cause.unwrap_or("The feed does not answer.".into()),
                ),
            }
            Ok(())
        });
        request.map(|(resolve, attempt)| resolve.call1(&JsValue::NULL, &attempt.into()));
    }

    /// Connects to `address`, or takes the host's reason for having none.
    pub fn open(hub: &Rc<Hub>, attempt: u32, address: Result<String, String>) {
        Self::with(hub, |connection, feed, _, _| {
            if attempt != connection.attempt {
                return Ok(());
            }
            let socket = match feed.engine().config().mqtt {
                Some(_) => WebSocket::new_with_str(&address?, "mqtt"),
                None => WebSocket::new(&address?),
            };
            // The browser's own message quotes the address, which may hold a token.
            let socket =
                socket.map_err(|_| "The browser will not open this address. An https page needs a wss:// feed.")?;
            socket.set_binary_type(BinaryType::Arraybuffer);
            let listen = |name, handle: fn(&Rc<Hub>, &Event)| {
                let handle = hub.callback(move |hub, event: Event| handle(hub, &event));
                EventListener::new(&socket, name, move |event| handle(event.clone()))
            };
            let _listeners =
                [listen("open", Self::opened), listen("message", Self::received), listen("close", Self::closed)];
            connection.socket = Some(Socket { socket, mqtt: None, _listeners });
            Ok(())
        });
    }

    fn opened(hub: &Rc<Hub>, _: &Event) {
        Self::with(hub, |connection, feed, wall, steady| {
            match (&feed.engine().config().mqtt, &mut connection.socket) {
                (Some(config), Some(socket)) => {
                    // A second client with the same id would evict the first.
                    let id = format!("freshgate{:012x}", (js_sys::Math::random() * 2e14) as u64);
                    socket.mqtt = Some(MqttSession::new(config, &id, false, steady).map_err(|cause| sentence(&cause))?);
                }
                _ => connection.listening(feed, wall, steady),
            }
            Ok(())
        });
    }

    fn listening(&mut self, feed: &mut Feed, wall: Millis, steady: Millis) {
        self.link.opened(steady);
        (self.heard_at, self.trouble) = (Some(wall), None);
        feed.link_restored(wall);
    }

    fn received(hub: &Rc<Hub>, event: &Event) {
        let data = event.unchecked_ref::<MessageEvent>().data();
        Self::with(hub, |connection, feed, wall, steady| {
            // Reading the clocks may just have found that the page slept, which makes this frame an old one.
            let Some(socket) = &mut connection.socket else { return Ok(()) };
            connection.link.heard(steady);
            connection.heard_at = Some(wall);
            let Some(mqtt) = &mut socket.mqtt else {
                with_bytes(&data, LARGEST_MESSAGE, |frame| feed.push(wall, frame));
                return Ok(());
            };
            let mut publications = vec![];
            let outcome =
                with_bytes(&data, TOO_BIG_FOR_MQTT, |bytes| mqtt.handle_bytes(steady, bytes, &mut publications));
            if mqtt.is_subscribed() && matches!(connection.link.state(), LinkState::Connecting { .. }) {
                connection.listening(feed, wall, steady);
            }
            publications.iter().for_each(|publication| feed.push_publication(wall, publication));
            outcome.map_err(|cause| sentence(&cause))
        });
    }

    fn closed(hub: &Rc<Hub>, event: &Event) {
        let reason = event.unchecked_ref::<CloseEvent>().reason();
        Self::with(hub, |connection, _, _, _| match (connection.link.state(), reason.is_empty()) {
            _ if connection.socket.is_none() => Ok(()),
            (_, false) => Err(format!("The feed closed the connection: {reason}.")),
            (LinkState::Up { .. }, _) => Err("The connection was closed.".into()),
            _ => Err("The feed cannot be reached.".into()),
        });
    }

    /// Sends only what the configuration or a Freshgate server has asked for.
    pub fn transmit(&mut self, feed: &mut Feed) {
        let Some(Socket { socket, mqtt, .. }) = &mut self.socket else { return };
        let Some(mqtt) = mqtt else {
            return feed.take_requests().iter().for_each(|request| drop(socket.send_with_str(request)));
        };
        feed.take_rebirth_requests().into_iter().for_each(|(topic, payload)| drop(mqtt.publish(&topic, payload)));
        mqtt.poll_transmit().map(|bytes| socket.send_with_u8_array(&bytes));
    }

    /// Drops the socket at once, as a dead one can take a minute to close. Nothing was heard after `lost_at`.
    pub fn abandon(&mut self, feed: &mut Feed, lost_at: Millis, steady: Millis, cause: &str) {
        (self.socket, self.attempt, self.trouble) = (None, self.attempt + 1, Some(cause.into()));
        self.link.lost(steady);
        feed.link_lost(lost_at);
    }
}

fn sentence(cause: &freshgate::Error) -> String {
    let mut text = format!("{cause}.");
    text.get_mut(..1).map(str::make_ascii_uppercase);
    text
}
