//! A channel's values, in memory that follows the load.

use std::cell::Cell;

use crate::kernel::Ring;

/// The most that a bounded channel allocates up front.
const EAGER_BYTES: usize = 1024;
/// A buffer of up to this size is never shrunk.
const SMALL_BYTES: usize = 16 * 1024;
/// How many values of light traffic show that a recurring burst is over.
const PATIENCE: usize = 64;

pub(super) struct Buffer<T> {
    values: Ring<T>,
    /// Values taken since a large buffer became nearly empty.
    slack: Cell<usize>,
    /// It has been shrunk before, so a burst may well come every frame.
    recurring: Cell<bool>,
}

impl<T> Buffer<T> {
    const SMALL: usize = match SMALL_BYTES.checked_div(size_of::<T>()) {
        Some(count) if count < 16 => 16,
        Some(count) => count,
        None => usize::MAX,
    };

    pub fn new(capacity: Option<usize>) -> Self {
        let values = Ring::new();
        if let Some(capacity) = capacity {
            values.resize(capacity.min(EAGER_BYTES / size_of::<T>().max(1)));
        }
        Buffer {
            values,
            slack: Cell::new(0),
            recurring: Cell::new(false),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub fn push(&self, value: T) {
        self.values.push(value);
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<T> {
        // Trimming first lets a large value go straight to the caller, with no copy kept meanwhile.
        self.trim(self.len().wrapping_sub(1), 1);
        self.values.pop()
    }

    pub fn pop_into(&self, into: &mut Vec<T>, count: usize) {
        into.extend((0..count).map(|_| self.values.pop().expect("each item has its value")));
        self.trim(self.len(), count);
    }

    pub fn take(&self) -> Ring<T> {
        self.values.take()
    }

    /// Notes that taking `count` values leaves `len`.
    #[inline(always)]
    fn trim(&self, len: usize, count: usize) {
        if self.values.capacity() <= Self::SMALL {
            return;
        }
        // However it is drained, the tail of a burst adds up to `low`.
        let low = self.values.capacity() / 16;
        let slack = if len.saturating_add(count) >= low {
            low.saturating_sub(len)
        } else {
            self.slack.get() + count
        };
        self.slack.set(slack);
        if slack > low + PATIENCE || len == 0 && !self.recurring.get() {
            self.values.resize((2 * self.len()).max(Self::SMALL / 4));
            self.slack.set(0);
            self.recurring.set(true);
        }
    }
}
