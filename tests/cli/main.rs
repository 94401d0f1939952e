//! The `freshgate` command, as a user runs it, against real stores and a real broker.

mod clock;
mod commands;
mod containers;
mod gate;
mod guards;
mod migration;
mod past;
mod serve;
mod services;
mod support;
mod truth;
