//! The one future that pins a field, so that the floors above need no pin projection.

use std::cell::UnsafeCell;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use smallvec::SmallVec;

use super::budget;
use super::node::Node;

/// The movable half of a [`Wait`], which polls the pinned half.
pub trait Drive<P> {
    type Output;

    fn poll(&mut self, pinned: Pin<&mut P>, cx: &mut Context<'_>) -> Poll<Self::Output>;

    /// Called when the future is dropped, before either half is.
    #[inline]
    fn release(&mut self, _pinned: Pin<&mut P>) {}
}

/// A future made of a pinned `P` and its driver. `P` is dropped first.
#[must_use = "futures do nothing unless awaited"]
pub struct Wait<D: Drive<P>, P = Node> {
    pinned: P,
    driver: D,
}

impl<D: Drive<P>, P> Wait<D, P> {
    #[inline]
    pub(crate) fn new(driver: D, pinned: P) -> Self {
        Wait { pinned, driver }
    }

    #[inline]
    pub(crate) fn parts(self: Pin<&mut Self>) -> (&mut D, Pin<&mut P>) {
        // SAFETY: `pinned` is only ever reached through `Pin`, in `drop` too, and `driver` never is.
        unsafe {
            let this = self.get_unchecked_mut();
            (&mut this.driver, Pin::new_unchecked(&mut this.pinned))
        }
    }
}

impl<D: Drive<P>, P> Future for Wait<D, P> {
    type Output = D::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<D::Output> {
        let (driver, pinned) = self.parts();
        driver.poll(pinned, cx)
    }
}

impl<D: Drive<P>, P> Drop for Wait<D, P> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a value that is being dropped never moves again.
        self.driver
            .release(unsafe { Pin::new_unchecked(&mut self.pinned) });
    }
}

impl<D: Drive<P>, P> fmt::Debug for Wait<D, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wait").finish_non_exhaustive()
    }
}

struct Operation<F>(F);

impl<T, F: FnMut(Pin<&Node>, &mut Context<'_>) -> Poll<T>> Drive<Node> for Operation<F> {
    type Output = T;

    #[inline(always)]
    fn poll(&mut self, node: Pin<&mut Node>, cx: &mut Context<'_>) -> Poll<T> {
        budget::metered(
            cx,
            #[inline(always)]
            |cx| (self.0)(node.into_ref(), cx),
        )
    }
}

/// A future with one watch node, which counts against the coroutine's budget.
#[inline(always)]
pub fn wait<T>(
    poll: impl FnMut(Pin<&Node>, &mut Context<'_>) -> Poll<T>,
) -> impl Future<Output = T> {
    Wait::new(Operation(poll), Node::new())
}

/// Pins both halves of a pinned pair.
#[inline]
pub fn split<A, B>(pair: Pin<&mut (A, B)>) -> (Pin<&mut A>, Pin<&mut B>) {
    // SAFETY: a tuple is `Unpin` only if both halves are, and has no destructor that could move them.
    unsafe {
        let (a, b) = pair.get_unchecked_mut();
        (Pin::new_unchecked(a), Pin::new_unchecked(b))
    }
}

/// The nodes of a wait on several watches. Up to eight need no allocation.
pub struct Nodes(UnsafeCell<SmallVec<[Node; 8]>>);

impl Nodes {
    #[inline]
    pub fn new() -> Nodes {
        Nodes(UnsafeCell::new(SmallVec::new()))
    }

    /// The nodes. The first call makes `count` of them.
    #[inline]
    pub fn get(self: Pin<&mut Self>, count: usize) -> PinnedNodes<'_> {
        let nodes = self.into_ref().get_ref().0.get();
        // SAFETY: Linked: the vector changes only while it is empty, so no node moves, and it drops
        // its nodes in place. The `&mut` on `self` rules out another borrow.
        unsafe {
            if (*nodes).is_empty() {
                (*nodes).extend((0..count).map(|_| Node::new()));
            }
            PinnedNodes(&*nodes)
        }
    }
}

#[derive(Clone, Copy)]
pub struct PinnedNodes<'a>(&'a [Node]);

impl<'a> PinnedNodes<'a> {
    #[inline]
    pub fn at(self, index: usize) -> Pin<&'a Node> {
        // SAFETY: see `Nodes::get`.
        unsafe { Pin::new_unchecked(&self.0[index]) }
    }
}
