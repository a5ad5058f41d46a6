//! What other threads leave for an executor, and the handshakes that make it look.
//!
//! An executor that is not running coroutines is either *parked* inside `block_on`, or *armed*:
//! it has told its host to wait. Whoever posts first ends either state, once.
//!
//! This file stands alone, so that `tests/loom` can check it as it is.

use std::collections::BTreeSet;
use std::mem;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use super::sync::{AtomicU8, Condvar, Mutex, MutexGuard, Ordering};

pub type Hook = Arc<dyn Fn() + Send + Sync>;
pub type Job = Box<dyn FnOnce() + Send>;

const QUIET: u8 = 0;
const MAIL: u8 = 1;
const ARMED: u8 = 2;

/// Serves one executor after another: a waker can outlive the one that it was made for.
pub struct Inbox {
    /// Lets a busy executor skip the lock. `MAIL` is stored only under the lock.
    state: AtomicU8,
    mail: Mutex<Mail>,
    bell: Condvar,
}

#[derive(Default)]
struct Mail {
    open: bool,
    /// Counts the executors served, so that a stale `Remote` does not reach a later one.
    tenant: u64,
    /// Carries over to the next executor, so that task ids are never reused.
    next_serial: u64,
    words: Vec<usize>,
    /// How many words were left by the last removal of repeats.
    distinct: usize,
    jobs: Vec<Job>,
    /// Clones less drops of its wakers, but for what the executor has yet to add from its own thread.
    wakers: isize,
    cloned_abroad: bool,
    remotes: usize,
    parked: Option<Place>,
    on_wake: Option<Hook>,
    interrupt: Option<Hook>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Bell,
    Driver,
}

/// How a park ended.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Parked {
    /// There may be something to do.
    Woken,
    /// Nothing exists that could end the wait.
    Hopeless,
}

/// What only the executor's thread knows about who could still wake it.
#[derive(Clone, Copy)]
pub struct Outlook {
    /// Waker clones less drops on that thread since the last park.
    pub wakers: isize,
    /// Whether a live coroutine's waker was ever cloned on that thread.
    pub lent: bool,
    /// Whether work is out that is sure to end in a wake.
    pub expecting: bool,
}

impl Inbox {
    pub fn new() -> Inbox {
        Inbox {
            state: AtomicU8::new(QUIET),
            mail: Mutex::new(Mail::default()),
            bell: Condvar::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the inbox to a new executor, and returns its first serial number. `None` if it is in use.
    pub fn open(&self, on_wake: Option<Hook>) -> Option<u64> {
        let mut mail = self.lock();
        if mem::replace(&mut mail.open, true) {
            return None;
        }
        mail.on_wake = on_wake;
        self.state.store(QUIET, Ordering::Release);
        Some(mail.next_serial)
    }

    /// Ends the executor's use. Returns whether no waker is left, and what it still held: dropping
    /// that runs user code.
    pub fn close(&self, wakers: isize, next_serial: u64) -> (bool, impl Sized + use<>) {
        let mut mail = self.lock();
        let wakers = mail.wakers + wakers;
        let next = Mail {
            tenant: mail.tenant + 1,
            next_serial,
            wakers,
            ..Mail::default()
        };
        (wakers == 0, mem::replace(&mut *mail, next))
    }

    /// Posts a wake, if any, and adds to the count of wakers. Returns true for the drop of a
    /// closed inbox's last waker.
    pub fn post_wake(&self, word: Option<usize>, wakers: isize) -> bool {
        let mut mail = self.lock();
        mail.wakers += wakers;
        if !mail.open {
            return wakers < 0 && mail.wakers == 0;
        }
        mail.cloned_abroad |= wakers > 0;
        if let Some(word) = word {
            mail.push(word);
            self.deliver(mail);
        } else if mail.wakers == 0 {
            self.unpark(mail);
        }
        false
    }

    /// Hands the job back if that executor is gone.
    pub fn post_job(&self, tenant: u64, job: Job) -> Result<(), Job> {
        let mut mail = self.lock();
        if mail.tenant != tenant {
            return Err(job);
        }
        mail.jobs.push(job);
        self.deliver(mail);
        Ok(())
    }

    pub fn tenant(&self) -> u64 {
        self.lock().tenant
    }

    pub fn add_remotes(&self, tenant: u64, change: isize) {
        let mut mail = self.lock();
        if mail.tenant == tenant {
            mail.remotes = mail.remotes.wrapping_add_signed(change);
            if mail.remotes == 0 {
                self.unpark(mail);
            }
        }
    }

    fn deliver(&self, mail: MutexGuard<'_, Mail>) {
        // Only a holder of the lock clears `MAIL`, so whoever set it has done all that is needed.
        if self.state.load(Ordering::Relaxed) == MAIL {
            return;
        }
        if self.state.swap(MAIL, Ordering::AcqRel) == ARMED {
            Self::call_host(mail);
        } else {
            self.unpark(mail);
        }
    }

    fn unpark(&self, mut mail: MutexGuard<'_, Mail>) {
        let place = mail.parked.take();
        let interrupt = if place == Some(Place::Driver) {
            mail.interrupt.clone()
        } else {
            None
        };
        drop(mail);
        if let Some(interrupt) = interrupt {
            interrupt();
        } else if place.is_some() {
            self.bell.notify_one();
        }
    }

    fn call_host(mail: MutexGuard<'_, Mail>) {
        let hooks = [mail.interrupt.clone(), mail.on_wake.clone()];
        drop(mail);
        hooks.into_iter().flatten().for_each(|hook| hook());
    }

    /// Calls the host, armed or not.
    pub fn wake_host(&self) {
        Self::call_host(self.lock());
    }

    /// Sets what ends a wait in the driver, and tells a host that waits on the driver's descriptor.
    #[cfg_attr(not(feature = "net"), allow(dead_code))]
    pub fn set_interrupt(&self, interrupt: Hook) {
        self.lock().interrupt = Some(interrupt);
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.state.load(Ordering::Acquire) == MAIL
    }

    /// Swaps the posted words with the empty `words`, and returns the jobs.
    pub fn collect(&self, words: &mut Vec<usize>) -> Vec<Job> {
        let mut mail = self.lock();
        self.state.store(QUIET, Ordering::Release);
        mem::swap(&mut mail.words, words);
        mail.distinct = 0;
        mem::take(&mut mail.jobs)
    }

    /// Makes the next post call the host. Fails if there is mail.
    #[inline]
    pub fn arm(&self) -> bool {
        self.state
            .compare_exchange(QUIET, ARMED, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
    }

    /// Returns whether it was still armed, that is, whether the host has not been called.
    #[inline]
    pub fn disarm(&self) -> bool {
        self.state
            .compare_exchange(ARMED, QUIET, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
    }

    /// Waits for mail, or for the timeout, or for the last waker or remote to go.
    pub fn park(&self, timeout: Option<Duration>, outlook: Outlook) -> Parked {
        let mut mail = self.lock();
        mail.wakers += outlook.wakers;
        if self.has_mail() {
            return Parked::Woken;
        }
        let wakers = mail.wakers != 0 && (outlook.lent || mail.cloned_abroad);
        if timeout.is_none() && !outlook.expecting && !wakers && mail.remotes == 0 {
            return Parked::Hopeless;
        }
        mail.parked = Some(Place::Bell);
        let mut mail = match timeout {
            Some(timeout) => {
                self.bell
                    .wait_timeout(mail, timeout)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
            }
            None => self.bell.wait(mail).unwrap_or_else(PoisonError::into_inner),
        };
        mail.parked = None;
        Parked::Woken
    }

    /// Runs `wait` unless there is mail. A post from then on calls the interrupt.
    pub fn park_in_driver(&self, wait: impl FnOnce()) {
        let mut mail = self.lock();
        if !self.has_mail() {
            mail.parked = Some(Place::Driver);
            drop(mail);
            wait();
            self.lock().parked = None;
        }
    }
}

impl Mail {
    /// Drops repeats whenever the list has doubled, so that an executor that is not being run
    /// holds memory for its coroutines, not for their wakes.
    fn push(&mut self, word: usize) {
        if self.words.last() == Some(&word) {
            return;
        }
        self.words.push(word);
        if self.words.len() >= 2 * self.distinct.max(1024) {
            let mut seen = BTreeSet::new();
            self.words.retain(|&word| seen.insert(word));
            self.distinct = self.words.len();
        }
    }
}
