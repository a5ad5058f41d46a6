//! What a full buffer does.

/// What a buffered link does with a push while its buffer is full.
///
/// Only `Backpressure` ever holds the handler back. Each item that another strategy gives up is
/// counted in [`LinkCounters::dropped`](super::LinkCounters::dropped).
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Overflow {
    /// Keeps the item. The handler does not run again until the buffer holds less than its size.
    Backpressure,
    /// Drops the oldest buffered item.
    DropHead,
    /// Drops the youngest buffered item.
    DropTail,
    /// Drops every buffered item.
    DropBuffer,
    /// Drops the item that is pushed.
    DropNew,
    /// Fails the stage with [`Error::Overflow`](crate::promise::Error::Overflow).
    Fail,
}
