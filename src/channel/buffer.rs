//! A channel's values, in memory that follows the load.

use std::collections::VecDeque;

/// The most that a bounded channel allocates up front.
const EAGER_BYTES: usize = 1024;
/// A buffer of up to this size is never shrunk.
const SMALL_BYTES: usize = 16 * 1024;
/// How many values of light traffic show that a recurring burst is over.
const PATIENCE: usize = 64;

pub(super) struct Buffer<T> {
    values: VecDeque<T>,
    /// Values taken since a large buffer became nearly empty.
    slack: usize,
    /// It has been shrunk before, so a burst may well come every frame.
    recurring: bool,
}

impl<T> Buffer<T> {
    const SMALL: usize = match SMALL_BYTES.checked_div(size_of::<T>()) {
        Some(count) if count < 16 => 16,
        Some(count) => count,
        None => usize::MAX,
    };

    pub fn new(capacity: Option<usize>) -> Self {
        let eager = capacity.map_or(0, |capacity| {
            capacity.min(EAGER_BYTES / size_of::<T>().max(1)).max(1)
        });
        Buffer {
            values: VecDeque::with_capacity(eager),
            slack: 0,
            recurring: false,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn push(&mut self, value: T) {
        self.values.push_back(value);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let value = self.values.pop_front();
        self.note_pops(1);
        value
    }

    pub fn pop_into(&mut self, into: &mut Vec<T>, count: usize) {
        into.extend(self.values.drain(..count));
        self.note_pops(count);
    }

    pub fn take(&mut self) -> VecDeque<T> {
        std::mem::take(&mut self.values)
    }

    #[inline]
    fn note_pops(&mut self, count: usize) {
        if self.values.capacity() <= Self::SMALL {
            return;
        }
        // However it is drained, the tail of a burst adds up to `low`.
        let (len, low) = (self.values.len(), self.values.capacity() / 16);
        self.slack = if len + count >= low {
            low.saturating_sub(len)
        } else {
            self.slack + count
        };
        if self.slack > low + PATIENCE || len == 0 && !self.recurring {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.values
            .shrink_to((2 * self.values.len()).max(Self::SMALL / 2));
        self.slack = 0;
        self.recurring = true;
    }
}
