//! A channel for a current value. Every receiver sees the latest, and may miss those in between.
//!
//! ```
//! rondel::block_on(async {
//!     let (volume, mut knob) = rondel::channel::latest(5);
//!     volume.send(6).unwrap();
//!     volume.send(7).unwrap();
//!     drop(volume);
//!     assert_eq!(knob.recv().await, Some(7));
//!     assert_eq!(knob.recv().await, None);
//!     assert_eq!(knob.get(), 7);
//! });
//! ```

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell, RefMut};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use super::error::{RecvError, SendError};
use crate::kernel::{Node, Signal, Source, State, wait};
use crate::watch::Watch;

struct Shared<T> {
    value: RefCell<T>,
    senders: Cell<usize>,
    receivers: Cell<usize>,
}

impl<T> Shared<T> {
    #[track_caller]
    fn read(&self) -> Ref<'_, T> {
        self.value.try_borrow().expect("a latest value cannot be read inside its own `modify`: use the reference which that gives")
    }
}

impl<T> State for Shared<T> {
    /// The first is pulsed by each send, and set when no sender is left. The second is set while
    /// there is no receiver.
    type Lists = (Signal, Signal);
    const WAITS: &'static [&'static str] = &[
        "a new latest value",
        "the receivers of a latest value to go",
    ];
}

/// A channel for a current value, which starts as `initial`. That counts as seen.
#[track_caller]
pub fn latest<T>(initial: T) -> (Sender<T>, Receiver<T>) {
    let sender = Sender(Source::new(Shared {
        value: RefCell::new(initial),
        senders: Cell::new(1),
        receivers: Cell::new(0),
    }));
    let receiver = sender.subscribe();
    (sender, receiver)
}

/// Replaces the value of a [`latest`] channel.
pub struct Sender<T>(Source<Shared<T>>);

/// Reads the value of a [`latest`] channel. Each clone keeps its own record of what it has seen.
pub struct Receiver<T> {
    shared: Source<Shared<T>>,
    seen: u64,
}

impl<T> Sender<T> {
    /// Replaces the value and wakes the receivers. Gives `value` back if there are none.
    #[track_caller]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.replace(value);
        Ok(())
    }

    /// Replaces the value, with or without receivers, and gives the old one.
    #[track_caller]
    pub fn replace(&self, value: T) -> T {
        self.modify(|old| mem::replace(old, value))
    }

    /// Changes the value in place, with or without receivers, and wakes them.
    ///
    /// # Panics
    ///
    /// Inside `modify` or `with` of the same channel.
    #[track_caller]
    pub fn modify<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let value: Result<RefMut<'_, T>, _> = self.0.value.try_borrow_mut();
        let output = change(
            &mut value.expect("a latest value cannot be changed inside its own `with` or `modify`"),
        );
        self.0.lists().0.pulse();
        output
    }

    /// A copy of the value.
    #[track_caller]
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.0.read().clone()
    }

    /// A new receiver, which has seen the present value.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.0, self.0.lists().0.version())
    }

    /// Whether there are no receivers.
    pub fn is_closed(&self) -> bool {
        self.0.receivers.get() == 0
    }

    /// A watch that is ready while there are no receivers.
    pub fn closed(&self) -> Watch<'_> {
        Watch::signal(&self.0.lists().1)
    }

    /// Names the channel in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.0.set_label(label.into());
    }
}

impl<T> Receiver<T> {
    fn new(shared: &Source<Shared<T>>, seen: u64) -> Self {
        shared.receivers.set(shared.receivers.get() + 1);
        shared.lists().1.reset();
        Receiver {
            shared: shared.clone(),
            seen,
        }
    }

    /// A copy of the value. It does not count as seen.
    #[track_caller]
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    /// Calls `read` with the value. It does not count as seen.
    #[track_caller]
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&self.shared.read())
    }

    /// Whether there is a value that this receiver has not seen.
    pub fn has_changed(&self) -> bool {
        self.shared.lists().0.version() != self.seen
    }

    /// Counts the present value as seen.
    pub fn mark_seen(&mut self) {
        self.seen = self.shared.lists().0.version();
    }

    fn poll_changed(&mut self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<Result<(), RecvError>> {
        ready!(self.shared.lists().0.poll(node, cx, self.seen));
        let changed = self.has_changed();
        self.mark_seen();
        Poll::Ready(if changed { Ok(()) } else { Err(RecvError) })
    }

    /// Waits for a value that this receiver has not seen, and counts it as seen. Fails if none can
    /// come, because the senders are gone.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has counted nothing as seen.
    pub fn changed(&mut self) -> impl Future<Output = Result<(), RecvError>> {
        wait(|node, cx| self.poll_changed(node, cx))
    }

    /// Like [`changed`](Self::changed), and gives a copy of the value.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has counted nothing as seen.
    pub fn recv(&mut self) -> impl Future<Output = Option<T>>
    where
        T: Clone,
    {
        wait(|node, cx| {
            self.poll_changed(node, cx)
                .map(|changed| changed.ok().map(|()| self.get()))
        })
    }

    /// A watch that is ready when [`changed`](Self::changed) would not wait.
    pub fn readable(&self) -> Watch<'_> {
        Watch::signal_since(&self.shared.lists().0, self.seen)
    }

    /// Whether the senders are gone.
    pub fn is_closed(&self) -> bool {
        self.shared.senders.get() == 0
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.set(self.0.senders.get() + 1);
        Sender(self.0.clone())
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Receiver::new(&self.shared, self.seen)
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.0.senders.replace(self.0.senders.get() - 1) == 1 {
            self.0.lists().0.set_and_wake();
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        if self
            .shared
            .receivers
            .replace(self.shared.receivers.get() - 1)
            == 1
        {
            self.shared.lists().1.set_and_wake();
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("value", &self.0.value)
            .finish()
    }
}

impl<T: fmt::Debug> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("value", &self.shared.value)
            .field("has_changed", &self.has_changed())
            .finish()
    }
}
