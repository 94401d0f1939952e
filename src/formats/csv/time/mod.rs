//! Where a table keeps its times, how it spells them, and which moments they mean.

mod clock;
mod columns;
mod order;
mod parts;
mod repeated_hour;
mod zone;

pub use clock::Clock;
pub use columns::{TimeColumns, is_date};
pub use order::OrderScout;
pub use parts::{Part, join};
pub use repeated_hour::RepeatedHours;
pub use zone::{HeaderZone, is_zone_column, zone_in_header};
