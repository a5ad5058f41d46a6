//! A first come, first served queue for counted units: a channel's items or slots, or permits.
//!
//! A unit that arrives while someone waits is *granted*: set aside for the first waiter, which is
//! woken to claim it. The list holds the granted nodes, then the waiting ones. A grant that is not
//! claimed moves on, at once if its node is dropped, else at a [`sweep`].

use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll};

use intrusive_collections::{LinkedList, LinkedListLink, UnsafeRef, intrusive_adapter};

use super::current;
use super::header::{QUEUED, RUNNING};
use super::id::Word;
use super::node::{Home, List, Node, State};
use super::scheduler;
use super::wake::Wakes;

/// A random choice of waiter looks at no more than this many, so that it takes constant time.
const DRAW_AMONG: usize = 64;

/// Why no unit could be taken.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Refusal {
    Empty,
    Closed,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Open,
    /// The last units are out. Watches are ready, and `try_take` may overtake the waiters.
    Draining,
    Closed,
}

#[repr(C)]
pub struct Gate {
    home: Home,
    /// Units that anyone may take. Zero while anyone waits, and once closed.
    free: Cell<usize>,
    /// The first node that is `Queued`, or null.
    next: Cell<*const Node>,
    pub(super) list: List,
    /// Units saved up for a first waiter that wants more.
    saved: Cell<usize>,
    /// Grants that watches have passed on unused, and whose owners may still take them back.
    turns: Cell<u32>,
    /// The coroutine that has those turns.
    turns_of: Cell<Word>,
    phase: Cell<Phase>,
    /// Whether `random_receivers` applies.
    receives: Cell<bool>,
    contended: LinkedListLink,
}

intrusive_adapter!(Adapter = UnsafeRef<Gate>: Gate { contended => LinkedListLink });

thread_local! {
    /// The gates where someone may be held up by an unclaimed grant.
    static CONTENDED: UnsafeCell<ManuallyDrop<LinkedList<Adapter>>> =
        const { UnsafeCell::new(ManuallyDrop::new(LinkedList::new(Adapter::NEW))) };
}

#[inline]
fn with_contended<R>(f: impl FnOnce(&mut LinkedList<Adapter>) -> R) -> R {
    // SAFETY: Quiet: each caller makes one list operation and nothing else.
    CONTENDED.with(|gates| f(unsafe { &mut *gates.get() }))
}

impl Gate {
    #[inline]
    pub(super) const fn new() -> Gate {
        Gate {
            home: Home { leave },
            free: Cell::new(0),
            next: Cell::new(ptr::null()),
            list: List::new(),
            saved: Cell::new(0),
            turns: Cell::new(0),
            turns_of: Cell::new(Word::NONE),
            phase: Cell::new(Phase::Open),
            receives: Cell::new(false),
            contended: LinkedListLink::new(),
        }
    }

    /// Marks the waiters as a channel's receivers.
    pub fn serve_receivers(&self) {
        self.receives.set(true);
    }

    /// Units that are granted to nobody.
    pub fn available(&self) -> usize {
        self.free.get() + self.saved.get()
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.phase.get() == Phase::Closed
    }

    #[inline]
    fn first_waiting(&self) -> Option<&Node> {
        // SAFETY: Linked: `next` moves on before its node is unlinked.
        unsafe { self.next.get().as_ref() }
    }

    /// Makes the node after `node`, which is the first waiting one, the first.
    #[inline]
    fn step_past(&self, node: &Node) {
        debug_assert!(ptr::eq(node, self.next.get()));
        // SAFETY: Linked: `next` is in the list.
        self.next
            .set(unsafe { self.list.after(node) }.map_or(ptr::null(), ptr::from_ref));
    }

    #[inline]
    fn first_granted(&self) -> Option<&Node> {
        self.list
            .front()
            .filter(|node| node.state.get() == State::Granted)
    }

    /// Whether `try_take(1)` would do anything but say `Empty`.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.free.get() > 0
            || self.phase.get() != Phase::Open
            || self.has_turn() && self.first_granted().is_some()
    }

    /// Whether the caller may take a grant back. Host code may, straight after `block_on` of a watch.
    #[inline]
    fn has_turn(&self) -> bool {
        self.turns.get() > 0 && [self.turns_of.get(), Word::NONE].contains(&current::word())
    }

    /// Takes the units that are set aside for `node`, if there are any.
    #[cfg(feature = "futures")]
    pub fn claim(&self, node: &Node) -> bool {
        let granted = node.is_in(State::Granted, self);
        if granted {
            // SAFETY: Linked: the node has just said that it is in this list.
            unsafe { self.list.remove(node, State::Idle) };
        }
        granted
    }

    /// Whether a watch with this node would be ready.
    #[inline]
    pub fn is_ready_for(&self, node: &Node) -> bool {
        node.state.get() == State::Granted || self.is_ready()
    }

    #[inline]
    fn take_free(&self, units: usize) -> bool {
        self.free
            .get()
            .checked_sub(units)
            .map(|left| self.free.set(left))
            .is_some()
    }

    /// Takes as many as are free, up to `limit`.
    #[inline]
    pub fn take_up_to(&self, limit: usize) -> usize {
        let units = self.free.get().min(limit);
        self.free.set(self.free.get() - units);
        units
    }

    #[inline]
    pub fn try_take(&self, units: usize) -> Result<(), Refusal> {
        if self.take_free(units) {
            Ok(())
        } else {
            self.take_back(self.phase.get() == Phase::Draining)
        }
    }

    /// Takes back the latest grant if the caller has a turn, or may `overtake`. Only gates whose
    /// waiters all want one unit have either.
    #[inline(never)]
    fn take_back(&self, overtake: bool) -> Result<(), Refusal> {
        if self.is_closed() {
            return Err(Refusal::Closed);
        }
        if self.first_granted().is_none() {
            return Err(Refusal::Empty);
        }
        self.note_contention();
        if !overtake && !self.has_turn() {
            return Err(Refusal::Empty);
        }
        self.turns.set(self.turns.get().saturating_sub(1));
        let last = match self.first_waiting() {
            // SAFETY: Linked: `next` is in the list.
            Some(next) => unsafe { self.list.before(next) },
            None => self.list.back(),
        };
        let last = last.ok_or(Refusal::Empty)?;
        last.state.set(State::Queued);
        self.next.set(last);
        Ok(())
    }

    /// Waits for `units`. False if the gate is closed.
    #[inline(always)]
    pub fn poll_take(&self, node: Pin<&Node>, cx: &Context<'_>, units: usize) -> Poll<bool> {
        if node.state.get() == State::Idle {
            if self.take_free(units) {
                return Poll::Ready(true);
            }
            if units == 1 && self.phase.get() == Phase::Open && self.wait_alone(node, cx) {
                return Poll::Pending;
            }
        } else if node.is_in(State::Granted, self) {
            // SAFETY: Linked: the node has just said that it is in this list.
            unsafe { self.list.remove(&node, State::Idle) };
            self.turns.set(0);
            return Poll::Ready(true);
        }
        self.poll_take_slowly(node, cx, units)
    }

    /// The common case of `wait`: an idle node wants one unit of an open gate that has none free, has
    /// no other waiter, and is polled with the coroutine's own waker. Returns whether it applied.
    #[inline(always)]
    fn wait_alone(&self, node: Pin<&Node>, cx: &Context<'_>) -> bool {
        let applies = node.waiter.listen_as_own(cx.waker()) && self.list.is_empty();
        if applies {
            // SAFETY: Linked: the node is pinned, and is settled on the next line.
            unsafe { self.list.push(&node) };
            node.settle(State::Queued, self);
            node.value.set(1);
            self.next.set(&*node);
        }
        applies
    }

    #[inline(never)]
    fn poll_take_slowly(&self, node: Pin<&Node>, cx: &Context<'_>, units: usize) -> Poll<bool> {
        if !node.is_linked() {
            if self.is_closed() {
                return Poll::Ready(false);
            }
            if self.take_free(units) || self.has_turn() && self.take_back(false).is_ok() {
                node.state.set(State::Idle);
                return Poll::Ready(true);
            }
        }
        self.wait(node, cx, units)
    }

    /// Waits its turn for a unit, and leaves that for an immediate `try_take`.
    #[inline(always)]
    pub fn poll_ready(&self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        if !self.is_ready_for(&node) {
            let waits = node.state.get() == State::Idle && self.wait_alone(node, cx);
            return if waits {
                Poll::Pending
            } else {
                self.wait(node, cx, 1)
            };
        }
        // The unit goes to the next waiter now, in case it is never taken.
        if node.state.get() == State::Granted && !self.next.get().is_null() {
            if self.turns_of.replace(current::word()) != current::word() {
                self.turns.set(0);
            }
            self.turns.set(self.turns.get().saturating_add(1));
        }
        node.leave();
        Poll::Ready(())
    }

    /// Waits until a unit has come this way, without holding it up.
    pub fn poll_seen(&self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        if node.has_fired() || self.is_ready() {
            node.leave();
            return Poll::Ready(());
        }
        self.wait(node, cx, 0)
    }

    /// Joins the queue unless the node is in it. The caller has found too few free units.
    #[inline(never)]
    fn wait<T>(&self, node: Pin<&Node>, cx: &Context<'_>, units: usize) -> Poll<T> {
        if node.is_in(State::Queued, self) {
            return node.listen(cx);
        }
        let alone = self.list.is_empty();
        match self.first_waiting() {
            // It was first in line when it lost its grant, and is so again.
            Some(next) if node.state.get() == State::PassedOver && self.saved.get() < units => {
                // SAFETY: Linked: `next` is in the list; the node is pinned, and is settled below.
                unsafe { self.list.insert_before(next, &node) };
                self.next.set(&*node);
            }
            next => {
                // SAFETY: Linked: the node is pinned, and is settled below.
                unsafe { self.list.push(&node) };
                if next.is_none() {
                    self.next.set(&*node);
                    self.saved.set(self.free.replace(0));
                }
            }
        }
        node.settle(State::Queued, self);
        node.value.set(units as u64);
        if !alone && self.first_granted().is_some() {
            self.note_contention();
        }
        node.listen(cx)
    }

    /// Adds units. Does nothing once the gate is closed.
    #[inline]
    pub fn give(&self, units: usize) {
        if self.next.get().is_null() && !self.is_closed() {
            self.free.set(self.free.get() + units);
        } else {
            self.give_to_waiters(units);
        }
    }

    #[inline(never)]
    fn give_to_waiters(&self, units: usize) {
        let Some(node) = self.first_waiting() else {
            return;
        };
        self.turns.set(0);
        let last = self.list.back().is_some_and(|back| ptr::eq(back, node));
        if last && node.value.get() == units as u64 && self.saved.get() == 0 {
            self.next.set(ptr::null());
            grant(node);
            node.waiter.take().run();
        } else {
            // SAFETY: the gate is borrowed.
            unsafe { share_and_wake(self, units) };
        }
    }

    /// Grants `units`, and those saved up, to as many waiters as they satisfy.
    fn share(&self, units: usize, wakes: &mut Wakes) {
        let mut units = units + self.saved.take();
        while units > 0
            && let Some(node) = self.choose()
        {
            let Some(left) = units.checked_sub(node.value.get() as usize) else {
                break;
            };
            units = left;
            self.step_past(node);
            if node.value.get() == 0 {
                // SAFETY: Linked: it was `next`.
                unsafe { self.list.remove(node, State::Fired) };
            } else {
                grant(node);
            }
            wakes.push(node.waiter.take());
        }
        if self.next.get().is_null() {
            self.free.set(self.free.get() + units);
        } else {
            self.saved.set(units);
            if self.first_granted().is_some() {
                self.note_contention();
                self.ask_for_sweep(wakes);
            }
        }
    }

    /// A grant may wake nothing that leads to a step, and only a step sweeps. So the host of the
    /// first coroutine behind it is called.
    fn ask_for_sweep(&self, wakes: &mut Wakes) {
        // SAFETY: Linked: each node comes from this list.
        let waiting = std::iter::successors(self.first_waiting(), |node| unsafe {
            self.list.after(node)
        });
        let mut owners = waiting.take(DRAW_AMONG).map(|node| node.waiter.owner.get());
        _ = owners.any(|word| word != Word::NONE && wakes.rouse(word));
    }

    /// The waiter to serve next. If its executor draws waiters by seed, the one drawn is made first.
    fn choose(&self) -> Option<&Node> {
        let first = self.first_waiting()?;
        // SAFETY: Linked: each node comes from this list.
        let waiting =
            || std::iter::successors(Some(first), |node| unsafe { self.list.after(node) });
        let drawn = scheduler::with_local(first.waiter.owner.get(), |scheduler| {
            let by_seed =
                scheduler.hat.is_some() || scheduler.random_receivers && self.receives.get();
            by_seed.then(|| {
                waiting().nth(scheduler.random.below(waiting().take(DRAW_AMONG).count()))
            })?
        });
        let Some(drawn) = drawn.flatten().filter(|&drawn| !ptr::eq(drawn, first)) else {
            return Some(first);
        };
        // SAFETY: Linked: both are in this list, and the one that moves ends up as it was settled.
        unsafe {
            self.list.remove(drawn, State::Idle);
            self.list.insert_before(first, drawn);
        }
        drawn.settle(State::Queued, self);
        self.next.set(drawn);
        Some(drawn)
    }

    /// Says that no more units come than are out now.
    pub fn drain(&self) {
        if !self.is_closed() {
            self.phase.set(Phase::Draining);
        }
    }

    /// Voids every unit and grant, and lets all waiters go.
    pub fn close(&self, wakes: &mut Wakes) {
        self.phase.set(Phase::Closed);
        self.free.set(0);
        self.saved.set(0);
        self.next.set(ptr::null());
        // A granted waiter has had its wake.
        while self.first_granted().is_some() {
            self.list.pop(State::Fired);
        }
        self.list.fire_all(wakes);
    }

    fn note_contention(&self) {
        if !self.contended.is_linked() {
            // SAFETY: Linked: a gate is lent out only where it cannot move, and unlinks when dropped.
            with_contended(|gates| gates.push_back(unsafe { UnsafeRef::from_raw(self) }));
        }
    }

    /// Passes on the grants that are stale. Returns whether there were any.
    fn revoke(&self, dry: bool, wakes: &mut Wakes) -> bool {
        let mut units = 0;
        let mut cursor = self.first_granted();
        while let Some(node) = cursor.filter(|node| node.state.get() == State::Granted) {
            // SAFETY: Linked: the node comes from this list.
            cursor = unsafe { self.list.after(node) };
            if !awaits_another_executor(node) && (node.mark.replace(1) == 1 || dry) {
                units += node.value.get() as usize;
                // SAFETY: as above.
                unsafe { self.list.remove(node, State::PassedOver) };
            }
        }
        if units > 0 {
            self.share(units, wakes);
        }
        units > 0
    }
}

/// # Safety
///
/// The gate is alive now. The wakes may end its life.
#[inline(never)]
unsafe fn share_and_wake(gate: *const Gate, units: usize) {
    let mut wakes = Wakes::default();
    // SAFETY: the caller's promise.
    unsafe { (*gate).share(units, &mut wakes) };
    wakes.run();
}

#[inline]
fn grant(node: &Node) {
    node.state.set(State::Granted);
    node.mark.set(0);
}

/// Whether the node's coroutine is ready on an executor other than the current one, and so has
/// not had its chance to claim.
fn awaits_another_executor(node: &Node) -> bool {
    let word = node.waiter.owner.get();
    let is_ready = |scheduler: &scheduler::Scheduler| {
        scheduler
            .table(|table| table.find(word))
            .is_some_and(|entry| entry.task.is(QUEUED) && !entry.task.is(RUNNING))
    };
    scheduler::with_current(|current| current.address.number) != Some(word.executor())
        && scheduler::with_local(word, is_ready) == Some(true)
}

/// # Safety
///
/// `node` is linked into a gate.
unsafe fn leave(node: &Node) {
    // SAFETY: Linked. The gate is not touched once the wakes run.
    let gate = unsafe { &*node.home.get().cast::<Gate>() };
    let units = if node.state.get() == State::Granted {
        node.value.get() as usize
    } else {
        0
    };
    if ptr::eq(node, gate.next.get()) {
        gate.step_past(node);
    }
    // SAFETY: Linked.
    unsafe { gate.list.remove(node, State::Idle) };
    if gate.next.get().is_null() {
        gate.free.set(gate.free.get() + gate.saved.take() + units);
    } else if units + gate.saved.get() > 0 {
        // SAFETY: as above.
        unsafe { share_and_wake(gate, units) };
    }
}

impl Drop for Gate {
    #[inline]
    fn drop(&mut self) {
        if self.contended.is_linked() {
            // SAFETY: Local: only this thread's list takes the gate.
            with_contended(|gates| unsafe { gates.cursor_mut_from_ptr(self).remove() });
        }
    }
}

/// Passes on unclaimed grants: all of them if the current executor has run `dry`, else those that
/// the previous sweep saw too. Returns whether any moved.
#[inline]
pub fn sweep(dry: bool) -> bool {
    needs_sweep() && sweep_contended(dry)
}

/// Whether any grant on this thread may be holding someone up.
#[inline]
pub fn needs_sweep() -> bool {
    !with_contended(|gates| gates.is_empty())
}

#[inline(never)]
fn sweep_contended(dry: bool) -> bool {
    let mut wakes = Wakes::default();
    let mut moved = false;
    let mut gates = with_contended(LinkedList::take);
    while let Some(gate) = gates.pop_front() {
        moved |= gate.revoke(dry, &mut wakes);
        if gate.first_granted().is_some() {
            gate.note_contention();
        }
    }
    wakes.run();
    moved
}
