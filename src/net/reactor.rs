//! An executor's queue of operating-system events.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::io;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Events, Interest, Token};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::ready::Ready;
use crate::Executor;
use crate::kernel::{Core, Direction, Driver, Hook, with_core};

const WAKER: Token = Token(usize::MAX);
/// How many events one system call fetches.
const BATCH: usize = 512;
const MILLISECOND: Duration = Duration::from_millis(1);

pub(super) struct Reactor {
    poll: RefCell<mio::Poll>,
    /// Out of its cell while events are handed out, which runs wakers.
    events: Cell<Option<Events>>,
    interrupt: Hook,
    table: RefCell<Table>,
    hosted: Cell<bool>,
}

#[derive(Default)]
struct Table {
    /// A map, since one late descriptor would keep a vector from shrinking after a burst.
    entries: HashMap<RawFd, Entry, BuildHasherDefault<Spread>>,
    /// Every descriptor that has a waiter, and some that have had one or are gone.
    suspects: Vec<RawFd>,
}

struct Entry {
    ready: Ready,
    interest: Interest,
    suspected: bool,
}

/// Hashes a descriptor. The system chooses those, so no peer can make them collide.
#[derive(Default)]
struct Spread(u64);

impl Hasher for Spread {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_i32(byte.into()));
    }

    #[inline]
    fn write_i32(&mut self, number: i32) {
        self.0 = (self.0 ^ number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

impl Reactor {
    /// The executor's reactor, which is made on first use.
    pub fn of(core: &Core) -> io::Result<Rc<Reactor>> {
        core.driver(|| {
            let poll = mio::Poll::new()?;
            let waker = mio::Waker::new(poll.registry(), WAKER)?;
            let interrupt: Hook =
                Arc::new(move || waker.wake().expect("an open waker can be written to"));
            let reactor = Reactor {
                poll: RefCell::new(poll),
                events: Cell::new(None),
                interrupt: interrupt.clone(),
                table: RefCell::default(),
                hosted: Cell::new(false),
            };
            Ok((reactor, interrupt))
        })
    }

    /// Notes that someone may wait for `direction`, and watches that if it is not watched yet.
    /// If it is ready by then, an event says so.
    #[inline]
    pub fn watch(&self, fd: RawFd, ready: &Ready, direction: Direction) -> io::Result<()> {
        let table = &mut *self.table.borrow_mut();
        let (source, token, wanted) = (&mut SourceFd(&fd), Token(fd as usize), interest(direction));
        let entry = match table.entries.get_mut(&fd) {
            Some(entry) if entry.ready.is(ready) => entry,
            _ => {
                self.poll
                    .borrow()
                    .registry()
                    .register(source, token, wanted)?;
                let entry = Entry {
                    ready: ready.clone(),
                    interest: wanted,
                    suspected: false,
                };
                table.entries.entry(fd).insert_entry(entry).into_mut()
            }
        };
        let interest = entry.interest | wanted;
        if interest != entry.interest {
            self.poll
                .borrow()
                .registry()
                .reregister(source, token, interest)?;
            entry.interest = interest;
        }
        if !std::mem::replace(&mut entry.suspected, true) {
            table.suspects.push(fd);
        }
        Ok(())
    }

    /// Stops watching a descriptor, which must still be open.
    pub fn forget(&self, fd: RawFd) {
        // It fails only if the system has already forgotten the descriptor.
        let _ = self.poll.borrow().registry().deregister(&mut SourceFd(&fd));
        self.table.borrow_mut().remove(fd);
    }

    /// Fills `events`. The system's own wait counts whole milliseconds, so the last fraction of one
    /// is spent in a finer wait on the queue itself.
    fn fetch(&self, events: &mut Events, timeout: Option<Duration>) {
        let mut poll = self.poll.borrow_mut();
        if let Some(rest) = timeout.filter(|&timeout| !timeout.is_zero() && timeout < MILLISECOND) {
            let rest = Timespec::try_from(rest).expect("under a millisecond fits");
            let mut queue = [PollFd::new(poll.registry(), PollFlags::IN)];
            // A signal only ends the wait early.
            let _ = rustix::event::poll(&mut queue, Some(&rest));
        }
        let whole = timeout
            .map(|time| Duration::new(time.as_secs(), 0) + MILLISECOND * time.subsec_millis());
        match poll.poll(events, whole) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => events.clear(),
            Err(error) => panic!("cannot wait for socket events: {error}"),
        }
    }

    /// Wakes the waiters in `direction`, if the event is for them.
    #[inline]
    fn deliver(&self, event: &Event, direction: Direction) {
        let (open, closed) = match direction {
            Direction::Read => (event.is_readable(), event.is_read_closed()),
            Direction::Write => (event.is_writable(), event.is_write_closed()),
        };
        let ended = closed || event.is_error();
        if !open && !ended {
            return;
        }
        let fd = event.token().0 as RawFd;
        let ready = (self.table.borrow().entries.get(&fd)).map(|entry| entry.ready.clone());
        if let Some(ready) = ready {
            if ended || event.is_priority() {
                ready.note_irregular();
            }
            ready.lane(direction).fire();
            // An error is reported once, so a call in the other direction can take it away.
            if event.is_error() {
                ready.lane(direction).doubt();
            }
        }
    }
}

fn interest(direction: Direction) -> Interest {
    match direction {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        Direction::Read => Interest::READABLE | Interest::PRIORITY,
        #[cfg(not(any(target_os = "linux", target_os = "android")))]
        Direction::Read => Interest::READABLE,
        Direction::Write => Interest::WRITABLE,
    }
}

impl Table {
    fn remove(&mut self, fd: RawFd) {
        self.entries.remove(&fd);
        let enough = 2 * self.entries.len() + 16;
        if self.entries.capacity() > 4 * enough {
            self.entries.shrink_to(enough);
        }
        if self.suspects.capacity() > 4 * enough {
            let suspected = self.entries.iter().filter(|(_, entry)| entry.suspected);
            self.suspects = suspected.map(|(&fd, _)| fd).collect();
        }
    }
}

impl Driver for Reactor {
    fn is_active(&self) -> bool {
        self.hosted.get() || !self.table.borrow().entries.is_empty()
    }

    fn is_awaited(&self) -> bool {
        let table = &mut *self.table.borrow_mut();
        while let Some(fd) = table.suspects.last() {
            if let Some(entry) = table.entries.get_mut(fd) {
                if entry.ready.has_waiters() {
                    return true;
                }
                entry.suspected = false;
            }
            table.suspects.pop();
        }
        false
    }

    fn is_hosted(&self) -> bool {
        self.hosted.get()
    }

    fn remind_host(&self) {
        if self.hosted.get() {
            (self.interrupt)();
        }
    }

    fn poll(&self, mut timeout: Option<Duration>) {
        let mut events = (self.events.take()).unwrap_or_else(|| Events::with_capacity(BATCH));
        // An event comes once, so a waker's panic waits until all are delivered.
        let mut outcome = Ok(());
        let batches = self.table.borrow().entries.len() / BATCH + 1;
        for _ in 0..batches {
            self.fetch(&mut events, timeout.replace(Duration::ZERO));
            let mut count = 0;
            for event in &events {
                count += 1;
                for direction in [Direction::Read, Direction::Write] {
                    let deliver = AssertUnwindSafe(|| self.deliver(event, direction));
                    outcome = outcome.and(panic::catch_unwind(deliver));
                }
            }
            if count < BATCH {
                break;
            }
        }
        self.events.set(Some(events));
        if let Err(payload) = outcome {
            panic::resume_unwind(payload);
        }
    }
}

impl Executor {
    /// One descriptor for a host's loop to wait on, in `poll`, `epoll` or a toolkit's main loop.
    ///
    /// It turns readable when a socket has an event, and whenever
    /// [`on_wake`](crate::Builder::on_wake) would be called. Then call [`tick`](Self::tick); do not
    /// read from it. Timers are not on it: wait no longer than [`Tick::next`](crate::Tick::next) says.
    /// It starts out readable.
    ///
    /// A host that never calls this is asked to step each millisecond while a socket is awaited.
    ///
    /// # Errors
    ///
    /// If the process is out of descriptors.
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        let reactor = self.enter(|| with_core("`descriptor`", Reactor::of))?;
        let descriptor = (reactor.poll.borrow().registry().as_fd()).try_clone_to_owned()?;
        reactor.hosted.set(true);
        reactor.remind_host();
        Ok(descriptor)
    }
}
