//! A bounded map that evicts the entry that was used least recently.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

use slab::Slab;

pub(super) struct Cache<K, V> {
    places: HashMap<K, usize>,
    /// A ring in the order of use.
    entries: Slab<Entry<K, V>>,
    /// Means nothing while there are no entries.
    oldest: usize,
    capacity: usize,
}

struct Entry<K, V> {
    key: K,
    value: V,
    older: usize,
    newer: usize,
}

impl<K: Hash + Eq + Clone, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Cache {
            places: HashMap::new(),
            entries: Slab::new(),
            oldest: 0,
            capacity,
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn get(&mut self, key: &K) -> Option<&V> {
        let place = *self.places.get(key)?;
        if self.entries.len() > 1 {
            self.unlink(place);
            self.link_as_newest(place);
        }
        Some(&self.entries[place].value)
    }

    /// Gives back the value that this replaces or evicts.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let mut displaced = self.remove(&key);
        if self.entries.len() == self.capacity {
            self.places.remove(&self.entries[self.oldest].key);
            displaced = Some(self.vacate(self.oldest));
        }
        let place = self.entries.vacant_key();
        self.places.insert(key.clone(), place);
        self.entries.insert(Entry {
            key,
            value,
            older: place,
            newer: place,
        });
        if self.entries.len() == 1 {
            self.oldest = place;
        } else {
            self.link_as_newest(place);
        }
        displaced
    }

    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let place = self.places.remove(key)?;
        Some(self.vacate(place))
    }

    fn vacate(&mut self, place: usize) -> V {
        self.unlink(place);
        self.entries.remove(place).value
    }

    fn unlink(&mut self, place: usize) {
        let Entry { older, newer, .. } = self.entries[place];
        self.entries[older].newer = newer;
        self.entries[newer].older = older;
        if self.oldest == place {
            self.oldest = newer;
        }
    }

    /// The ring must have another entry.
    fn link_as_newest(&mut self, place: usize) {
        let newest = std::mem::replace(&mut self.entries[self.oldest].older, place);
        self.entries[newest].newer = place;
        let entry = &mut self.entries[place];
        (entry.older, entry.newer) = (newest, self.oldest);
    }
}
