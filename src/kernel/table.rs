//! The live tasks of one executor, found by word.

use std::collections::BTreeMap;
use std::panic::Location;

use slab::Slab;

use super::header::RawTask;
use super::id::{SLOTS, TaskId, Word};

/// The table does not shrink below this many slots.
const SMALL: usize = 2048;
/// Fewer than there are generations, so that a spawn always finds an unused word.
const ALIASES_PER_SLOT: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub task: RawTask,
    pub site: &'static Location<'static>,
}

pub(super) struct Table {
    entries: Slab<Entry>,
    executor: usize,
    pub next_serial: u64,
    /// Shrinking moves the survivors of a burst to low slots, while wakers and ids still carry
    /// their old words. This maps an old slot and generation to the task's id after the move.
    aliases: BTreeMap<(usize, usize), TaskId>,
    /// From this slot on a spawn must grow the table, or avoid an alias.
    plain_slots: usize,
    shrink_below: usize,
}

impl Table {
    pub fn new(executor: usize, next_serial: u64) -> Table {
        Table {
            entries: Slab::new(),
            executor,
            next_serial,
            aliases: BTreeMap::new(),
            plain_slots: 0,
            shrink_below: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().map(|(_, entry)| *entry)
    }

    /// The id that the next `insert` must carry.
    #[inline]
    pub fn next_id(&mut self) -> TaskId {
        let slot = self.entries.vacant_key();
        if slot >= self.plain_slots {
            self.prepare(slot);
        }
        let serial = self.next_serial;
        self.next_serial += 1;
        TaskId {
            word: Word::new(self.executor, serial, slot),
            serial,
        }
    }

    #[cold]
    fn prepare(&mut self, slot: usize) {
        assert!(
            slot < SLOTS,
            "an executor holds at most {SLOTS} coroutines at once on this platform"
        );
        if slot == self.entries.capacity() {
            // Growing by a quarter keeps the table's share of a task's memory at 20 bytes or less.
            self.entries.reserve_exact((slot / 4).max(64));
            self.set_marks();
        }
        while self
            .aliases
            .contains_key(&key(Word::new(0, self.next_serial, slot)))
        {
            self.next_serial += 1;
        }
    }

    fn set_marks(&mut self) {
        let capacity = self.entries.capacity();
        let first_alias = self
            .aliases
            .first_key_value()
            .map_or(SLOTS, |(key, _)| key.0);
        self.plain_slots = capacity.min(first_alias);
        self.shrink_below = if capacity > SMALL { capacity / 32 } else { 0 };
    }

    #[inline]
    pub fn insert(&mut self, entry: Entry) {
        self.entries.insert(entry);
    }

    #[inline]
    pub fn remove(&mut self, task: RawTask) {
        self.entries.remove(task.word.get().slot());
        if self.entries.len() < self.shrink_below {
            self.shrink();
        }
    }

    /// The task whose present word this is.
    #[inline]
    pub fn get(&self, word: Word) -> Option<Entry> {
        self.entries
            .get(word.slot())
            .copied()
            .filter(|entry| entry.task.word.get() == word)
    }

    /// The task whose word this is, or was before a move.
    pub fn find(&self, word: Word) -> Option<Entry> {
        self.get(word).or_else(|| {
            let id = self
                .aliases
                .get(&key(word))
                .filter(|_| word.executor() == self.executor)?;
            self.get(id.word).filter(|entry| entry.task.id() == *id)
        })
    }

    pub fn find_exact(&self, id: TaskId) -> Option<Entry> {
        self.find(id.word).filter(|entry| entry.task.id() == id)
    }

    #[cold]
    fn shrink(&mut self) {
        let mut aliases: BTreeMap<_, RawTask> = (self.aliases.iter())
            .filter_map(|(&key, id)| {
                Some((
                    key,
                    self.get(id.word)
                        .filter(|entry| entry.task.id() == *id)?
                        .task,
                ))
            })
            .collect();
        let executor = self.executor;
        self.entries.compact(|&mut Entry { task, .. }, from, to| {
            let moved = Word::new(executor, task.id().serial, to);
            let movable = !aliases.contains_key(&key(moved))
                && aliases.range((from, 0)..(from + 1, 0)).count() < ALIASES_PER_SLOT;
            if movable {
                aliases.insert(key(task.word.replace(moved)), task);
            }
            movable
        });
        self.aliases = aliases
            .into_iter()
            .map(|(key, task)| (key, task.id()))
            .collect();
        self.set_marks();
        // A task that could not move may have kept the table large: do not retry at every exit.
        self.shrink_below = self.shrink_below.min(self.entries.len() / 2 + 1);
    }
}

fn key(word: Word) -> (usize, usize) {
    (word.slot(), word.generation())
}
