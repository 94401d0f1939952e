//! The library under a virtual clock.

mod chart;
mod csv;
mod decoders;
mod disorder;
mod history;
mod lateness;
mod layers;
mod messages;
mod naive_gate;
mod properties;
mod real_data;
mod support;
mod truth;
