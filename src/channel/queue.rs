//! What the two halves of a queue channel share: a buffer between two gates.
//!
//! The item gate has a unit for each value in the buffer, and the slot gate one for each free place.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::buffer::Buffer;
use crate::kernel::{Gate, Node, Signal, Source, State, Wakes};

pub(super) struct Queue<T> {
    buffer: Buffer<T>,
    pub capacity: Option<usize>,
    pub senders: Cell<usize>,
    pub receivers: Cell<usize>,
    /// Slots that permits hold. Receivers see no end while one could still be filled.
    reserved: Cell<usize>,
}

impl<T> State for Queue<T> {
    type Lists = (Gate, Gate, Signal);
    const WAITS: &'static [&'static str] = &[
        "a value from an empty channel",
        "room in a full channel",
        "a channel to close",
    ];
}

impl<T> Queue<T> {
    #[track_caller]
    pub fn new(capacity: Option<usize>) -> Source<Queue<T>> {
        let buffer = Buffer::new(capacity);
        let queue = Source::new(Queue {
            buffer,
            capacity,
            senders: Cell::new(0),
            receivers: Cell::new(0),
            reserved: Cell::new(0),
        });
        queue.items().serve_receivers();
        queue.slots().give(capacity.unwrap_or(usize::MAX));
        queue
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }
}

impl<T> Source<Queue<T>> {
    #[inline]
    pub(super) fn items(&self) -> &Gate {
        &self.lists().0
    }

    #[inline]
    pub(super) fn slots(&self) -> &Gate {
        &self.lists().1
    }

    #[inline]
    pub(super) fn closing(&self) -> &Signal {
        &self.lists().2
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.slots().is_closed()
    }

    /// Fills a slot that the caller has taken.
    #[inline(always)]
    pub(super) fn push(&self, value: T) {
        self.buffer.push(value);
        self.items().give(1);
    }

    /// Removes the value for an item that the caller has taken.
    #[inline(always)]
    pub(super) fn pop(&self) -> Option<T> {
        let value = self.buffer.pop();
        self.vacate(1);
        value
    }

    pub(super) fn pop_into(&self, into: &mut Vec<T>, count: usize) {
        self.buffer.pop_into(into, count);
        self.vacate(count);
    }

    #[inline(always)]
    fn vacate(&self, slots: usize) {
        if self.is_closed() {
            self.close()
        } else {
            self.slots().give(slots)
        }
    }

    #[inline(always)]
    pub(super) fn poll_recv(&self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<Option<T>> {
        match self.items().poll_take(node, cx, 1) {
            Poll::Ready(true) => Poll::Ready(self.pop()),
            Poll::Ready(false) => Poll::Ready(None),
            Poll::Pending => Poll::Pending,
        }
    }

    /// Keeps a slot that the caller has taken, for a later `redeem`.
    #[inline]
    pub(super) fn reserve(&self) {
        self.reserved.set(self.reserved.get() + 1);
    }

    /// Fills a reserved slot, or gives it back.
    #[inline]
    pub(super) fn redeem(&self, value: Option<T>) {
        self.reserved.set(self.reserved.get() - 1);
        match value.filter(|_| self.receivers.get() > 0) {
            Some(value) if self.is_closed() => {
                self.push(value);
                self.close();
            }
            Some(value) => self.push(value),
            None => self.vacate(1),
        }
    }

    /// Refuses new sends, and tells receivers of the end once nothing more can come.
    #[inline(never)]
    pub(super) fn close(&self) {
        let mut wakes = Wakes::default();
        self.slots().close(&mut wakes);
        match (self.reserved.get(), self.len()) {
            (0, 0) => self.items().close(&mut wakes),
            (0, _) => self.items().drain(),
            _ => {}
        }
        self.closing().set(&mut wakes);
        wakes.run();
    }

    pub(super) fn drop_sender(&self) {
        if self.senders.replace(self.senders.get() - 1) == 1 {
            self.close();
        }
    }

    pub(super) fn drop_receiver(&self) {
        if self.receivers.replace(self.receivers.get() - 1) == 1 {
            // Dropped last: their destructors may use the channel.
            let _values = self.buffer.take();
            self.close();
        }
    }

    pub(super) fn debug(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("len", &self.len())
            .field("capacity", &self.capacity)
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

/// The methods that both halves have.
macro_rules! common_methods {
    () => {
        /// Closes the channel for all senders. Receivers still drain it.
        pub fn close(&self) {
            self.queue.close();
        }

        /// Whether sends are refused.
        #[inline]
        pub fn is_closed(&self) -> bool {
            self.queue.is_closed()
        }

        /// A watch that is ready once the channel is closed, drained or not.
        #[inline]
        pub fn closed(&self) -> Watch<'_> {
            Watch::signal(self.queue.closing())
        }

        /// How many values are queued.
        #[inline]
        pub fn len(&self) -> usize {
            self.queue.len()
        }

        /// Whether no values are queued.
        #[inline]
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The most values that it can hold, or `None` if it is unbounded.
        pub fn capacity(&self) -> Option<usize> {
            self.queue.capacity
        }

        /// How many senders there are.
        #[inline]
        pub fn sender_count(&self) -> usize {
            self.queue.senders.get()
        }

        /// How many receivers there are.
        #[inline]
        pub fn receiver_count(&self) -> usize {
            self.queue.receivers.get()
        }

        /// Whether both belong to one channel.
        pub fn same_channel(&self, other: &Self) -> bool {
            self.queue.ptr_eq(&other.queue)
        }

        /// Names the channel in dumps and deadlock reports.
        pub fn label(&self, label: impl Into<std::borrow::Cow<'static, str>>) {
            self.queue.set_label(label.into());
        }
    };
}

pub(super) use common_methods;
