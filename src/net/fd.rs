//! Waiting on any descriptor. Every socket of this module is one of these inside.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::panic::Location;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};

use smallvec::SmallVec;

use super::reactor::Reactor;
use super::ready::{Lane, Ready};
use crate::kernel::{self, Direction, Node, Readiness, budget, with_core};
use crate::watch::Watch;

/// Where in the user's code a socket was made.
pub(super) type Site = &'static Location<'static>;

/// Any file descriptor that the system can poll: a pipe, a terminal, a child's output, an `eventfd`.
///
/// ```
/// use std::io::Write;
/// use rondel::net::Fd;
///
/// let (reader, mut writer) = std::io::pipe()?;
/// let reader = Fd::new(reader)?;
/// std::thread::spawn(move || writer.write_all(b"!"));
///
/// let mut buffer = [0; 8];
/// assert_eq!(rondel::block_on(reader.read(&mut buffer))?, 1);
/// # Ok::<_, std::io::Error>(())
/// ```
///
/// A regular file is always ready, so reading one blocks the thread for as long as the disk takes.
pub struct Fd<T> {
    // Dropped first, while the descriptor is open.
    watchers: Watchers,
    pub(super) kind: Kind,
    pub(super) io: T,
}

/// Which calls read and write the descriptor.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tcp,
    Socket,
    File,
}

/// The reactors that watch a descriptor: one for each executor in which it has had to wait.
struct Watchers {
    fd: RawFd,
    ready: Ready,
    reactors: RefCell<SmallVec<[Weak<Reactor>; 1]>>,
    /// Why a watch could not wait. The next call that would block gives this instead.
    failure: Cell<Option<io::Error>>,
}

impl Watchers {
    /// Has the current executor watch for `direction`.
    fn enlist(&self, direction: Direction) -> io::Result<()> {
        with_core("waiting on a socket", |core| {
            let reactor = Reactor::of(core)?;
            reactor.watch(self.fd, &self.ready, direction)?;
            let mut reactors = self.reactors.borrow_mut();
            if !reactors
                .iter()
                .any(|known| known.as_ptr() == Rc::as_ptr(&reactor))
            {
                reactors.retain(|known| known.strong_count() > 0);
                reactors.push(Rc::downgrade(&reactor));
            }
            drop(reactors);
            core.announce_driver();
            Ok(())
        })
    }
}

impl Drop for Watchers {
    fn drop(&mut self) {
        for reactor in self.reactors.get_mut().iter().filter_map(Weak::upgrade) {
            reactor.forget(self.fd);
        }
    }
}

impl<T: AsFd> Fd<T> {
    /// Makes `io` non-blocking, and wraps it.
    ///
    /// That mode is shared with every duplicate of the descriptor, and stays. So read a standard
    /// input that is a terminal in [`unblock`](crate::thread::unblock) instead.
    #[track_caller]
    pub fn new(io: T) -> io::Result<Fd<T>> {
        rustix::io::ioctl_fionbio(&io, true)?;
        Ok(Fd::adopt(io, Kind::File, Location::caller()))
    }

    /// Wraps a descriptor that is non-blocking already.
    pub(super) fn adopt(io: T, kind: Kind, site: Site) -> Fd<T> {
        let watchers = Watchers {
            fd: io.as_fd().as_raw_fd(),
            ready: Ready::new(site),
            reactors: RefCell::default(),
            failure: Cell::new(None),
        };
        Fd { watchers, kind, io }
    }

    /// What is wrapped.
    pub fn get_ref(&self) -> &T {
        self.lane(Direction::Read).doubt();
        self.lane(Direction::Write).doubt();
        &self.io
    }

    /// Stops watching, and gives back what is wrapped. It is still non-blocking.
    pub fn into_inner(self) -> T {
        self.io
    }

    /// Names the descriptor in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.watchers.ready.label(label.into());
    }

    /// A watch that is ready while a read would not block: there is data, the end or an error.
    pub fn readable(&self) -> Watch<'_> {
        Watch::io(self, Direction::Read)
    }

    /// A watch that is ready while a write would not block: there is room or an error.
    pub fn writable(&self) -> Watch<'_> {
        Watch::io(self, Direction::Write)
    }

    /// Calls `read`, and again each time the descriptor turns readable, until it gives anything
    /// but [`WouldBlock`](ErrorKind::WouldBlock). It must give that only when the system has.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has made no call that succeeded.
    pub fn read_with<R>(
        &self,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.call(Direction::Read, read)
    }

    /// Like [`read_with`](Self::read_with), each time the descriptor turns writable.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has made no call that succeeded.
    pub fn write_with<R>(
        &self,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.call(Direction::Write, write)
    }

    pub(super) fn erase(self) -> Fd<OwnedFd>
    where
        T: Into<OwnedFd>,
    {
        Fd {
            watchers: self.watchers,
            kind: self.kind,
            io: self.io.into(),
        }
    }

    #[inline]
    pub(super) fn ready(&self) -> &Ready {
        &self.watchers.ready
    }

    #[inline]
    fn lane(&self, direction: Direction) -> Lane<'_> {
        self.ready().lane(direction)
    }

    /// Makes the call unless it is known to block. `None` if it would.
    #[inline]
    fn attempt<R>(
        &self,
        lane: Lane<'_>,
        call: &mut impl FnMut(&T) -> io::Result<R>,
    ) -> Option<io::Result<R>> {
        if lane.is_blocked() {
            return None;
        }
        lane.doubt();
        let result = uninterrupted(|| call(&self.io));
        if would_block(&result) {
            lane.block();
            return None;
        }
        Some(result)
    }

    /// Waits its turn, and makes the call until it does not block.
    #[inline]
    fn call<R>(
        &self,
        direction: Direction,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        kernel::wait(move |node, cx| {
            let lane = self.lane(direction);
            while lane.gate.poll_take(node, cx, 1).is_ready() {
                let _turn = lane.hold(self.io.as_fd());
                if let Some(result) = self.attempt(lane, &mut call) {
                    return Poll::Ready(result);
                }
            }
            match self.watchers.enlist(direction) {
                Ok(()) => Poll::Pending,
                Err(error) => {
                    node.leave();
                    Poll::Ready(Err(error))
                }
            }
        })
    }

    /// The same for a caller that has no node, and is the only one in its direction.
    #[inline]
    pub(super) fn poll_call<R>(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        budget::metered(cx, |cx| {
            let lane = self.lane(direction);
            if let Some(result) = self.attempt(lane, &mut call) {
                return Poll::Ready(result);
            }
            self.watchers.enlist(direction)?;
            lane.listen(cx)
        })
    }

    /// Makes the call once, whatever the last event said.
    pub(super) fn try_call<R>(
        &self,
        direction: Direction,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let lane = self.lane(direction);
        let _turn = lane.try_hold(self.io.as_fd());
        lane.doubt();
        let result = uninterrupted(|| call(&self.io));
        if would_block(&result) {
            lane.block();
            return self.watchers.failure.take().map_or(result, Err);
        }
        result
    }

    /// Enlists for a watch. One that cannot wait is ready, and leaves the error to the next call.
    fn can_wait(&self, direction: Direction) -> bool {
        (self.watchers.enlist(direction))
            .map_err(|error| self.watchers.failure.set(Some(error)))
            .is_ok()
    }

    fn wait(&self, direction: Direction, node: &Node) -> Poll<()> {
        if self.can_wait(direction) {
            return Poll::Pending;
        }
        node.leave();
        Poll::Ready(())
    }
}

#[inline]
fn uninterrupted<R>(mut call: impl FnMut() -> io::Result<R>) -> io::Result<R> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

#[inline]
fn would_block<R>(result: &io::Result<R>) -> bool {
    matches!(result, Err(error) if error.kind() == ErrorKind::WouldBlock)
}

impl<T: AsFd> Readiness for Fd<T> {
    fn is_ready(&self, direction: Direction) -> bool {
        self.lane(direction).probe(self.io.as_fd())
    }

    fn is_ready_for(&self, direction: Direction, node: &Node) -> bool {
        let lane = self.lane(direction);
        // If another watch wins, this one is never polled, and must still hear of its event.
        lane.gate.is_ready_for(node) && lane.confirm(self.io.as_fd()) || !self.can_wait(direction)
    }

    fn poll_ready(&self, direction: Direction, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        let (lane, fd) = (self.lane(direction), self.io.as_fd());
        while lane.gate.poll_ready(node, cx).is_ready() {
            if lane.confirm(fd) {
                lane.doubt();
                return Poll::Ready(());
            }
            drop(lane.try_hold(fd));
        }
        self.wait(direction, &node)
    }

    fn poll_seen(&self, direction: Direction, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        let (lane, fd) = (self.lane(direction), self.io.as_fd());
        if lane.gate.is_ready() && !lane.confirm(fd) {
            drop(lane.try_hold(fd));
        }
        if lane.gate.poll_seen(node, cx).is_ready() {
            lane.doubt();
            return Poll::Ready(());
        }
        self.wait(direction, &node)
    }
}

impl<T: AsFd> AsFd for Fd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get_ref().as_fd()
    }
}

impl<T: AsFd> AsRawFd for Fd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

/// What is wrapped is never pinned.
impl<T> Unpin for Fd<T> {}

impl<T: fmt::Debug> fmt::Debug for Fd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fd").field(&self.io).finish()
    }
}
