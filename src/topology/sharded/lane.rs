//! Carrying batches of values to a shard, and knowing when none is on its way.

use std::cell::RefCell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::thread::Sender;
use crate::topology::Counters;
use crate::topology::key::BusKey;
use crate::{Event, JoinError};

/// How many values from outside a batch holds.
pub const BATCH: usize = 2048;
/// A lane between shards has no bound, but past this it holds back the values from outside.
const CONGESTED: usize = 8 * BATCH;

/// What all the threads share.
pub struct Common<O> {
    /// The number of [`Claim`]s.
    pub claims: AtomicUsize,
    /// How many lanes are congested.
    pub congested: AtomicUsize,
    /// One more than the greatest id of a subscription.
    pub subscriptions: AtomicU64,
    /// Whether the latest step of closing has ended an entity.
    pub found: AtomicBool,
    pub failures: Mutex<Vec<JoinError>>,
    /// The keys of delivered batches, whose memory the next batches use.
    pub spare_keys: Mutex<Vec<Vec<O>>>,
    /// Tells the owner to look at the above.
    pub news: Sender<()>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands for work that is not finished. Work takes a claim for what it sets off before it lets its
/// own go, so with no claims the topology has drained.
pub struct Claim<O>(Arc<Common<O>>);

impl<O> Claim<O> {
    pub fn new(common: &Arc<Common<O>>) -> Self {
        common.claims.fetch_add(1, SeqCst);
        Claim(common.clone())
    }
}

impl<O> Drop for Claim<O> {
    fn drop(&mut self) {
        if self.0.claims.fetch_sub(1, SeqCst) == 1 {
            _ = self.0.news.try_send(());
        }
    }
}

pub struct Message<O, V> {
    pub order: Order<O, V>,
    pub claim: Claim<O>,
}

pub enum Order<O, V> {
    /// There may be spare keys after those of the values.
    Deliver(Vec<O>, Vec<V>),
    Count(Sender<Counters>),
    BeginClosing,
    EndEntities(u64),
}

struct Batch<O, V> {
    keys: Vec<O>,
    values: Vec<V>,
    claim: Option<Claim<O>>,
}

/// The values that one thread has for one shard.
pub struct Lane<K: ?Sized + BusKey, V> {
    batch: RefCell<Batch<K::Owned, V>>,
    loaded: Event,
    common: Arc<Common<K::Owned>>,
}

impl<K: ?Sized + BusKey, V> Lane<K, V> {
    pub fn new(common: &Arc<Common<K::Owned>>) -> Self {
        let loaded = Event::new();
        loaded.label("values for a shard");
        let batch = Batch {
            keys: Vec::new(),
            values: Vec::new(),
            claim: None,
        };
        Lane {
            batch: RefCell::new(batch),
            loaded,
            common: common.clone(),
        }
    }

    #[inline]
    pub fn push(&self, key: &K, value: V) {
        let batch = &mut *self.batch.borrow_mut();
        if batch.claim.is_none() {
            batch.claim = Some(Claim::new(&self.common));
            batch.keys = lock(&self.common.spare_keys).pop().unwrap_or_default();
            self.loaded.set();
        }
        match batch.keys.get_mut(batch.values.len()) {
            Some(spare) => key.clone_into(spare),
            None => batch.keys.push(key.to_owned()),
        }
        batch.values.push(value);
        if batch.values.len() == CONGESTED {
            self.common.congested.fetch_add(1, SeqCst);
        }
    }

    pub async fn loaded(&self) {
        self.loaded.wait().await;
    }

    /// Sends all that has gathered by the time that the inbox has room, and gives its number. If the
    /// shard is gone it drops them, and gives `None`.
    pub async fn send(&self, inbox: &Sender<Message<K::Owned, V>>) -> Option<usize> {
        let permit = inbox.reserve().await;
        let message = self.take()?;
        let count = if let Order::Deliver(_, values) = &message.order {
            values.len()
        } else {
            0
        };
        permit.ok()?.send(message);
        Some(count)
    }

    pub fn take(&self) -> Option<Message<K::Owned, V>> {
        self.loaded.reset();
        let batch = &mut *self.batch.borrow_mut();
        let (claim, count) = (batch.claim.take()?, batch.values.len());
        if count >= CONGESTED {
            self.common.congested.fetch_sub(1, SeqCst);
            _ = self.common.news.try_send(());
        }
        let values = std::mem::replace(&mut batch.values, Vec::with_capacity(count.min(BATCH)));
        Some(Message {
            order: Order::Deliver(std::mem::take(&mut batch.keys), values),
            claim,
        })
    }
}

impl<K: ?Sized + BusKey, V> Drop for Lane<K, V> {
    fn drop(&mut self) {
        self.take();
    }
}
