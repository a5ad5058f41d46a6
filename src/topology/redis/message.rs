//! A message is a key and then a value, in postcard's encoding. The key's bytes choose the partition.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::topology::durable::{Error, StoredKey, read_back, unencodable};
use crate::topology::key::Placement;
use crate::topology::record;

fn partition_of(key: &[u8], partitions: u32) -> u32 {
    let mut placement = Placement::new();
    placement.write(key);
    placement.among(partitions as usize) as u32
}

/// Messages for any partitions, with sequence numbers that go up by one.
#[derive(Clone, Default)]
pub struct Messages {
    /// The sequence number before the first.
    pub before: u64,
    bytes: Vec<u8>,
    /// Each one's partition, and where its bytes end.
    ends: Vec<(u32, usize)>,
}

impl Messages {
    pub fn after(before: u64) -> Messages {
        Messages {
            before,
            ..Messages::default()
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn last_sequence(&self) -> u64 {
        self.before + self.len() as u64
    }

    /// Leaves an empty list that goes on with the numbering.
    pub fn take(&mut self) -> Messages {
        std::mem::replace(self, Messages::after(self.last_sequence()))
    }

    /// Adds a message unless its partition is `except`, and says whether it did.
    pub fn push<K: ?Sized + StoredKey, V: Serialize + DeserializeOwned>(
        &mut self,
        key: &K,
        value: &V,
        partitions: u32,
        except: Option<u32>,
    ) -> Result<bool, Error> {
        // This also drops what a failed push has left.
        let start = self.ends.last().map_or(0, |&(_, end)| end);
        self.bytes.truncate(start);
        record::put(key, &mut self.bytes).map_err(unencodable)?;
        let partition = partition_of(&self.bytes[start..], partitions);
        if Some(partition) == except {
            return Ok(false);
        }
        record::put(value, &mut self.bytes).map_err(unencodable)?;
        if (self.last_sequence() + 1).is_power_of_two() {
            read_back::<(K::Owned, V)>("a message", &self.bytes[start..]).map_err(unencodable)?;
        }
        self.ends.push((partition, self.bytes.len()));
        Ok(true)
    }

    pub fn push_encoded(&mut self, partition: u32, message: &[u8]) {
        self.bytes.extend_from_slice(message);
        self.ends.push((partition, self.bytes.len()));
    }

    /// Each one's sequence number, partition and bytes.
    pub fn iter(&self) -> impl Iterator<Item = (u64, u32, &[u8])> {
        let mut start = 0;
        (self.before + 1..)
            .zip(&self.ends)
            .map(move |(sequence, &(partition, end))| {
                (
                    sequence,
                    partition,
                    &self.bytes[std::mem::replace(&mut start, end)..end],
                )
            })
    }
}

/// The reason for a failure is what the dead letter says.
pub fn decode<K: ?Sized + StoredKey, V: DeserializeOwned>(
    message: &[u8],
    partition: u32,
    partitions: u32,
) -> Result<(K::Owned, V), String> {
    let decode = AssertUnwindSafe(|| decode_or_panic::<K, V>(message, partition, partitions));
    catch_unwind(decode).unwrap_or_else(|_| Err("decoding it panicked".into()))
}

fn decode_or_panic<K: ?Sized + StoredKey, V: DeserializeOwned>(
    message: &[u8],
    partition: u32,
    partitions: u32,
) -> Result<(K::Owned, V), String> {
    let mut rest = message;
    let key = record::take(&mut rest).map_err(|why| format!("its key cannot be decoded: {why}"))?;
    match partition_of(&message[..message.len() - rest.len()], partitions) {
        owner if owner != partition => Err(format!("its key belongs to partition {owner}")),
        _ => Ok((
            key,
            record::whole(rest).map_err(|why| format!("its value cannot be decoded: {why}"))?,
        )),
    }
}

/// A name that no other worker or producer has.
pub fn unique_name() -> String {
    let random = || RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()));
    format!("{:016x}{:016x}", random(), random())
}
