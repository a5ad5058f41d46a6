//! A limit on how many coroutines do something at once.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use crate::kernel::{Gate, Refusal, Source, State, Wakes, wait};

/// Hands out a limited number of permits, first come, first served. Clones share them.
///
/// A request for many permits holds up the smaller ones behind it, so it is not starved.
#[derive(Clone)]
pub struct Semaphore(Source<Permits>);

struct Permits {
    /// Those in use included.
    total: Cell<usize>,
}

impl State for Permits {
    type Lists = Gate;
    const WAITS: &'static [&'static str] = &["a semaphore permit"];
}

/// Permits of a [`Semaphore`], which go back when this is dropped. It borrows nothing, so it can
/// move into a spawned coroutine.
#[must_use = "dropping a permit gives it back"]
pub struct SemaphorePermit {
    semaphore: Semaphore,
    permits: usize,
}

/// The semaphore is closed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct AcquireError;

/// Why [`Semaphore::try_acquire`] gave no permit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TryAcquireError {
    /// The semaphore is closed.
    Closed,
    /// Too few permits are free, or others wait for them.
    NoPermits,
}

impl Semaphore {
    /// A semaphore with this many permits.
    #[track_caller]
    pub fn new(permits: usize) -> Semaphore {
        let semaphore = Semaphore(Source::new(Permits {
            total: Cell::new(0),
        }));
        semaphore.add_permits(permits);
        semaphore
    }

    /// Waits for a permit.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has taken nothing, and loses its place in the queue.
    #[inline]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit, AcquireError>> {
        self.acquire_many(1)
    }

    /// Waits for this many permits at once.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has taken nothing, and loses its place in the queue.
    #[inline]
    pub fn acquire_many(
        &self,
        permits: usize,
    ) -> impl Future<Output = Result<SemaphorePermit, AcquireError>> {
        wait(move |node, cx| {
            let taken = self.0.lists().poll_take(node, cx, permits);
            taken.map(|taken| {
                if taken && !self.is_closed() {
                    Ok(self.permit(permits))
                } else {
                    Err(AcquireError)
                }
            })
        })
    }

    /// Takes a permit if one is free.
    #[inline]
    pub fn try_acquire(&self) -> Result<SemaphorePermit, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes this many permits if they are free.
    #[inline]
    pub fn try_acquire_many(&self, permits: usize) -> Result<SemaphorePermit, TryAcquireError> {
        match self.0.lists().try_take(permits) {
            Ok(()) if !self.is_closed() => Ok(self.permit(permits)),
            Err(Refusal::Empty) => Err(TryAcquireError::NoPermits),
            _ => Err(TryAcquireError::Closed),
        }
    }

    #[inline]
    fn permit(&self, permits: usize) -> SemaphorePermit {
        SemaphorePermit {
            semaphore: self.clone(),
            permits,
        }
    }

    /// Adds permits.
    ///
    /// # Panics
    ///
    /// If that would make more than `usize::MAX`.
    #[track_caller]
    pub fn add_permits(&self, permits: usize) {
        let total = self.0.total.get().checked_add(permits);
        self.0
            .total
            .set(total.expect("a semaphore holds at most `usize::MAX` permits"));
        self.0.lists().give(permits);
    }

    /// How many permits are neither held nor set aside for a waiter that has been woken.
    pub fn available_permits(&self) -> usize {
        self.0.lists().available()
    }

    /// Fails every present and later request.
    pub fn close(&self) {
        let mut wakes = Wakes::default();
        self.0.lists().close(&mut wakes);
        wakes.run();
    }

    /// Whether it has been closed.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.lists().is_closed()
    }

    /// Names the semaphore in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.0.set_label(label.into());
    }
}

impl SemaphorePermit {
    /// Takes the permits out of the semaphore for good.
    pub fn forget(mut self) {
        let total = &self.semaphore.0.total;
        total.set(total.get() - std::mem::take(&mut self.permits));
    }

    /// How many permits this is.
    pub fn num_permits(&self) -> usize {
        self.permits
    }
}

impl Drop for SemaphorePermit {
    #[inline]
    fn drop(&mut self) {
        self.semaphore.0.lists().give(self.permits);
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("available_permits", &self.available_permits())
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

impl fmt::Debug for SemaphorePermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SemaphorePermit")
            .field("permits", &self.permits)
            .finish()
    }
}

impl fmt::Display for AcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TryAcquireError::Closed.fmt(f)
    }
}

impl fmt::Display for TryAcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            TryAcquireError::Closed => "the semaphore is closed",
            TryAcquireError::NoPermits => "the semaphore has too few free permits",
        })
    }
}

impl std::error::Error for AcquireError {}
impl std::error::Error for TryAcquireError {}
