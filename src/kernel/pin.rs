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

    /// True only if `poll` would certainly be pending.
    #[inline]
    fn is_waiting(&mut self, _pinned: Pin<&mut P>) -> bool {
        false
    }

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

/// A future that can tell, without being polled, that it is not ready.
///
/// [`select!`](crate::select) takes any future. It leaves such ones out of its draw, which is
/// quicker and changes no odds.
pub trait Peek {
    /// True only if a poll now would certainly be pending.
    fn is_waiting(self: Pin<&mut Self>) -> bool;
}

impl<D: Drive<P>, P> Peek for Wait<D, P> {
    #[inline(always)]
    fn is_waiting(self: Pin<&mut Self>) -> bool {
        let (driver, pinned) = self.parts();
        driver.is_waiting(pinned)
    }
}

impl<F: Peek + Unpin> Peek for &mut F {
    #[inline]
    fn is_waiting(self: Pin<&mut Self>) -> bool {
        Pin::new(&mut **self.get_mut()).is_waiting()
    }
}

impl<F: Peek> Peek for Pin<&mut F> {
    #[inline]
    fn is_waiting(self: Pin<&mut Self>) -> bool {
        self.get_mut().as_mut().is_waiting()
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
                if count > (*nodes).capacity() {
                    (*nodes).grow(count);
                }
                let first = (*nodes).as_mut_ptr();
                (0..count).for_each(|index| first.add(index).write(Node::new()));
                (*nodes).set_len(count);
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
