//! Values on their way to and from a database. One that is not what its column should hold is an
//! error, and never a zero.

use anyhow::{Context, Result, anyhow};
use freshgate::Timestamp;
use freshgate::model::{ChannelId, SourceId, Span};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
}

/// A row of cells, from values of any types that make one.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { [$($crate::store::cell::Cell::from($value)),*] };
}
pub(super) use cells;

/// A value that is stored as its JSON.
pub struct Json<T>(pub T);

pub trait FromCell: Sized {
    fn from_cell(cell: &Cell) -> Option<Self>;
}

#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a [Cell]);

impl Row<'_> {
    pub fn get<T: FromCell>(self, column: usize) -> Result<T> {
        let value = self.0.get(column).and_then(T::from_cell);
        value.ok_or_else(|| {
            anyhow!(
                "the store holds a damaged row: {}",
                freshgate::model::excerpt(format!("{:?}", self.0))
            )
        })
    }

    pub fn json<T: DeserializeOwned>(self, column: usize) -> Result<T> {
        serde_json::from_str(&self.get::<String>(column)?)
            .context("the store holds a record that cannot be read")
    }

    /// From this column and the next.
    pub fn span(self, column: usize) -> Result<Span> {
        Ok(Span::new(self.get(column)?, self.get(column + 1)?))
    }
}

/// Declares how a type is stored as an integer, and read back.
macro_rules! as_integer {
    ($type:ty, $write:expr, $read:expr) => {
        impl From<$type> for Cell {
            fn from(value: $type) -> Self {
                Self::Integer($write(value))
            }
        }

        impl FromCell for $type {
            fn from_cell(cell: &Cell) -> Option<Self> {
                if let Cell::Integer(integer) = cell {
                    $read(*integer)
                } else {
                    None
                }
            }
        }
    };
}

as_integer!(i64, |value| value, Some);
as_integer!(
    u64,
    |value: u64| value.try_into().unwrap_or(i64::MAX),
    |integer: i64| integer.try_into().ok()
);
as_integer!(usize, |value| value as i64, |integer: i64| integer
    .try_into()
    .ok());
as_integer!(u32, i64::from, |integer: i64| integer.try_into().ok());
as_integer!(bool, i64::from, |integer| (0..=1)
    .contains(&integer)
    .then_some(integer == 1));
as_integer!(Timestamp, Timestamp::millis, timestamp);
// Stored ids count from 1.
as_integer!(SourceId, |id: SourceId| id.index() as i64 + 1, |id| {
    index_of(id).map(SourceId::from_index)
});
as_integer!(ChannelId, |id: ChannelId| id.index() as i64 + 1, |id| {
    index_of(id).map(ChannelId::from_index)
});

fn timestamp(millis: i64) -> Option<Timestamp> {
    Some(Timestamp::from_millis(millis))
        .filter(|time| (Timestamp::MIN..=Timestamp::MAX).contains(time))
}

fn index_of(id: i64) -> Option<usize> {
    Some(u32::try_from(id).ok()?.checked_sub(1)? as usize)
}

impl From<f64> for Cell {
    fn from(real: f64) -> Self {
        Self::Real(real)
    }
}

impl FromCell for f64 {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if let Cell::Real(real) = cell {
            Some(*real)
        } else {
            None
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl FromCell for String {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if let Cell::Text(text) = cell {
            Some(text.clone())
        } else {
            None
        }
    }
}

impl<T: Serialize> From<Json<T>> for Cell {
    fn from(Json(value): Json<T>) -> Self {
        Self::Text(serde_json::to_string(&value).expect("records have only string keys"))
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if *cell == Cell::Null {
            Some(None)
        } else {
            T::from_cell(cell).map(Some)
        }
    }
}
