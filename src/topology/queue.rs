//! Queued dispatch.

use std::cell::Cell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::panic::Location;
use std::rc::Rc;

use super::bus::Bus;
use super::driver;
use super::key::BusKey;
use super::pump::{Bound, Core, Side};
use super::room::Room;
use super::shared::flag;
use crate::channel::{SendError, TrySendError};
use crate::sync::TryAcquireError;

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Bus<K, V, S> {
    /// Queued dispatch: values wait in a queue of `capacity`, and a coroutine of the current executor
    /// delivers them.
    ///
    /// What handlers publish is not held to the bound, and the coroutine yields as it goes, so a
    /// cycle neither deadlocks nor starves anyone, even if it never ends. An async map that publishes
    /// to its own bus must use a [`Publisher`](super::Publisher) too: it may be what holds the queue up.
    ///
    /// ```
    /// rondel::block_on(async {
    ///     let bus = rondel::topology::Bus::<str, u32>::new();
    ///     let out = bus.on("n").map(|n| n + 1).collect();
    ///     let queue = bus.queued(2);
    ///     for n in 0..5 {
    ///         queue.publish("n", n).await.unwrap();
    ///     }
    ///     bus.drained().await;
    ///     assert_eq!(out.drain(), [1, 2, 3, 4, 5]);
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If `capacity` is 0, if the bus has a queue already, or outside an executor.
    #[track_caller]
    pub fn queued(&self, capacity: usize) -> Queue<K, V, S> {
        let core = &self.core;
        assert!(
            capacity > 0,
            "`queued(0)` can hold no value: use at least 1"
        );
        assert!(
            core.bound.get().is_none(),
            "this bus has a queue already: clone that `Queue`"
        );
        driver::bind(core, Location::caller());
        let room = Room::new(capacity, "room in a bus's queue");
        if core.is_closing() {
            room.close();
        }
        core.bound.get_or_init(|| Bound {
            capacity,
            room,
            taken: Cell::new(0),
        });
        Queue(core.clone())
    }
}

/// The publishing end of a bus's queue. See [`Bus::queued`].
#[must_use]
pub struct Queue<K: ?Sized + BusKey, V, S = RandomState>(Rc<Core<K, V, S>>);

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Queue<K, V, S> {
    /// Waits for room, first come first served, and queues the value. Gives it back if the bus is
    /// closing or its executor is gone.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, nothing has been published.
    #[inline]
    #[expect(clippy::manual_async_fn, reason = "only so can the poll be inlined")]
    pub fn publish(&self, key: &K, value: V) -> impl Future<Output = Result<(), SendError<V>>> {
        #[inline(always)]
        async move {
            let room = &self.bound().room;
            if !room.take_leased() && !room.take().await {
                return Err(SendError(value));
            }
            self.push(key, value);
            Ok(())
        }
    }

    /// Queues the value if there is room now.
    #[inline]
    pub fn try_publish(&self, key: &K, value: V) -> Result<(), TrySendError<V>> {
        let room = &self.bound().room;
        if !room.take_leased() {
            match room.try_take() {
                Ok(()) => {}
                Err(TryAcquireError::NoPermits) => return Err(TrySendError::Full(value)),
                Err(TryAcquireError::Closed) => return Err(TrySendError::Closed(value)),
            }
        }
        self.push(key, value);
        Ok(())
    }

    #[inline]
    fn bound(&self) -> &Bound {
        self.0.bound.get().expect("a queue is made with its bound")
    }

    /// Queues a value for which a place has been taken.
    #[inline(always)]
    fn push(&self, key: &K, value: V) {
        self.bound().taken.update(|taken| taken + 1);
        if !self.0.shared.has(flag::WORK) {
            self.0.shared.signal.set();
        }
        self.0.enqueue(Side::Outer, self.0.hash(key), key, value);
    }
}

impl<K: ?Sized + BusKey, V, S> Clone for Queue<K, V, S> {
    fn clone(&self) -> Self {
        Queue(self.0.clone())
    }
}

impl<K: ?Sized + BusKey, V, S> fmt::Debug for Queue<K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}
