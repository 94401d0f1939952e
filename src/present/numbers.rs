//! Numbers, shares and values as a person reads them.

use crate::model::{Duration, Value};
use crate::query::ChannelInfo;

/// Stands where there is no figure.
pub const DASH: &str = "–";

/// About five significant digits, but never fewer than the whole part has.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size != 0.0 && !(1e-4..1e12).contains(&size) {
        return format!("{value:.3e}");
    }
    let decimals = [1e4, 1e3, 1e2, 10.0, 1.0, 0.1, 0.01]
        .iter()
        .filter(|step| size < **step)
        .count();
    let text = format!("{value:.decimals$}");
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

/// Never rounds up to 100% or down to 0%.
pub fn percent(share: f64) -> String {
    match share {
        ..=0.0 | 1.0.. => format!("{:.0}%", 100.0 * share),
        ..0.01 => "under 1%".into(),
        0.99.. => format!("{:.1}%", (1000.0 * share).floor() / 10.0),
        _ => format!("{:.0}%", 100.0 * share),
    }
}

pub fn duration_or_dash(duration: Option<Duration>) -> String {
    duration.map_or(DASH.into(), Duration::in_words)
}

pub fn with_unit(value: Option<Value>, info: &ChannelInfo) -> String {
    match (value, info.unit.as_deref()) {
        (None, _) => "event".into(),
        (Some(Value::Boolean(on)), _) => if on { "on" } else { "off" }.into(),
        (Some(Value::Number(value)), None | Some("")) => number(value),
        (Some(Value::Number(value)), Some(unit)) => format!("{} {unit}", number(value)),
    }
}
