//! The library under a virtual clock.

mod chart;
mod csv;
mod decoders;
mod disorder;
mod history;
mod lateness;
mod messages;
mod model;
mod real_data;
mod support;
