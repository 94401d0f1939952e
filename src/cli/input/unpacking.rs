//! How much a compressed file may unpack to, and the reader that holds gzip to it.

use flate2::read::MultiGzDecoder;
use std::io::{self, Read};

pub const LARGEST_UNPACKED: u64 = 2 << 30;
const ALWAYS_ALLOWED: u64 = 64 << 20;
/// Readings seldom pack to under a fiftieth, while a file made to exhaust memory packs to a thousandth.
const HIGHEST_RATIO: u64 = 200;

pub fn allowance(packed: u64) -> u64 {
    packed
        .saturating_mul(HIGHEST_RATIO)
        .clamp(ALWAYS_ALLOWED, LARGEST_UNPACKED)
}

pub fn too_large(cure: &str) -> io::Error {
    io::Error::other(format!(
        "a compressed file may unpack to {} GiB, and past {} MiB to {HIGHEST_RATIO} times its size; {cure}",
        LARGEST_UNPACKED >> 30,
        ALWAYS_ALLOWED >> 20
    ))
}

pub const GZIP_CURE: &str = "unpack it first, or pipe it through gunzip";

/// Counts what is read through it.
pub struct Counted<R> {
    inner: R,
    pub count: u64,
}

impl<R> Counted<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, count: 0 }
    }
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.count += length as u64;
        Ok(length)
    }
}

pub struct Gunzip<R>(Counted<MultiGzDecoder<Counted<R>>>);

impl<R: Read> Gunzip<R> {
    pub fn new(packed: R) -> Self {
        Self(Counted::new(MultiGzDecoder::new(Counted::new(packed))))
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain =
            |cause| io::Error::other(format!("the gzip file is damaged or cut short: {cause}"));
        let length = self.0.read(buffer).map_err(explain)?;
        if self.0.count > allowance(self.0.inner.get_ref().count) {
            return Err(too_large(GZIP_CURE));
        }
        Ok(length)
    }
}
