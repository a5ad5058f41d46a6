//! What stored and distributed topologies fail with.

use std::fmt;

/// Why a stored or distributed topology cannot go on. Its message names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The topology cannot be stored as it is written, or an option or argument is wrong.
    Setup,
    /// The stored state is from operators with other names or versions.
    Version,
    /// The data is in a format that this release does not know.
    Format,
    /// The data is damaged.
    Damaged,
    /// The store is open elsewhere.
    Locked,
    /// Reading or writing failed, as on a full disk.
    Io,
    /// A key, value or state could not be encoded, or not be read back.
    Encode,
    /// A message could not be decoded, and has been set aside.
    Undecodable,
    /// A handler failed.
    Handler,
    /// The server did not answer.
    Unreachable,
    /// The server refused a request.
    Server,
    /// The topology was set up with another number of partitions.
    Partitions,
    /// The executor is gone.
    Stopped,
}

impl Error {
    pub(in crate::topology) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error {
            kind,
            message: message.into(),
        }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
