//! The `freshgate` command.

mod check;
mod clock;
mod http;
mod input;
mod replay;
mod serve;
mod settings;
mod store;
mod summary;
mod svg;
mod tls;
mod tune;
mod wait;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// Live charts that show stale data as gaps, and a gate that says when a time window is ready.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the dashboard and a live simulated pump station
    Demo(http::Listening),
    /// Serve the dashboard on a recording, at once or replayed live
    View(replay::View),
    /// Fold a recording and print a summary, the report or its events
    Check(check::Check),
    /// Compare debounces on a recording and propose a configuration
    Tune(input::Files),
    /// Run the durable gate: take in, store, relay and serve
    Serve(serve::Serve),
    /// Block until a window is ready: exit 0, or 1 naming the missing sources
    Wait(wait::Wait),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Demo(listening) => replay::demo(&listening),
        Command::View(view) => view.run(),
        Command::Check(check) => check.run(),
        Command::Tune(files) => tune::run(&files),
        Command::Serve(serve) => serve.run(),
        Command::Wait(wait) => wait.run(),
    };
    match outcome {
        Ok(code) => code,
        // The reader, such as `head`, has all it wants.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("freshgate: {error:#}");
            ExitCode::from(2)
        }
    }
}
