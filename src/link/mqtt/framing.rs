//! Cuts a broker's bytes into packets. A message of any size can be passed over, so that none can
//! block those behind it.

use crate::formats::{Age, LARGEST_MESSAGE, Publication};
use crate::model::{Error, Result};
use crate::refuse;

/// A topic with its length, and a packet id.
const LONGEST_HEADER: usize = 2 + 65_535 + 2;

pub struct Packet {
    pub kind: u8,
    flags: u8,
    /// Of a packet past the limit, only the start.
    pub body: Vec<u8>,
    length: usize,
}

#[derive(Default)]
pub struct Framer {
    /// A kind and a length, as far as they have come.
    header: Vec<u8>,
    /// With how many of its bytes are still to come.
    packet: Option<(Packet, usize)>,
}

impl Framer {
    /// Takes bytes from the front of `bytes` until a packet is whole.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<Packet>> {
        loop {
            let Some((packet, left)) = &mut self.packet else {
                let Some(byte) = bytes.split_off_first() else {
                    return Ok(None);
                };
                self.extend_header(*byte)?;
                continue;
            };
            let piece;
            (piece, *bytes) = bytes.split_at(bytes.len().min(*left));
            let is_too_large = packet.length > LARGEST_MESSAGE + LONGEST_HEADER;
            let room = if is_too_large {
                LONGEST_HEADER - packet.body.len()
            } else {
                *left
            };
            packet
                .body
                .extend_from_slice(&piece[..piece.len().min(room)]);
            *left -= piece.len();
            return Ok(self
                .packet
                .take_if(|(_, left)| *left == 0)
                .map(|(packet, _)| packet));
        }
    }

    /// The length has seven bits in each byte, lowest first. The high bit says that more follow.
    fn extend_header(&mut self, byte: u8) -> Result<()> {
        self.header.push(byte);
        match self.header[..] {
            [first, ref digits @ ..] if digits.last().is_some_and(|last| *last < 0x80) => {
                let length = digits
                    .iter()
                    .rfold(0, |length, digit| length << 7 | usize::from(digit & 0x7F));
                self.packet = Some((
                    Packet {
                        kind: first >> 4,
                        flags: first & 0xF,
                        body: vec![],
                        length,
                    },
                    length,
                ));
                self.header.clear();
            }
            [_, _, _, _, _] => refuse!("MQTT: a packet's length is malformed"),
            _ => {}
        }
        Ok(())
    }
}

impl Packet {
    /// Reads a PUBLISH packet.
    pub fn into_publication(mut self) -> Result<Publication> {
        let malformed = || Error::new("MQTT: a message's header is malformed");
        let (length, rest) = self.body.split_first_chunk().ok_or_else(malformed)?;
        let (topic, mut rest) = rest
            .split_at_checked(u16::from_be_bytes(*length).into())
            .ok_or_else(malformed)?;
        let mut packet_id = None;
        let (qos, is_retained) = (self.flags >> 1 & 3, self.flags & 1 == 1);
        if qos > 0 {
            let id;
            (id, rest) = rest.split_first_chunk().ok_or_else(malformed)?;
            packet_id = Some(u16::from_be_bytes(*id));
        }
        let topic = String::from_utf8_lossy(topic).into_owned();
        let header_length = self.body.len() - rest.len();
        self.body.drain(..header_length);
        Ok(Publication {
            topic,
            payload: self.body,
            age: if is_retained {
                Age::Retained
            } else {
                Age::Live
            },
            packet_id,
            is_too_large: self.length - header_length > LARGEST_MESSAGE,
        })
    }
}
