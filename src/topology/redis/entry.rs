//! What requests to the server carry, and what they bring back.

use std::fmt;
use std::ops::Range;

use super::message::Messages;
use crate::topology::durable::{Changes, Error, ErrorKind};
use crate::topology::shared::Time;

/// The id of a stream entry.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct EntryId(pub u64, u64);

impl EntryId {
    pub fn parse(text: &[u8]) -> Result<EntryId, Error> {
        let parse = || {
            let (time, count) = str::from_utf8(text).ok()?.split_once('-')?;
            Some(EntryId(time.parse().ok()?, count.parse().ok()?))
        };
        parse().ok_or_else(|| damaged("an offset"))
    }

    pub fn next(self) -> EntryId {
        self.1
            .checked_add(1)
            .map_or(EntryId(self.0.saturating_add(1), 0), |count| {
                EntryId(self.0, count)
            })
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}

pub fn damaged(what: &str) -> Error {
    Error::new(
        ErrorKind::Damaged,
        format!("Redis holds {what} that rondel has not written"),
    )
}

/// A worker's hold on a partition, and how far the partition has got.
#[derive(Clone)]
pub struct Lease {
    pub partition: u32,
    pub worker: String,
    pub epoch: u64,
    pub offset: EntryId,
    pub outputs: u64,
    pub commits: u64,
    /// The server's time when it was taken.
    pub time: Time,
}

/// Entries of a stream.
#[derive(Default)]
pub struct Page {
    pub bytes: Vec<u8>,
    /// Each one's id and bytes, and whether it is a message. If not, the bytes are its fields and
    /// values as a postcard list.
    pub entries: Vec<(EntryId, Range<usize>, bool)>,
}

/// An entry that is set aside.
pub struct DeadLetter {
    pub id: EntryId,
    pub reason: String,
    pub message: Vec<u8>,
}

pub struct Checkpoint {
    pub offset: EntryId,
    pub changes: Changes,
    pub outputs: Messages,
    pub dead: Vec<DeadLetter>,
    pub keep_lease: bool,
}

/// How one partition stands. See [`Distributed::status`](super::Distributed::status).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionStatus {
    /// How many messages it has yet to handle, or to pass on to other partitions.
    pub backlog: u64,
    /// The id of the last entry that it has handled.
    pub offset: String,
    /// The worker that holds its lease.
    pub worker: Option<String>,
}
