//! How a promise can fail.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::kernel::{CoreRef, current_task};
use crate::task::{self, JoinError, TaskId};

/// Why a promise, stream, batch or stage has no value.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Error<E> {
    /// It was rejected with this error. `?` makes this from an `E`.
    Rejected(E),
    /// The resolver or producer was dropped, or its coroutine was cancelled.
    Abandoned,
    /// A callback panicked, or broke its contract.
    Panicked(Panic),
    /// A buffer was full, and its strategy was to fail.
    Overflow(Box<Overflowed>),
}

/// The link of a [stage](crate::stage) whose buffer overflowed.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Overflowed {
    /// Its name, as `"stage: handler -> outlet"`.
    pub link: String,
    /// The size of its buffer.
    pub size: usize,
}

impl fmt::Display for Overflowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Overflowed { link, size } = self;
        write!(f, "the link {link:?} overflowed its buffer of {size}")
    }
}

impl std::error::Error for Overflowed {}

impl<E> Error<E> {
    /// `Panicked` for a panic, and `Abandoned` for a coroutine that was cancelled.
    ///
    /// For a panic that you have caught, use it with [`JoinError::from_panic`].
    pub fn from_join_error(error: JoinError) -> Self {
        if error.is_cancelled() {
            return Error::Abandoned;
        }
        Error::Panicked(Panic {
            record: Arc::new(Record {
                error: Some(error),
                witnesses: AtomicUsize::new(1),
                task: current_task(),
            }),
            seen: true,
        })
    }

    /// The rejection, if it is one.
    pub fn rejection(&self) -> Option<&E> {
        match self {
            Error::Rejected(error) => Some(error),
            _ => None,
        }
    }

    /// Whether the resolver or producer went away.
    pub fn is_abandoned(&self) -> bool {
        matches!(self, Error::Abandoned)
    }

    /// Whether a callback panicked.
    pub fn is_panic(&self) -> bool {
        matches!(self, Error::Panicked(_))
    }

    /// Changes the type of a rejection, and keeps the other failures.
    pub fn map<F>(self, f: impl FnOnce(E) -> F) -> Error<F> {
        match self {
            Error::Rejected(error) => Error::Rejected(f(error)),
            Error::Abandoned => Error::Abandoned,
            Error::Panicked(panic) => Error::Panicked(panic),
            Error::Overflow(link) => Error::Overflow(link),
        }
    }
}

/// Notes that an outcome passes into user code, or out of it and into a promise.
#[inline]
pub(super) fn mark_seen<T, E>(outcome: &mut Result<T, Error<E>>, seen: bool) {
    if let Err(Error::Panicked(panic)) = outcome {
        panic.mark_seen(seen);
    }
}

impl<E> From<E> for Error<E> {
    fn from(error: E) -> Self {
        Error::Rejected(error)
    }
}

impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Rejected(error) => error.fmt(f),
            Error::Abandoned => {
                f.write_str("the promise was abandoned: nothing is left to settle it")
            }
            Error::Panicked(panic) => panic.fmt(f),
            Error::Overflow(link) => link.fmt(f),
        }
    }
}

/// `E` need not be an error itself, so `String` and `Rc<io::Error>` will do. A rejection has the
/// message of its `E`, and [`rejection`](Error::rejection) leads to the rest.
impl<E: fmt::Debug + fmt::Display> std::error::Error for Error<E> {}

/// The message and place of a panic in a callback.
///
/// If every promise that carries it is dropped unread, it is [reported](task::report) as unhandled.
pub struct Panic {
    record: Arc<Record>,
    /// Whether this copy counts among the witnesses.
    seen: bool,
}

struct Record {
    /// Taken only when the record is dropped.
    error: Option<JoinError>,
    /// The copies that user code has been given and has not passed on to another promise.
    witnesses: AtomicUsize,
    /// Finds the executor to report to.
    task: Option<TaskId>,
}

impl Panic {
    /// The panic's message, if it had one.
    pub fn message(&self) -> Option<&str> {
        self.record.error.as_ref()?.message()
    }

    /// The call that was given the callback.
    pub fn location(&self) -> &'static Location<'static> {
        let error = self.record.error.as_ref();
        error
            .and_then(JoinError::location)
            .expect("a panic has a place")
    }

    #[cold]
    fn mark_seen(&mut self, seen: bool) {
        match (std::mem::replace(&mut self.seen, seen), seen) {
            (false, true) => self.record.witnesses.fetch_add(1, Relaxed),
            (true, false) => self.record.witnesses.fetch_sub(1, Relaxed),
            _ => return,
        };
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if *self.witnesses.get_mut() == 0
            && let Some(error) = self.error.take()
        {
            match self.task.and_then(CoreRef::of) {
                Some(core) => core.report(error),
                None => task::report(error),
            }
        }
    }
}

impl Clone for Panic {
    fn clone(&self) -> Panic {
        Panic {
            record: self.record.clone(),
            seen: false,
        }
    }
}

impl PartialEq for Panic {
    fn eq(&self, other: &Panic) -> bool {
        (self.message(), self.location()) == (other.message(), other.location())
    }
}

impl Eq for Panic {}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the callback given at {} panicked", self.location())?;
        self.message()
            .map_or(Ok(()), |message| write!(f, ": {message}"))
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Panic({self})")
    }
}

impl std::error::Error for Panic {}
