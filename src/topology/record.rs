//! The bytes that stand for an entity in storage.
//!
//! Its *id* is the name of its chain and then its key. Its *record* is its [`Times`] and then, for
//! each stored operator, the state as a byte string. All of it is in postcard's encoding.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shared::Time;

pub(super) fn put<T: ?Sized + Serialize>(value: &T, bytes: &mut Vec<u8>) -> Result<(), String> {
    postcard::to_io(value, bytes)
        .map(drop)
        .map_err(|error| error.to_string())
}

/// Reads a value from the front of `bytes`.
pub(super) fn take<'a, T: serde::Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, String> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|error| error.to_string())?;
    *bytes = rest;
    Ok(value)
}

/// Reads a value that is all of `bytes`.
pub(super) fn whole<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<T, String> {
    let value = take(&mut bytes)?;
    if bytes.is_empty() {
        Ok(value)
    } else {
        Err(format!("{} bytes are left over", bytes.len()))
    }
}

pub(super) fn put_state<T: Serialize>(state: &T, record: &mut Vec<u8>) -> Result<(), String> {
    let start = record.len();
    put(state, record)?;
    let len = record.len() - start;
    put(&len, record)?;
    record[start..].rotate_left(len);
    Ok(())
}

/// Unix times in nanoseconds. Each is stored plus one, wrapping, so that "never" takes one byte.
pub(super) struct Times {
    /// The earliest of the operators' deadlines and `idle`.
    pub deadline: Time,
    /// When the entity expires.
    pub idle: Time,
}

impl Times {
    pub fn put(&self, record: &mut Vec<u8>) -> Result<(), String> {
        put(
            &[self.deadline, self.idle].map(|time| time.wrapping_add(1)),
            record,
        )
    }

    pub fn take(record: &mut &[u8]) -> Result<Times, String> {
        let [deadline, idle] = take::<[Time; 2]>(record)?.map(|time| time.wrapping_sub(1));
        Ok(Times { deadline, idle })
    }
}
