//! Watch nodes, which live in the waiting future, and the lists that they join (*Linked*).

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomPinned;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll};

use intrusive_collections::{LinkedList, LinkedListLink, UnsafeRef, intrusive_adapter};

use super::prefetch::prefetch;
use super::wake::{Waiter, Wakes};

/// Two bytes wide, so that a node has no padding and is built with a few whole stores.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[repr(u16)]
pub(super) enum State {
    Idle,
    /// Its source has fired and let it go.
    Fired,
    /// It left a grant unclaimed for too long.
    PassedOver,
    /// In a plain list. This state and those below are the linked ones.
    Listed,
    /// In a gate, waiting, or with a ticket for a latch.
    Queued,
    /// In a gate, with units set aside for it.
    Granted,
    /// In a timer wheel.
    Armed,
}

/// The first field of a list owner that has more to do than unlink when a node leaves.
pub(super) struct Home {
    /// Takes a node that is linked into this home out of it. May run user code at its end.
    pub leave: unsafe fn(&Node),
}

/// One place in one watch list.
#[repr(C)]
pub struct Node {
    link: LinkedListLink,
    pub(super) state: Cell<State>,
    /// A timer's slot in the wheel, or how many sweeps have seen a grant.
    pub(super) mark: Cell<u16>,
    /// The distance, in words, to a node some way further down the list. It is only a hint.
    ahead: Cell<i32>,
    pub(super) home: Cell<*const ()>,
    /// A deadline, a number of units or a round.
    pub(super) value: Cell<u64>,
    pub(super) waiter: Waiter,
    _pinned: PhantomPinned,
}

intrusive_adapter!(Adapter = UnsafeRef<Node>: Node { link => LinkedListLink });

impl Node {
    #[inline]
    pub const fn new() -> Node {
        Node {
            link: LinkedListLink::new(),
            state: Cell::new(State::Idle),
            mark: Cell::new(0),
            ahead: Cell::new(0),
            home: Cell::new(ptr::null()),
            value: Cell::new(0),
            waiter: Waiter::new(),
            _pinned: PhantomPinned,
        }
    }

    #[inline]
    pub fn is_linked(&self) -> bool {
        self.state.get() >= State::Listed
    }

    /// Whether the source has fired since the node was linked.
    #[inline]
    pub fn has_fired(&self) -> bool {
        self.state.get() == State::Fired
    }

    /// Whether the node is in `state`, in the list of `home`.
    #[inline]
    pub(super) fn is_in<T>(&self, state: State, home: &T) -> bool {
        self.state.get() == state && ptr::addr_eq(self.home.get(), home)
    }

    /// Records a link that has just been made.
    #[inline]
    pub(super) fn settle<T>(&self, state: State, home: &T) {
        self.state.set(state);
        self.home.set(ptr::from_ref(home).cast());
    }

    /// Notes a node that is going to be visited soon after this one.
    #[inline]
    pub(super) fn set_ahead(&self, other: &Node) {
        let bytes = ptr::from_ref(other)
            .addr()
            .wrapping_sub(ptr::from_ref(self).addr());
        self.ahead.set((bytes as isize / 8) as i32);
    }

    /// Starts loading that node, and the task around it.
    #[inline(always)]
    pub(super) fn prefetch_ahead(&self) {
        let ahead =
            ptr::from_ref(self).wrapping_byte_offset((self.ahead.get() as isize).wrapping_mul(8));
        [-120, -56, 8, 56]
            .into_iter()
            .for_each(|bytes| prefetch(ahead.wrapping_byte_offset(bytes)));
    }

    /// Remembers the waker of a linked node.
    #[inline]
    pub(super) fn listen<T>(&self, cx: &Context<'_>) -> Poll<T> {
        let before = self.state.get();
        if self.waiter.listen(cx.waker()) && self.state.get() != before {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Stops waiting, and passes on any grant. The node can then be used again.
    #[inline]
    pub fn leave(&self) {
        match self.state.get() {
            State::Idle | State::Fired | State::PassedOver => self.state.set(State::Idle),
            _ => self.unlink(),
        }
    }

    #[inline(never)]
    fn unlink(&self) {
        let home = self.home.get();
        // SAFETY: Linked: the home of a `Listed` node is its list, and any other starts with a `Home`.
        unsafe {
            match self.state.get() {
                State::Listed => (*home.cast::<List>()).remove(self, State::Idle),
                _ => ((*home.cast::<Home>()).leave)(self),
            }
        }
    }
}

impl std::fmt::Debug for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Node").field(&self.state.get()).finish()
    }
}

impl Default for Node {
    #[inline]
    fn default() -> Node {
        Node::new()
    }
}

impl Drop for Node {
    #[inline]
    fn drop(&mut self) {
        if self.is_linked() {
            self.unlink();
        }
    }
}

/// Waiters in the order of their arrival.
///
/// Only the kernel can make one, and it lends them out only where they cannot move.
pub struct List(UnsafeCell<LinkedList<Adapter>>);

/// The methods that return a `&Node` return one in another future: it is good only until user code
/// runs (*Quiet*).
impl List {
    #[inline]
    pub(super) const fn new() -> List {
        List(UnsafeCell::new(LinkedList::new(Adapter::NEW)))
    }

    #[inline(always)]
    fn nodes<R>(&self, f: impl FnOnce(&mut LinkedList<Adapter>) -> R) -> R {
        // SAFETY: Quiet: each caller below makes one list operation and nothing else.
        f(unsafe { &mut *self.0.get() })
    }

    #[inline(always)]
    fn find(&self, f: impl FnOnce(&LinkedList<Adapter>) -> Option<&Node>) -> Option<&Node> {
        // SAFETY: Linked: a node in the list is alive.
        self.nodes(|nodes| f(nodes).map(ptr::from_ref))
            .map(|node| unsafe { &*node })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes(|nodes| nodes.is_empty())
    }

    #[inline]
    pub(super) fn front(&self) -> Option<&Node> {
        self.find(|nodes| nodes.front().get())
    }

    #[inline]
    pub(super) fn back(&self) -> Option<&Node> {
        self.find(|nodes| nodes.back().get())
    }

    /// # Safety
    ///
    /// `node` is in this list.
    #[inline]
    pub(super) unsafe fn after(&self, node: &Node) -> Option<&Node> {
        self.find(|nodes| {
            // SAFETY: the caller's promise.
            let mut cursor = unsafe { nodes.cursor_from_ptr(node) };
            cursor.move_next();
            cursor.get()
        })
    }

    /// # Safety
    ///
    /// `node` is in this list.
    pub(super) unsafe fn before(&self, node: &Node) -> Option<&Node> {
        self.find(|nodes| {
            // SAFETY: the caller's promise.
            let mut cursor = unsafe { nodes.cursor_from_ptr(node) };
            cursor.move_prev();
            cursor.get()
        })
    }

    /// The list must not change while the iterator is in use.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Node> {
        // SAFETY: each node came from this list.
        std::iter::successors(self.front(), |node| unsafe { self.after(node) })
    }

    /// Panics if the node is linked.
    ///
    /// # Safety
    ///
    /// `node` is pinned, and the caller goes on to [`settle`](Node::settle) it.
    #[inline]
    pub(super) unsafe fn push(&self, node: &Node) {
        // SAFETY: Linked: a pinned node unlinks before its memory is reused.
        self.nodes(|nodes| nodes.push_back(unsafe { UnsafeRef::from_raw(node) }));
    }

    /// # Safety
    ///
    /// As for [`push`](List::push), and `next` is in this list.
    pub(super) unsafe fn insert_before(&self, next: &Node, node: &Node) {
        // SAFETY: the caller's promise.
        self.nodes(|nodes| unsafe {
            nodes
                .cursor_mut_from_ptr(next)
                .insert_before(UnsafeRef::from_raw(node))
        });
    }

    /// Unlinks a node and leaves it in `state`, which is not a linked one.
    ///
    /// # Safety
    ///
    /// `node` is in this list.
    #[inline]
    pub(super) unsafe fn remove(&self, node: &Node, state: State) {
        // SAFETY: the caller's promise.
        self.nodes(|nodes| unsafe { nodes.cursor_mut_from_ptr(node).remove() });
        node.state.set(state);
    }

    #[inline]
    pub(super) fn pop(&self, state: State) -> Option<&Node> {
        let node = self.front()?;
        // SAFETY: the node is this list's first.
        unsafe { self.remove(node, state) };
        Some(node)
    }

    /// Waits until the list is fired. `value` is noted when the node joins.
    #[inline]
    pub(super) fn poll_fired(&self, node: Pin<&Node>, cx: &Context<'_>, value: u64) -> Poll<()> {
        if node.has_fired() {
            node.state.set(State::Idle);
            return Poll::Ready(());
        }
        self.join(node, value);
        node.listen(cx)
    }

    /// Appends the node unless it is in this list. Runs no user code.
    #[inline]
    pub(super) fn join(&self, node: Pin<&Node>, value: u64) {
        if node.is_in(State::Listed, self) {
            return;
        }
        if node.state.get() == State::Listed {
            // The future has moved to a coroutine of another executor.
            node.unlink();
        }
        // SAFETY: Linked: the node is pinned, and is settled on the next line.
        unsafe { self.push(&node) };
        node.settle(State::Listed, self);
        node.value.set(value);
    }

    /// Lets the first waiter go, if `due` accepts its value.
    #[inline]
    pub fn fire_first(&self, wakes: &mut Wakes, due: impl FnOnce(u64) -> bool) -> bool {
        let fired = self.front().map(|node| node.value.get()).is_some_and(due);
        if fired && let Some(node) = self.pop(State::Fired) {
            wakes.push(node.waiter.take());
        }
        fired
    }

    /// Lets every waiter go, in order.
    #[inline]
    pub fn fire_all(&self, wakes: &mut Wakes) {
        if !self.is_empty() {
            self.drain(State::Fired, |node| wakes.push(node.waiter.take()));
        }
    }

    /// Unlinks every node, leaves it in `state`, and hands it to `f`, which runs no user code and
    /// does not unwind (*Quiet*).
    #[inline]
    pub(super) fn drain(&self, state: State, mut f: impl FnMut(&Node)) {
        let nodes = ManuallyDrop::new(self.nodes(LinkedList::take));
        let mut cursor = nodes.front();
        while let Some(node) = cursor.get() {
            cursor.move_next();
            // Like coroutines that were spawned together lie at even steps in memory.
            let (here, next) = (
                ptr::from_ref(node),
                cursor.get().map_or(ptr::null(), ptr::from_ref),
            );
            let ahead =
                here.wrapping_byte_add(next.addr().wrapping_sub(here.addr()).wrapping_mul(16));
            prefetch(ahead);
            prefetch(ahead.wrapping_sub(1));
            // SAFETY: the cursor has left the node, and the list is never used again.
            unsafe { node.link.force_unlink() };
            node.state.set(state);
            f(node);
        }
    }
}

impl Drop for List {
    #[inline]
    fn drop(&mut self) {
        while self.pop(State::Idle).is_some() {}
    }
}
