//! A map that is told each key's hash, so that a value's key is hashed once for all its lookups.

use std::borrow::Borrow;
use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::key::BusKey;

/// It shrinks as it empties. Every `hash` must be what the table's hasher makes of the key.
pub(super) struct Table<K: ?Sized + BusKey, T, S> {
    entries: HashTable<(K::Owned, T)>,
    hasher: S,
}

impl<K: ?Sized + BusKey, T, S: BuildHasher> Table<K, T, S> {
    pub fn new(hasher: S) -> Self {
        Table {
            entries: HashTable::new(),
            hasher,
        }
    }

    pub fn hasher(&self) -> &S {
        &self.hasher
    }

    pub fn hash(&self, key: &K) -> u64 {
        self.hasher.hash_one(key)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn contains(&self, hash: u64, key: &K) -> bool {
        !self.entries.is_empty() && self.get(hash, key).is_some()
    }

    #[inline]
    pub fn get(&self, hash: u64, key: &K) -> Option<&T> {
        let entry = self.entries.find(hash, |(own, _)| own.borrow() == key);
        entry.map(|(_, item)| item)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, hash: u64, key: &K) -> Option<&mut T> {
        let entry = self.entries.find_mut(hash, |(own, _)| own.borrow() == key);
        entry.map(|(_, item)| item)
    }

    /// Looks for an item without its key.
    #[inline]
    pub fn find(&mut self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<(&K, &mut T)> {
        let (key, item) = self.entries.find_mut(hash, |(_, item)| is_it(item))?;
        Some(((*key).borrow(), item))
    }

    /// The key must not be in the table.
    #[inline]
    pub fn insert(&mut self, hash: u64, key: K::Owned, item: T) -> &mut T {
        let rehash = Self::rehash(&self.hasher);
        let entry = self.entries.insert_unique(hash, (key, item), rehash);
        &mut entry.into_mut().1
    }

    pub fn remove(&mut self, hash: u64, key: &K) -> Option<(K::Owned, T)> {
        self.remove_entry(hash, |(own, _)| own.borrow() == key)
    }

    /// Removes an item without its key.
    pub fn take(&mut self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<(K::Owned, T)> {
        self.remove_entry(hash, |(_, item)| is_it(item))
    }

    fn remove_entry(
        &mut self,
        hash: u64,
        is_it: impl FnMut(&(K::Owned, T)) -> bool,
    ) -> Option<(K::Owned, T)> {
        let (entry, _) = self.entries.find_entry(hash, is_it).ok()?.remove();
        self.shrink();
        Some(entry)
    }

    /// Removes the items that `pick` chooses, in no particular order.
    #[cfg(feature = "store")]
    pub fn extract(&mut self, mut pick: impl FnMut(&T) -> bool) -> Vec<(K::Owned, T)> {
        let picked = self.entries.extract_if(|(_, item)| pick(item)).collect();
        self.shrink();
        picked
    }

    /// Removes all items, and frees the table.
    pub fn take_all(&mut self) -> impl Iterator<Item = (K::Owned, T)> + use<K, T, S> {
        std::mem::take(&mut self.entries).into_iter()
    }

    /// Removes all items, and keeps the table for as many again.
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    #[inline]
    fn shrink(&mut self) {
        let (len, buckets) = (self.entries.len(), self.entries.num_buckets());
        if buckets > 64 && len < buckets / 8 {
            self.entries.shrink_to(len * 2, Self::rehash(&self.hasher));
        }
    }

    #[inline]
    fn rehash(hasher: &S) -> impl Fn(&(K::Owned, T)) -> u64 {
        |(key, _)| hasher.hash_one::<&K>(key.borrow())
    }
}
