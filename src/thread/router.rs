//! Choosing a shard.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::sender::Sender;

/// The senders to the inboxes of some [`Shards`](super::Shards). It is `Send`, `Sync` and `Clone`,
/// and does not keep the shards from shutting down.
pub struct Router<M>(Arc<Routes<M>>);

struct Routes<M> {
    senders: Vec<Sender<M>>,
    turn: AtomicUsize,
}

impl<M> Router<M> {
    pub(super) fn new(senders: Vec<Sender<M>>) -> Self {
        Router(Arc::new(Routes {
            senders,
            turn: AtomicUsize::new(0),
        }))
    }

    /// The index of the shard that owns `key`. Equal keys have one owner, which is the same in every
    /// run of one build with as many shards.
    #[inline]
    pub fn index_of(&self, key: &(impl Hash + ?Sized)) -> usize {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
        ((u128::from(hash) * self.0.senders.len() as u128) >> 64) as usize
    }

    /// The sender to the shard that owns `key`.
    #[inline]
    pub fn by_key(&self, key: &(impl Hash + ?Sized)) -> &Sender<M> {
        &self.0.senders[self.index_of(key)]
    }

    /// The sender to each shard in turn, from the first. Clones share the turn.
    #[inline]
    pub fn in_turn(&self) -> &Sender<M> {
        &self.0.senders[self.0.turn.fetch_add(1, Ordering::Relaxed) % self.0.senders.len()]
    }

    /// The sender to every shard, by index.
    #[inline]
    pub fn senders(&self) -> &[Sender<M>] {
        &self.0.senders
    }

    /// Closes every inbox. The shards still drain them.
    pub fn close(&self) {
        self.senders().iter().for_each(Sender::close);
    }
}

impl<M> Clone for Router<M> {
    fn clone(&self) -> Self {
        Router(Arc::clone(&self.0))
    }
}

impl<M> fmt::Debug for Router<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Router").field(&self.senders()).finish()
    }
}
