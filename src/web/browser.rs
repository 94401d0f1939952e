//! Small bridges to JavaScript.

use freshgate::model::Instant;
use freshgate::{Duration, Timestamp};
use js_sys::{JsString, Uint8Array};
use serde::Serialize;
use std::cell::Cell;
use wasm_bindgen::prelude::*;

/// A larger buffer is freed after use.
const LARGEST_KEPT_BUFFER: usize = 4 << 20;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn performance_now() -> f64;

    type TextEncoder;
    #[wasm_bindgen(constructor)]
    fn new() -> TextEncoder;
    #[wasm_bindgen(method, js_name = encodeInto)]
    fn encode_into(this: &TextEncoder, text: &JsValue, bytes: &mut [u8]) -> Encoded;

    type Encoded;
    #[wasm_bindgen(method, getter)]
    fn written(this: &Encoded) -> usize;
}

thread_local! {
    static ENCODER: TextEncoder = TextEncoder::new();
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(vec![]) };
}

pub fn monotonic() -> Instant {
    Instant::after(Duration::from_millis(performance_now() as i64))
}

/// Lends a string as UTF-8, or a buffer as it is. More than `most` bytes are not copied in full.
pub fn with_bytes<T>(data: &JsValue, most: usize, read: impl FnOnce(&[u8]) -> T) -> T {
    let mut buffer = BUFFER.take();
    let mut room = |length: usize| {
        if buffer.len() < length {
            buffer = vec![0; length.next_multiple_of(1 << 16)];
        }
    };
    let length = if data.is_string() {
        let room_needed = (data.unchecked_ref::<JsString>().length() as usize)
            .saturating_mul(3)
            .min(most + 4);
        room(room_needed);
        ENCODER.with(|encoder| {
            encoder
                .encode_into(data, &mut buffer[..room_needed])
                .written()
        })
    } else {
        let bytes = data
            .dyn_ref::<Uint8Array>()
            .cloned()
            .unwrap_or_else(|| Uint8Array::new(data));
        let length = (bytes.length() as usize).min(most + 1);
        room(length);
        bytes
            .subarray(0, length as u32)
            .copy_to(&mut buffer[..length]);
        length
    };
    let result = read(&buffer[..length]);
    if buffer.len() <= LARGEST_KEPT_BUFFER {
        BUFFER.set(buffer);
    }
    result
}

/// Plain objects, exactly as `JSON.parse` would give them.
pub fn to_js(value: &impl Serialize) -> Result<JsValue, JsError> {
    value
        .serialize(&serde_wasm_bindgen::Serializer::json_compatible())
        .map_err(|cause| JsError::new(&cause.to_string()))
}

/// A time from JavaScript, within the years that can be shown.
pub fn timestamp(time: f64, name: &str) -> Result<Timestamp, JsError> {
    let checked = Timestamp::checked(time as i64)
        .ok()
        .filter(|_| time.is_finite());
    checked.ok_or_else(|| JsError::new(&format!("{name} must be a time in epoch milliseconds")))
}

/// By the browser's own tables, which spares the bundle Rust's.
pub fn lower_case(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        JsString::from(text).to_lower_case().into()
    }
}
