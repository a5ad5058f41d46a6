//! What storage remembers of the topology that wrote it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::error::{Error, ErrorKind};
use super::stored::StoredKey;
use crate::topology::record::{self, Times};

/// The version of the stored format.
pub const FORMAT: u64 = 1;

/// For each chain with state, by the name of its first stored operator: all its stored operators,
/// as in `count v1 fold, recent v3 slide`.
pub type Schema = BTreeMap<String, String>;

pub fn check_format(found: u64, place: &str) -> Result<(), Error> {
    let message = || {
        format!(
            "{place} has format version {found}, but this release of rondel reads only version {FORMAT}"
        )
    };
    if found == FORMAT {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Format, message()))
    }
}

/// A topology may have new chains, but must have each stored one unchanged.
pub fn check_schema(stored: &Schema, running: &Schema, place: &str) -> Result<(), Error> {
    let Some((chain, operators)) = stored
        .iter()
        .find(|&(chain, operators)| running.get(chain) != Some(operators))
    else {
        return Ok(());
    };
    let now = running
        .get(chain)
        .map_or("no such operator".into(), |operators| {
            format!("`{operators}`")
        });
    Err(Error::new(
        ErrorKind::Version,
        format!("{place} holds the state of `{operators}`, but the topology has {now}"),
    ))
}

/// Picks one operator's state out of stored entities.
pub struct StateReader<'a> {
    name: &'a str,
    /// How the ids of its chain's entities begin.
    pub prefix: Vec<u8>,
    position: usize,
}

impl<'a> StateReader<'a> {
    pub fn new(schema: &Schema, name: &'a str) -> Result<Self, Error> {
        let position = |operators: &str| {
            operators
                .split(", ")
                .position(|operator| operator.split(' ').next() == Some(name))
        };
        let found = schema
            .iter()
            .find_map(|(chain, operators)| Some((prefix(chain), position(operators)?)));
        let (prefix, position) = found.ok_or_else(|| {
            Error::new(
                ErrorKind::Setup,
                format!("no operator has been stored as {name:?}"),
            )
        })?;
        Ok(StateReader {
            name,
            prefix,
            position,
        })
    }

    /// `None` for an entity of another chain.
    pub fn read<K: ?Sized + StoredKey, T: DeserializeOwned>(
        &self,
        id: &[u8],
        mut record: &[u8],
    ) -> Result<Option<(K::Owned, T)>, Error> {
        let mut decode = |key| {
            Times::take(&mut record)?;
            for _ in 0..self.position {
                record::take::<&[u8]>(&mut record)?;
            }
            Ok((
                record::whole(key)?,
                record::whole(record::take(&mut record)?)?,
            ))
        };
        id.strip_prefix(&self.prefix[..])
            .map(&mut decode)
            .transpose()
            .map_err(|why| misfit(self.name, why))
    }
}

pub fn prefix(chain: &str) -> Vec<u8> {
    postcard::to_stdvec(chain).expect("text can be encoded")
}

pub fn misfit(name: &str, why: String) -> Error {
    Error::new(
        ErrorKind::Version,
        format!("an entity stored under {name:?} does not fit the types that read it: {why}"),
    )
}
