//! What channels fail with. A failed send gives its value back.

use std::error::Error;
use std::fmt;

/// The channel is closed. Holds the value that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

/// Why `try_send` did not send. Holds the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// There is no room, or others wait for it.
    Full(T),
    /// The channel is closed.
    Closed(T),
}

/// Why `send_timeout` did not send. Holds the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendTimeoutError<T> {
    /// No room came in time.
    Timeout(T),
    /// The channel is closed.
    Closed(T),
}

/// Why `try_recv` gave nothing.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TryRecvError {
    /// There is no value, or others wait for it.
    Empty,
    /// The channel is closed and drained.
    Disconnected,
}

/// The sender went away without sending.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RecvError;

impl<T> SendError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> TrySendError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Full(value) | Self::Closed(value)) = self;
        value
    }
}

impl<T> SendTimeoutError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Timeout(value) | Self::Closed(value)) = self;
        value
    }
}

impl<T> From<SendError<T>> for TrySendError<T> {
    fn from(error: SendError<T>) -> Self {
        TrySendError::Closed(error.0)
    }
}

const CLOSED: &str = "the channel is closed";

/// `Debug` leaves the value out, so that `unwrap` and `?` work whatever its type.
macro_rules! send_errors {
    ($($name:ident { $($variant:pat => $debug:literal, $display:expr;)* })*) => {$(
        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $($variant => $debug),* })
            }
        }

        impl<T> fmt::Display for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $($variant => $display),* })
            }
        }

        impl<T> Error for $name<T> {}
    )*};
}

send_errors! {
    SendError {
        Self(_) => "SendError(..)", CLOSED;
    }
    TrySendError {
        Self::Full(_) => "Full(..)", "the channel is full";
        Self::Closed(_) => "Closed(..)", CLOSED;
    }
    SendTimeoutError {
        Self::Timeout(_) => "Timeout(..)", "the channel had no room in time";
        Self::Closed(_) => "Closed(..)", CLOSED;
    }
}

impl fmt::Display for TryRecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            TryRecvError::Empty => "the channel is empty",
            TryRecvError::Disconnected => "the channel is empty and closed",
        })
    }
}

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the sender is gone")
    }
}

impl Error for TryRecvError {}
impl Error for RecvError {}
