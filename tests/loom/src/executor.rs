//! An executor cut down to its calls to the inbox. Each method names the code that it stands for.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};

use crate::inbox::{Hook, Inbox, Outlook, Parked};

/// Like an eventfd, it keeps a signal until someone waits. A driver or a host's loop sleeps on one.
#[derive(Clone, Default)]
pub struct Ping(Arc<(Mutex<Pings>, Condvar)>);

#[derive(Default)]
struct Pings {
    pending: bool,
    total: usize,
}

impl Ping {
    pub fn hook(&self) -> Hook {
        let shared = self.0.clone();
        Arc::new(move || {
            let mut pings = shared.0.lock().unwrap();
            pings.pending = true;
            pings.total += 1;
            shared.1.notify_one();
        })
    }

    pub fn wait(&self) {
        let mut pings = self.0.0.lock().unwrap();
        while !mem::take(&mut pings.pending) {
            pings = self.0.1.wait(pings).unwrap();
        }
    }

    pub fn total(&self) -> usize {
        self.0.0.lock().unwrap().total
    }
}

/// A waker on another thread: the remote halves of the vtable in `kernel/waker.rs`.
pub struct Waker {
    inbox: Arc<Inbox>,
    word: usize,
}

impl Waker {
    pub fn duplicate(&self) -> Waker {
        self.inbox.post_wake(None, 1);
        Waker {
            inbox: self.inbox.clone(),
            word: self.word,
        }
    }

    pub fn wake_by_ref(&self) {
        self.inbox.post_wake(Some(self.word), 0);
    }

    /// Returns whether it freed the executor's number, as `discard` does.
    pub fn wake(self) -> bool {
        self.inbox.post_wake(Some(self.word), -1)
    }

    pub fn discard(self) -> bool {
        self.inbox.post_wake(None, -1)
    }
}

pub struct Executor {
    pub inbox: Arc<Inbox>,
    /// The words that the mail has brought so far.
    pub woken: Vec<usize>,
    /// What it would tell `park`.
    pub outlook: Outlook,
    has_host: bool,
    armed: bool,
    driver: Option<Ping>,
}

impl Executor {
    /// `Core::new`.
    pub fn new(on_wake: Option<Hook>) -> Executor {
        let mut executor = Executor {
            inbox: Arc::new(Inbox::new()),
            woken: Vec::new(),
            outlook: Outlook {
                wakers: 0,
                lent: false,
                expecting: false,
            },
            has_host: on_wake.is_some(),
            armed: false,
            driver: None,
        };
        executor.inbox.open(on_wake).unwrap();
        assert!(executor.arm());
        executor
    }

    /// `Core::driver`, with a socket that never has an event.
    pub fn add_driver(&mut self) -> Ping {
        let driver = Ping::default();
        self.inbox.set_interrupt(driver.hook());
        self.has_host = true;
        self.driver.insert(driver).clone()
    }

    /// A coroutine clones its waker, which only this thread counts, and hands it to a new thread.
    pub fn lend<T: 'static>(
        &mut self,
        word: usize,
        f: impl FnOnce(Waker) -> T + 'static,
    ) -> JoinHandle<T> {
        self.outlook.wakers += 1;
        self.outlook.lent = true;
        self.share(word, f)
    }

    /// Hands a new thread a reference to a waker, which nobody counts.
    pub fn share<T: 'static>(
        &self,
        word: usize,
        f: impl FnOnce(Waker) -> T + 'static,
    ) -> JoinHandle<T> {
        let waker = Waker {
            inbox: self.inbox.clone(),
            word,
        };
        thread::spawn(move || f(waker))
    }

    /// `Core::arm`.
    fn arm(&mut self) -> bool {
        if !self.has_host {
            return !self.inbox.has_mail();
        }
        self.armed = self.inbox.arm();
        self.armed
    }

    /// `Scheduler::rouse`. Returns whether it falls to this thread to call the host.
    fn rouse(&mut self) -> bool {
        mem::take(&mut self.armed) && self.inbox.disarm()
    }

    /// A spawn, send or wake by the host, between steps.
    pub fn wake_locally(&mut self) {
        if self.rouse() {
            self.inbox.wake_host();
        }
    }

    /// `Runner::read_mail`.
    fn read_mail(&mut self) {
        if self.inbox.has_mail() {
            let mut words = Vec::new();
            let jobs = self.inbox.collect(&mut words);
            self.woken.extend(words);
            jobs.into_iter().for_each(|job| job());
        }
    }

    /// `Runner::step`. Returns true for `Next::Idle`, and false for `Next::Now`.
    pub fn step(&mut self) -> bool {
        self.rouse();
        self.read_mail();
        self.arm()
    }

    /// `Core::park`.
    fn park(&mut self, timeout: Option<Duration>) -> Parked {
        if let Some(driver) = &self.driver {
            self.inbox.park_in_driver(|| driver.wait());
            return Parked::Woken;
        }
        let wakers = mem::take(&mut self.outlook.wakers);
        self.inbox.park(
            timeout,
            Outlook {
                wakers,
                ..self.outlook
            },
        )
    }

    /// `Executor::try_block_on` a future that ends after this many wakes. Returns false for a deadlock.
    /// Loom never lets a timeout pass, so one stands for a distant timer.
    pub fn block_on(&mut self, wakes: usize, timeout: Option<Duration>) -> bool {
        let host_is_waiting = self.rouse();
        self.read_mail();
        while self.woken.len() < wakes && self.park(timeout) == Parked::Woken {
            self.read_mail();
        }
        // `Runner::hand_back`.
        if host_is_waiting && !self.arm() {
            self.inbox.wake_host();
        }
        self.woken.len() >= wakes
    }

    /// `Core::drop`. Returns whether it freed the executor's number.
    pub fn close(self) -> bool {
        self.inbox.close(self.outlook.wakers, 0).0
    }
}
