//! The one error type of the library.

use std::fmt;

/// Why something was refused. The text names the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Cause>);

/// Behind one pointer, so that a `Result<()>` is passed in a register. Decoders return one for each message.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Cause(String);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Cause(cause.into())))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.0)
    }
}

impl std::error::Error for Error {}

/// Returns early with a formatted [`Error`].
#[macro_export]
#[doc(hidden)]
macro_rules! refuse {
    ($($cause:tt)*) => { return Err($crate::model::Error::new(format!($($cause)*)).into()) };
}
