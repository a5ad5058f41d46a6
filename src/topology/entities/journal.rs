//! What has happened to a subscription's entities since the last checkpoint.

use std::hash::BuildHasher;

use super::entity::Entity;
use crate::topology::key::BusKey;
use crate::topology::table::Table;

pub struct Journal<K: ?Sized + BusKey, S> {
    /// The hash and id of each entity that has changed. Some may have ended since.
    pub changed: Vec<(u64, u64)>,
    pub ended: Table<K, (), S>,
}

impl<K: ?Sized + BusKey, S: BuildHasher> Journal<K, S> {
    #[inline]
    pub fn note_change<T, const N: usize>(
        journal: &mut Option<Self>,
        hash: u64,
        entity: &mut Entity<T, N>,
    ) {
        if let Some(journal) = journal
            && !entity.mark(true)
        {
            journal.add(hash, entity.id());
        }
    }

    #[inline(never)]
    fn add(&mut self, hash: u64, id: u64) {
        self.changed.push((hash, id));
    }

    pub fn note_end(&mut self, hash: u64, key: &K) {
        if !self.ended.contains(hash, key) {
            self.ended.insert(hash, key.to_owned(), ());
        }
    }
}
