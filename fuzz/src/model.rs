//! What the runtime's answers are checked against.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

pub enum Effect {
    Sent(u64),
    Received(u64),
    Ended,
}

/// A channel as a plain queue.
///
/// An operation takes effect before it calls a waker, but returns after whatever that waker does.
/// So each notes when it began, and the log is replayed in that order once all have returned.
pub struct Queue {
    pub capacity: usize,
    pub reserved: Cell<usize>,
    clock: Cell<u64>,
    log: RefCell<Vec<(u64, Effect)>>,
    values: RefCell<VecDeque<u64>>,
    /// Above zero between operations once one has unwound, which hides whether it took effect.
    unfinished: Cell<usize>,
}

impl Queue {
    pub fn new(capacity: usize) -> Queue {
        Queue {
            capacity,
            reserved: Cell::new(0),
            clock: Cell::new(0),
            log: RefCell::default(),
            values: RefCell::default(),
            unfinished: Cell::new(0),
        }
    }

    /// Runs one try or one poll, which lists its effects.
    pub fn record<R>(&self, operation: impl FnOnce(&mut Vec<Effect>) -> R) -> R {
        let began = self.clock.replace(self.clock.get() + 1);
        self.unfinished.update(|count| count + 1);
        let mut effects = Vec::new();
        let result = operation(&mut effects);
        self.unfinished.update(|count| count - 1);
        let stamped = effects.into_iter().map(|effect| (began, effect));
        self.log.borrow_mut().extend(stamped);
        result
    }

    /// Checks what has happened so far, and returns the channel's length if that is known.
    pub fn replay(&self) -> Option<usize> {
        if self.unfinished.get() > 0 {
            return None;
        }
        let (mut log, mut values) = (self.log.take(), self.values.borrow_mut());
        log.sort_by_key(|(began, _)| *began);
        for (_, effect) in log {
            match effect {
                Effect::Sent(value) => values.push_back(value),
                Effect::Received(value) => assert_eq!(values.pop_front(), Some(value)),
                Effect::Ended => assert!(values.is_empty(), "a channel ended before its values"),
            }
            assert!(values.len() <= self.capacity);
        }
        Some(values.len())
    }
}

/// A semaphore as a count.
#[derive(Default)]
pub struct Permits {
    pub total: Cell<usize>,
    pub held: Cell<usize>,
    /// The largest request so far. One that is first in line holds up smaller ones.
    pub largest: Cell<usize>,
}

/// What has happened to one coroutine.
#[derive(Default)]
pub struct Life {
    pub cancelled: Cell<bool>,
    pub polling: Cell<bool>,
    pub completed: Cell<bool>,
    pub dropped: Cell<bool>,
}

pub struct Defer<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Defer<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Adds `amount` to a count for as long as the result lives.
pub fn raise(count: &Cell<usize>, amount: usize) -> impl Sized {
    count.update(|count| count + amount);
    Defer(move || count.update(|count| count - amount))
}
