//! Time zones from `Intl`, so that the bundle carries no database of them.

use freshgate::model::calendar::{WallTime, Zone, utc_only};
use freshgate::{Duration, Timestamp};
use js_sys::Array;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const MOST_CACHED: usize = 4000;
/// `Intl` is asked only about years that it writes with four digits.
const EARLIEST: Timestamp = Timestamp::from_millis(Duration::days(-20_000).millis());
const LATEST_ASKED: Timestamp = Timestamp::from_millis(Duration::days(2_000_000).millis());

#[wasm_bindgen]
extern "C" {
    type DateTimeFormat;
    #[wasm_bindgen(constructor, js_namespace = Intl, catch)]
    fn new(locale: &str, options: &JsValue) -> Result<DateTimeFormat, JsValue>;
    #[wasm_bindgen(method)]
    fn format(this: &DateTimeFormat, time: f64) -> String;

    #[wasm_bindgen(js_namespace = Intl, js_name = supportedValuesOf)]
    fn supported_values_of(key: &str) -> Array;
}

struct IntlZone {
    format: DateTimeFormat,
    offsets: RefCell<BTreeMap<Timestamp, Duration>>,
}

thread_local! {
    /// Making a formatter takes milliseconds, and most pages use one zone.
    static LATEST: RefCell<Option<(String, Rc<dyn Zone>)>> = const { RefCell::new(None) };
}

impl IntlZone {
    fn cached(&self, time: Timestamp) -> Duration {
        let mut offsets = self.offsets.borrow_mut();
        if offsets.len() > MOST_CACHED {
            offsets.clear();
        }
        *offsets.entry(time).or_insert_with(|| {
            self.ask(time.clamp(EARLIEST, LATEST_ASKED))
                .unwrap_or_default()
        })
    }

    fn ask(&self, time: Timestamp) -> Option<Duration> {
        let text = self.format.format(time.millis() as f64);
        let parts: Vec<i64> = text
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|part| part.parse().ok())
            .collect();
        let [month, day, year, hour, minute, second] = parts[..] else {
            return None;
        };
        let time_of_day =
            Duration::hours(hour) + Duration::minutes(minute) + Duration::seconds(second);
        let local = WallTime::new(year as i32, month as u8, day as u8, time_of_day)?;
        Some(local.at_offset(Duration::ZERO) - time)
    }
}

impl Zone for IntlZone {
    /// Only a day on which the offset changes is looked into.
    fn offset_at(&self, time: Timestamp) -> Duration {
        let day = time.floor(Duration::DAY);
        let offset = self.cached(day);
        if offset == self.cached(day + Duration::DAY) {
            offset
        } else {
            self.cached(time.floor(Duration::MINUTE))
        }
    }
}

/// The browser's own zone, which a `Date` knows without the cost of a formatter.
struct OwnZone(js_sys::Date);

impl Zone for OwnZone {
    fn offset_at(&self, time: Timestamp) -> Duration {
        self.0.set_time(time.millis() as f64);
        Duration::MINUTE.scaled(-self.0.get_timezone_offset())
    }
}

/// The empty name is the browser's own zone.
pub fn lookup(name: &str) -> freshgate::model::Result<Rc<dyn Zone>> {
    if let Some(zone) = utc_only(name).ok().or_else(|| {
        LATEST.with_borrow(|latest| {
            latest
                .clone()
                .filter(|latest| latest.0 == name)
                .map(|latest| latest.1)
        })
    }) {
        return Ok(zone);
    }
    if name.is_empty() {
        return Ok(Rc::new(OwnZone(js_sys::Date::new_0())));
    }
    let mut options = serde_json::json!({ "hourCycle": "h23" });
    ["year", "month", "day", "hour", "minute", "second"]
        .iter()
        .for_each(|part| options[part] = "numeric".into());
    options["timeZone"] = name.into();
    let Ok(Ok(format)) = js_sys::JSON::parse(&options.to_string())
        .map(|options| DateTimeFormat::new("en-US", &options))
    else {
        freshgate::refuse!("timezone: {name:?} is not an IANA zone, such as \"Europe/Berlin\"");
    };
    let zone: Rc<dyn Zone> = Rc::new(IntlZone {
        format,
        offsets: RefCell::default(),
    });
    LATEST.set(Some((name.into(), zone.clone())));
    Ok(zone)
}

pub fn names() -> Vec<String> {
    ["UTC".into()]
        .into_iter()
        .chain(
            supported_values_of("timeZone")
                .iter()
                .filter_map(|name| name.as_string()),
        )
        .collect()
}
