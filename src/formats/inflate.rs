//! Unpacks a compressed message, within the limit that holds for any other.

use super::LARGEST_MESSAGE;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use std::io::Read;

pub enum InflateError {
    TooLarge,
    Damaged,
}

/// Takes gzip or deflate with a zlib header, which their first bytes tell apart.
pub fn inflate(packed: &[u8]) -> Result<Vec<u8>, InflateError> {
    let stream: &mut dyn Read = match packed {
        [0x1F, 0x8B, ..] => &mut MultiGzDecoder::new(packed),
        _ => &mut ZlibDecoder::new(packed),
    };
    let mut bytes = vec![];
    match stream
        .take(LARGEST_MESSAGE as u64 + 1)
        .read_to_end(&mut bytes)
    {
        Ok(..=LARGEST_MESSAGE) => Ok(bytes),
        Ok(_) => Err(InflateError::TooLarge),
        Err(_) => Err(InflateError::Damaged),
    }
}
