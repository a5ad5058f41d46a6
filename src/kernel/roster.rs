//! The sources that are shared between threads, listed so that diagnostics can find their waiters.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

use super::id::TaskId;

pub trait Waiters: Send + Sync {
    /// Each coroutine that waits, and what for, as a dump puts it.
    fn waiters(&self) -> Vec<(TaskId, &'static str)>;
}

#[derive(Clone)]
pub(super) struct Entry {
    pub source: Weak<dyn Waiters>,
    pub made_at: &'static Location<'static>,
    pub label: Option<Cow<'static, str>>,
}

static ROSTER: Mutex<BTreeMap<u64, Entry>> = Mutex::new(BTreeMap::new());

fn roster() -> MutexGuard<'static, BTreeMap<u64, Entry>> {
    ROSTER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn entries() -> Vec<Entry> {
    roster().values().cloned().collect()
}

/// Keeps one source on the roster.
pub struct Listing(u64);

impl Listing {
    pub fn new(source: Weak<dyn Waiters>, made_at: &'static Location<'static>) -> Listing {
        let mut roster = roster();
        let key = roster.last_key_value().map_or(0, |(last, _)| last + 1);
        roster.insert(
            key,
            Entry {
                source,
                made_at,
                label: None,
            },
        );
        Listing(key)
    }

    pub fn set_label(&self, label: Cow<'static, str>) {
        roster()
            .entry(self.0)
            .and_modify(|entry| entry.label = Some(label));
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut roster = roster();
        roster.remove(&self.0);
        if roster.is_empty() {
            // An emptied map keeps its last node.
            *roster = BTreeMap::new();
        }
    }
}
