//! A flag that is shared between threads, and can be watched.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use super::id::TaskId;
use super::lifecycle::current_task;
use super::node::{Home, Node, State};
use super::wake::{Wake, Wakes};

const SET: u8 = 1;
const LISTENED: u8 = 2;

/// A flag that any thread can set and wait for.
///
/// It holds a waker exactly while someone waits, which is what keeps a deadlock from being claimed
/// then, and only then. It never points at a node: a node that waits keeps a ticket, and a count of
/// the latch's `Arc` as its `home`.
#[repr(C)]
pub struct Latch {
    home: Home,
    state: AtomicU8,
    listeners: Mutex<Listeners>,
}

#[derive(Default)]
struct Listeners {
    wakers: BTreeMap<u64, (Waker, Option<TaskId>)>,
    last_ticket: u64,
}

impl Latch {
    pub fn new() -> Arc<Latch> {
        Arc::new(Latch {
            home: Home { leave },
            state: AtomicU8::new(0),
            listeners: Mutex::default(),
        })
    }

    fn listeners(&self) -> MutexGuard<'_, Listeners> {
        self.listeners
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.state.load(Ordering::Acquire) & SET != 0
    }

    /// Sets the flag and runs no user code. If it returns true, the caller must [`wake`](Self::wake).
    #[inline]
    #[must_use]
    pub fn raise(&self) -> bool {
        self.state.fetch_or(SET, Ordering::AcqRel) == LISTENED
    }

    #[inline]
    pub fn reset(&self) {
        self.state.fetch_and(!SET, Ordering::AcqRel);
    }

    pub fn set(&self) {
        if self.raise() {
            self.wake();
        }
    }

    /// Wakes the listeners, in the order of their arrival.
    pub fn wake(&self) {
        let mut wakes = Wakes::default();
        self.gather(&mut wakes);
        wakes.run();
    }

    /// Like `wake`, but leaves the wakes for later.
    pub fn gather(&self, wakes: &mut Wakes) {
        let mut listeners = self.listeners();
        self.state.fetch_and(!LISTENED, Ordering::AcqRel);
        while let Some((_, (waker, _))) = listeners.wakers.pop_first() {
            wakes.push_waker(waker);
        }
    }

    /// Waits for the flag. Whoever gives up with a ticket in hand must [`forget`](Self::forget) it.
    pub fn poll(&self, ticket: &mut Option<u64>, waker: &Waker) -> Poll<()> {
        if !self.is_set() {
            let waker = waker.clone();
            let mut listeners = self.listeners();
            listeners.last_ticket += 1;
            let ticket = *ticket.get_or_insert(listeners.last_ticket);
            let _old = listeners.wakers.insert(ticket, (waker, current_task()));
            let state = self.state.fetch_or(LISTENED, Ordering::AcqRel);
            drop(listeners);
            if state & SET == 0 {
                return Poll::Pending;
            }
        }
        self.forget(ticket);
        Poll::Ready(())
    }

    #[inline]
    pub fn forget(&self, ticket: &mut Option<u64>) {
        if let Some(ticket) = ticket.take() {
            let waker = self.listeners().wakers.remove(&ticket);
            drop(waker);
        }
    }

    /// The coroutines that wait, each paired with `what`.
    pub fn waiters(&self, what: &'static str) -> Vec<(TaskId, &'static str)> {
        let listeners = self.listeners();
        let owners = listeners.wakers.values().filter_map(|(_, owner)| *owner);
        owners.map(|owner| (owner, what)).collect()
    }

    /// Like `poll`, with the ticket kept in a node, which forgets it on leaving.
    #[inline(never)]
    pub fn poll_node(self: &Arc<Self>, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        if self.is_set() {
            node.leave();
            return Poll::Ready(());
        }
        let waiting = node.is_in(State::Queued, &**self);
        let mut ticket = waiting.then(|| node.value.get());
        let poll = self.poll(&mut ticket, cx.waker());
        if !waiting || ticket.is_none() {
            node.leave();
        }
        if let Some(ticket) = ticket.filter(|_| !node.is_linked()) {
            node.value.set(ticket);
            node.home.set(Arc::into_raw(Arc::clone(self)).cast());
            node.state.set(State::Queued);
        }
        poll
    }
}

/// # Safety
///
/// `node` waits on a latch.
unsafe fn leave(node: &Node) {
    node.state.set(State::Idle);
    // SAFETY: Linked: `poll_node` gave the node this count, and an idle node never uses its home.
    let latch = unsafe { Arc::from_raw(node.home.get().cast::<Latch>()) };
    latch.forget(&mut Some(node.value.get()));
}

impl Wakes {
    /// Adds a waker that was kept for another thread to use.
    pub fn push_waker(&mut self, waker: Waker) {
        self.push(Wake::Foreign(waker));
    }
}
