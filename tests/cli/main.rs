//! The `freshgate` command, as a user runs it, against real stores and a real broker.

mod commands;
mod guards;
mod serve;
mod services;
mod support;
mod truth;
