//! What is known about whether a descriptor can be read or written, and who waits for that.
//!
//! Each direction has a gate with at most one unit, the *turn*. Only its holder makes a system
//! call, so waiters are served in order and one event wakes one of them.
//!
//! Invariant: while a direction is not `Blocked`, its turn is in the gate or held by a [`Turn`].

use std::cell::Cell;
use std::os::fd::BorrowedFd;
use std::panic::Location;
use std::task::{Context, Poll};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::kernel::{Direction, Gate, Slot, Source, State};

#[derive(Clone, Copy, PartialEq, Default)]
enum Belief {
    /// A call would block, and an event comes when that changes.
    Blocked,
    /// Only a call can tell.
    #[default]
    Unknown,
    /// The system has said so, and nothing has been done since.
    Ready,
}

#[derive(Default)]
struct Side {
    belief: Cell<Belief>,
    /// The turn is in the gate, free or granted.
    offered: Cell<bool>,
    /// The slot has a waiter.
    listening: Cell<bool>,
}

#[derive(Default)]
struct Sides {
    sides: [Side; 2],
    /// The peer has closed, failed or sent urgent data, so a short read may have left something.
    irregular: Cell<bool>,
}

impl State for Sides {
    type Lists = (Gate, Slot, Gate, Slot);
    const WAITS: &'static [&'static str] = &[
        "a socket to be readable",
        "a socket to be readable",
        "a socket to be writable",
        "a socket to be writable",
    ];
}

/// The readiness of one descriptor, shared with the reactors that watch it.
#[derive(Clone)]
pub(super) struct Ready(Source<Sides>);

impl Ready {
    pub fn new(site: &'static Location<'static>) -> Ready {
        let ready = Ready(Source::made_at(Sides::default(), site));
        ready.lane(Direction::Read).offer();
        ready.lane(Direction::Write).offer();
        ready
    }

    #[inline]
    pub fn is(&self, other: &Ready) -> bool {
        self.0.ptr_eq(&other.0)
    }

    pub fn label(&self, label: std::borrow::Cow<'static, str>) {
        self.0.set_label(label);
    }

    #[inline]
    pub fn lane(&self, direction: Direction) -> Lane<'_> {
        let lists = self.0.lists();
        let (gate, slot) = match direction {
            Direction::Read => (&lists.0, &lists.1),
            Direction::Write => (&lists.2, &lists.3),
        };
        Lane {
            gate,
            slot,
            side: &self.0.sides[direction as usize],
            direction,
        }
    }

    pub fn has_waiters(&self) -> bool {
        [Direction::Read, Direction::Write]
            .map(|direction| self.lane(direction))
            .iter()
            .any(|lane| lane.gate.has_waiters() || lane.side.listening.get())
    }

    pub fn note_irregular(&self) {
        self.0.irregular.set(true);
    }

    /// A TCP read has not filled its buffer. That saves the call that would only say "try later".
    #[inline]
    pub fn note_short_read(&self) {
        if !self.0.irregular.get() {
            self.lane(Direction::Read).block();
        }
    }
}

/// One direction of a descriptor.
#[derive(Clone, Copy)]
pub(super) struct Lane<'a> {
    pub gate: &'a Gate,
    slot: &'a Slot,
    side: &'a Side,
    direction: Direction,
}

impl<'a> Lane<'a> {
    #[inline]
    pub fn is_blocked(self) -> bool {
        self.side.belief.get() == Belief::Blocked
    }

    #[inline]
    pub fn block(self) {
        self.side.belief.set(Belief::Blocked);
    }

    /// Notes that the descriptor may be used in a way that is not seen here.
    #[inline]
    pub fn doubt(self) {
        if !self.is_blocked() {
            self.side.belief.set(Belief::Unknown);
        }
    }

    /// Takes in an event. Runs wakers.
    #[inline]
    pub fn fire(self) {
        /// The slot's waiter is woken even if the waker of the gate's panics.
        struct WakeSlot<'a>(Lane<'a>);

        impl Drop for WakeSlot<'_> {
            #[inline]
            fn drop(&mut self) {
                if self.0.side.listening.take() {
                    self.0.slot.wake();
                }
            }
        }

        let _slot = WakeSlot(self);
        self.side.belief.set(Belief::Ready);
        self.offer();
    }

    #[inline]
    fn offer(self) {
        if !self.side.offered.replace(true) {
            self.gate.give(1);
        }
    }

    /// Asks the system whether a call would go through.
    pub fn probe(self, fd: BorrowedFd<'_>) -> bool {
        let flags = match self.direction {
            Direction::Read => PollFlags::IN,
            Direction::Write => PollFlags::OUT,
        };
        let mut fds = [PollFd::from_borrowed_fd(fd, flags)];
        // After an error the call itself is the judge.
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, Some(&Timespec::default())))
            != Ok(0)
    }

    /// Whether a call would go through, by the last event or else by asking.
    pub fn confirm(self, fd: BorrowedFd<'_>) -> bool {
        if self.side.belief.get() == Belief::Unknown {
            self.side.belief.set(match self.probe(fd) {
                true => Belief::Ready,
                false => Belief::Blocked,
            });
        }
        !self.is_blocked()
    }

    /// Holds the turn that the caller has just taken from the gate.
    #[inline]
    pub fn hold(self, fd: BorrowedFd<'a>) -> Turn<'a> {
        self.side.offered.set(false);
        Turn(self, fd)
    }

    /// Takes the turn, unless it is a waiter's.
    #[inline]
    pub fn try_hold(self, fd: BorrowedFd<'a>) -> Option<Turn<'a>> {
        self.gate.try_take(1).ok().map(|()| self.hold(fd))
    }

    /// Waits in the slot, for the `poll_*` methods that have no node.
    #[inline]
    pub fn listen<T>(self, cx: &Context<'_>) -> Poll<T> {
        self.side.listening.set(true);
        self.slot.listen(cx, || !self.is_blocked())
    }
}

/// The right to make a call. Dropping it passes it on, if the descriptor may still be ready.
pub(super) struct Turn<'a>(Lane<'a>, BorrowedFd<'a>);

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        let Turn(lane, fd) = *self;
        // A waiter that is woken for nothing loses its place, so it is worth a call to be sure.
        if !lane.is_blocked() && (!lane.gate.has_waiters() || lane.confirm(fd)) {
            lane.offer();
        }
    }
}
