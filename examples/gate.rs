//! The gate as a library: orders, payments and shipments must all report before a minute is ready.

use freshgate::formats::Decoder;
use freshgate::model::calendar::{Local, Utc, parse_instant, utc_only};
use freshgate::{Config, Engine, Error, Subject};

fn main() -> Result<(), Error> {
    let config = Config::from_json_text(
        r#"{ "debounce": "7s", "release": "first-complete", "required": ["orders", "payments", "shipments"] }"#,
    )?;
    let (mut decoder, mut engine) = (Decoder::new(&config, utc_only)?, Engine::new(config));

    // The engine reads no clock. Here each message carries its arrival time, and the clock then runs on.
    let now = parse_instant("2026-07-03T12:00:40Z", &Utc)?;
    decoder.frame(include_bytes!("orders.ndjson"), &mut engine.intake(now));
    engine.handle_timeout(now);

    while let Some(event) = engine.poll_event() {
        if let Subject::Window {
            start,
            last_source: Some(last),
            ..
        } = event.subject
        {
            println!(
                "{} {} at {}; {last} came last",
                Local::at(start, &Utc).minutes(),
                event.kind,
                Local::at(event.at, &Utc).seconds()
            );
        }
    }
    Ok(())
}
