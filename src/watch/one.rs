//! One readiness event.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::kernel::{self, Deadline, Drive, Gate, Latch, Node, Signal, TaskId, Wait, budget};

/// One readiness event: a channel can be read or written, a coroutine has ended, a time has come,
/// an event is set, a socket is ready.
///
/// Await it, or pass it to [`wait_any`](crate::wait_any) or [`wait_all`](crate::wait_all). Waiting
/// allocates nothing.
///
/// # Cancel safety
///
/// A watch consumes nothing, so dropping it loses nothing.
#[derive(Clone)]
#[must_use = "a watch does nothing unless awaited"]
pub struct Watch<'a> {
    on: On<'a>,
    _local: PhantomData<*const ()>,
}

#[derive(Clone)]
enum On<'a> {
    Gate(&'a Gate),
    /// With the version that a pulse must outdate.
    Signal(&'a Signal, u64),
    Exit(TaskId),
    Timer(Deadline),
    /// It stays set for as long as the watch lives, once it is.
    Latch(&'a Arc<Latch>),
    Ready,
    #[cfg(feature = "net")]
    Io(&'a dyn kernel::Readiness, kernel::Direction),
}

impl<'a> Watch<'a> {
    #[inline]
    fn new(on: On<'a>) -> Self {
        Watch {
            on,
            _local: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn gate(gate: &'a Gate) -> Self {
        Watch::new(On::Gate(gate))
    }

    /// Ready while the signal is set, or once it is pulsed.
    #[inline]
    pub(crate) fn signal(signal: &'a Signal) -> Self {
        Watch::signal_since(signal, signal.version())
    }

    #[inline]
    pub(crate) fn signal_since(signal: &'a Signal, version: u64) -> Self {
        Watch::new(On::Signal(signal, version))
    }

    #[inline]
    pub(crate) fn exit(id: TaskId) -> Self {
        Watch::new(On::Exit(id))
    }

    #[inline]
    pub(crate) fn timer(deadline: Deadline) -> Self {
        Watch::new(On::Timer(deadline))
    }

    #[inline]
    pub(crate) fn latch(latch: &'a Arc<Latch>) -> Self {
        Watch::new(On::Latch(latch))
    }

    #[inline]
    pub(crate) fn ready() -> Self {
        Watch::new(On::Ready)
    }

    #[cfg(feature = "net")]
    pub(crate) fn io(source: &'a dyn kernel::Readiness, direction: kernel::Direction) -> Self {
        Watch::new(On::Io(source, direction))
    }

    /// Whether the event holds now.
    #[inline]
    pub fn is_ready(&self) -> bool {
        match self.on {
            On::Gate(gate) => gate.is_ready(),
            On::Signal(signal, version) => signal.is_ready(version),
            On::Exit(id) => kernel::is_finished(id),
            On::Timer(deadline) => deadline.has_passed(),
            On::Latch(latch) => latch.is_set(),
            On::Ready => true,
            #[cfg(feature = "net")]
            On::Io(source, direction) => source.is_ready(direction),
        }
    }

    /// Whether `poll` would be ready.
    #[inline(always)]
    pub(super) fn is_ready_for(&mut self, node: &Node) -> bool {
        match &mut self.on {
            On::Gate(gate) => gate.is_ready_for(node),
            On::Signal(signal, version) => signal.is_ready(*version) || node.has_fired(),
            On::Exit(id) => kernel::is_finished(*id),
            On::Timer(deadline) => deadline.is_ready_for(node),
            On::Latch(latch) => latch.is_set(),
            On::Ready => true,
            #[cfg(feature = "net")]
            On::Io(source, direction) => source.is_ready_for(*direction, node),
        }
    }

    #[inline(always)]
    pub(crate) fn poll(&mut self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        match &mut self.on {
            On::Gate(gate) => gate.poll_ready(node, cx),
            On::Signal(signal, version) => signal.poll(node, cx, *version),
            On::Exit(id) => kernel::poll_exit(*id, node, cx),
            On::Timer(deadline) => deadline.poll(node, cx),
            On::Latch(latch) => latch.poll_node(node, cx),
            On::Ready => Poll::Ready(()),
            #[cfg(feature = "net")]
            On::Io(source, direction) => source.poll_ready(*direction, node, cx),
        }
    }

    /// Like `poll`, but ready if the event has held at any time since the first call. Such a node
    /// holds up no other waiter, however late it is polled again.
    pub(super) fn poll_seen(&mut self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        match self.on {
            On::Gate(gate) => gate.poll_seen(node, cx),
            #[cfg(feature = "net")]
            On::Io(source, direction) => source.poll_seen(direction, node, cx),
            _ => self.poll(node, cx),
        }
    }
}

/// The future of an awaited [`Watch`].
pub type WatchFuture<'a> = Wait<Watch<'a>>;

impl Drive<Node> for Watch<'_> {
    type Output = ();

    #[inline]
    fn poll(&mut self, node: Pin<&mut Node>, cx: &mut Context<'_>) -> Poll<()> {
        budget::metered(cx, |cx| Watch::poll(self, node.into_ref(), cx))
    }

    #[inline]
    fn is_waiting(&mut self, node: Pin<&mut Node>) -> bool {
        !self.is_ready_for(&node)
    }
}

impl<'a> IntoFuture for Watch<'a> {
    type Output = ();
    type IntoFuture = WatchFuture<'a>;

    #[inline]
    fn into_future(self) -> WatchFuture<'a> {
        Wait::new(self, Node::new())
    }
}

impl fmt::Debug for Watch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch")
            .field("is_ready", &self.is_ready())
            .finish()
    }
}
