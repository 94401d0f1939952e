//! The library under a virtual clock.

mod chart;
mod csv;
mod decoders;
mod disorder;
mod exports;
mod history;
mod lateness;
mod layers;
mod messages;
mod naive_gate;
mod properties;
mod protocols;
mod real_data;
mod sparkplug;
mod support;
mod truth;
