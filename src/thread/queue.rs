//! What the two halves of a cross-thread channel share.
//!
//! Senders push under a lock. The receiver takes all that is there at once, and then works through
//! that batch without the lock, handing each slot back through a counter.

use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::lock::lock;
use super::room::{Chores, Returns, Room, Waiter};
use crate::channel::TryRecvError;
use crate::kernel::{self, Core, Latch, Listing, Refusal, TaskId, Waiters, try_with_core};
use crate::task::spawn_named;

/// How long the receiver stays away when it meets a sender at the lock. Following close behind
/// would cost both of them several cache misses for each value, rather than for each batch.
const HEAD_START: Duration = Duration::from_nanos(1500);

/// Keeps what two threads write on cache lines of its own.
#[repr(align(128))]
struct Apart<T>(T);

pub(super) struct Queue<T> {
    back: Apart<Mutex<Back<T>>>,
    returns: Apart<Returns>,
    /// Set while `Back::values` has any, and once no more can come. It changes only under the lock.
    pub readable: Arc<Latch>,
    pub closed: Arc<Latch>,
    pub capacity: usize,
    pub listing: Listing,
    auditor: Weak<dyn Audit>,
}

struct Back<T> {
    values: VecDeque<T>,
    closed: bool,
    /// Whether the receiver is still there.
    heard: bool,
    room: Room,
    senders: usize,
    /// Slots that permits hold. The receiver sees no end while one could still be filled.
    reserved: usize,
}

/// A slot that has been taken, with the lock still held.
pub(super) struct Slot<'a, T>(&'a Queue<T>, MutexGuard<'a, Back<T>>);

/// Lets a posted job reach a queue of any type.
trait Audit: Send + Sync {
    fn audit(&self, ticket: u64);
}

impl<T: Send> Audit for Queue<T> {
    fn audit(&self, ticket: u64) {
        let mut back = self.back();
        if back.room.claim(ticket) {
            self.share(back, 1);
        }
    }
}

impl<T: Send> Waiters for Queue<T> {
    fn waiters(&self) -> Vec<(TaskId, &'static str)> {
        let mut waiters = self
            .readable
            .waiters("a value from an empty cross-thread channel");
        waiters.extend(self.closed.waiters("a cross-thread channel to close"));
        let what = "room in a full cross-thread channel";
        waiters.extend(self.back().room.owners().map(|owner| (owner, what)));
        waiters
    }
}

impl<T: Send + 'static> Queue<T> {
    /// With one sender and the receiver counted.
    #[track_caller]
    pub fn new(capacity: usize) -> Arc<Queue<T>> {
        let site = Location::caller();
        Arc::new_cyclic(|this: &Weak<Queue<T>>| Queue {
            back: Apart(Mutex::new(Back {
                values: VecDeque::new(),
                closed: false,
                heard: true,
                room: Room::new(capacity),
                senders: 1,
                reserved: 0,
            })),
            returns: Apart(Returns::default()),
            readable: Latch::new(),
            closed: Latch::new(),
            capacity,
            listing: Listing::new(this.clone(), site),
            auditor: this.clone(),
        })
    }
}

impl<T> Queue<T> {
    #[inline]
    fn back(&self) -> MutexGuard<'_, Back<T>> {
        lock(&self.back.0)
    }

    pub fn len(&self) -> usize {
        let back = self.back();
        self.capacity - back.room.unused() - back.reserved - self.returns.0.count()
    }

    /// Whether the receiver has emptied a slot that no sender has seen yet.
    #[inline]
    pub fn has_returns(&self) -> bool {
        self.returns.0.count() > 0
    }

    /// Takes a slot that no earlier sender waits for.
    #[inline]
    pub fn try_slot(&self) -> Result<Slot<'_, T>, Refusal> {
        let mut back = self.back();
        if back.closed {
            Err(Refusal::Closed)
        } else if back.room.take(&self.returns.0) {
            Ok(Slot(self, back))
        } else {
            Err(self.refuse(back))
        }
    }

    #[inline(never)]
    fn refuse(&self, mut back: MutexGuard<'_, Back<T>>) -> Refusal {
        let mut chores = Chores::default();
        back.room.ask_for_audits(&mut chores);
        drop(back);
        self.finish(chores);
        Refusal::Empty
    }

    /// Waits in line for a slot. `None` if the channel is closed. Whoever gives up with a ticket in
    /// hand must [`withdraw`](Self::withdraw) it.
    #[inline(never)]
    pub fn poll_slot(&self, ticket: &mut Option<u64>, waker: &Waker) -> Poll<Option<Slot<'_, T>>> {
        if let Some(held) = *ticket {
            let mut back = self.back();
            if back.room.claim(held) {
                *ticket = None;
                return Poll::Ready(Some(Slot(self, back)));
            }
        }
        let waiter = Waiter {
            waker: waker.clone(),
            courier: try_with_core(|core| core.map(Core::courier)),
            owner: kernel::current_task(),
        };
        let mut back = self.back();
        if back.closed {
            drop(back);
            *ticket = None;
            return Poll::Ready(None);
        }
        // A grant since the look above has already woken the last waker, which may not be this one.
        let slots = usize::from(ticket.is_some_and(|held| back.room.claim(held)));
        let _replaced = back.room.join(ticket, waiter);
        self.share(back, slots);
        Poll::Pending
    }

    /// Stops waiting, and passes on any grant.
    #[inline(never)]
    pub fn withdraw(&self, ticket: u64) {
        let mut back = self.back();
        let _waiter = back.room.leave(ticket);
        let slots = usize::from(back.room.claim(ticket));
        self.share(back, slots);
    }

    /// Fills a reserved slot, or gives it back. Says whether the receiver is still there.
    pub fn redeem(&self, value: Option<T>) -> bool {
        let mut back = self.back();
        back.reserved -= 1;
        let heard = back.heard;
        match value {
            Some(value) if heard => Slot(self, back).fill(value),
            _ => self.share(back, 1),
        }
        heard
    }

    /// Gives slots to the senders, tells the receiver if the end has come, and releases the lock.
    #[inline(never)]
    fn share(&self, mut back: MutexGuard<'_, Back<T>>, slots: usize) {
        let mut chores = Chores::default();
        if back.closed {
            back.room.close(&mut chores);
            if back.reserved == 0 && self.readable.raise() {
                self.readable.gather(&mut chores.wakes);
            }
            if self.closed.raise() {
                self.closed.gather(&mut chores.wakes);
            }
        }
        back.room.share(slots, &self.returns.0, &mut chores);
        drop(back);
        self.finish(chores);
    }

    fn finish(&self, chores: Chores) {
        chores.wakes.run();
        for (ticket, courier) in chores.audits {
            let auditor = self.auditor.clone();
            let audit = async move {
                auditor.upgrade().inspect(|queue| queue.audit(ticket));
            };
            // As a coroutine, it queues behind the one that the grant has woken.
            _ = courier.post(Box::new(|| drop(spawn_named("grant audit", audit))));
        }
    }

    /// Swaps the empty `batch` for the values that have been sent.
    pub fn refill(&self, batch: &mut VecDeque<T>) -> Result<(), TryRecvError> {
        if !self.readable.is_set() {
            return Err(TryRecvError::Empty);
        }
        let mut back = self.back.0.try_lock().unwrap_or_else(|_| {
            let start = Instant::now();
            while start.elapsed() < HEAD_START {
                std::hint::spin_loop();
            }
            self.back()
        });
        std::mem::swap(&mut back.values, batch);
        if !back.closed || back.reserved > 0 {
            self.readable.reset();
        }
        match batch.is_empty() {
            true => Err(TryRecvError::Disconnected),
            false => Ok(()),
        }
    }

    /// Hands back the slots of values that have left the receiver's batch.
    #[inline]
    pub fn vacate(&self, slots: usize) {
        if self.returns.0.add(slots) {
            self.share(self.back(), 0);
        }
    }

    pub fn close(&self) {
        let mut back = self.back();
        back.closed = true;
        self.share(back, 0);
    }

    pub fn add_sender(&self) {
        self.back().senders += 1;
    }

    pub fn drop_sender(&self) {
        let mut back = self.back();
        back.senders -= 1;
        if back.senders == 0 {
            back.closed = true;
            self.share(back, 0);
        }
    }

    /// `unread` values were still in its batch.
    pub fn drop_receiver(&self, unread: usize) {
        let mut back = self.back();
        (back.closed, back.heard) = (true, false);
        // Dropped last: their destructors may use the channel.
        let values = std::mem::take(&mut back.values);
        self.share(back, unread + values.len());
    }

    pub fn debug(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("len", &self.len())
            .field("capacity", &self.capacity)
            .field("is_closed", &self.closed.is_set())
            .finish()
    }
}

impl<T> Slot<'_, T> {
    #[inline]
    pub fn fill(self, value: T) {
        let Slot(queue, mut back) = self;
        back.values.push_back(value);
        let listened = back.values.len() == 1 && queue.readable.raise();
        drop(back);
        if listened {
            queue.readable.wake();
        }
    }

    /// Keeps the slot for a later [`Queue::redeem`].
    pub fn reserve(mut self) {
        self.1.reserved += 1;
    }
}

/// The methods that both halves have.
macro_rules! common_methods {
    () => {
        /// Closes the channel for all senders. The receiver still drains it.
        pub fn close(&self) {
            self.queue.close();
        }

        /// Whether sends are refused.
        pub fn is_closed(&self) -> bool {
            self.queue.closed.is_set()
        }

        /// A watch that is ready once the channel is closed, drained or not.
        pub fn closed(&self) -> Watch<'_> {
            Watch::latch(&self.queue.closed)
        }

        /// How many values are queued. Other threads may change that at any moment.
        pub fn len(&self) -> usize {
            self.queue.len()
        }

        /// Whether no values are queued.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The most values that it can hold.
        pub fn capacity(&self) -> usize {
            self.queue.capacity
        }

        /// Names the channel in dumps.
        pub fn label(&self, label: impl Into<std::borrow::Cow<'static, str>>) {
            self.queue.listing.set_label(label.into());
        }
    };
}

pub(super) use common_methods;
