//! How a coroutine can end without a value.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::sync::{Mutex, PoisonError};

use super::id::TaskId;

pub(super) type Payload = Box<dyn Any + Send>;

pub(super) struct Panic {
    /// The lock only makes the error `Sync`.
    payload: Mutex<Payload>,
    message: Option<String>,
    name: Option<Cow<'static, str>>,
    site: &'static Location<'static>,
    /// Whether a panic hook has seen it. Resuming a panic does not call the hook.
    printed: bool,
}

impl Panic {
    pub fn new(
        payload: Payload,
        name: Option<Cow<'static, str>>,
        site: &'static Location<'static>,
    ) -> Box<Panic> {
        let text = payload.downcast_ref::<&str>().copied();
        let message = text
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .map(str::to_owned);
        Box::new(Panic {
            payload: Mutex::new(payload),
            message,
            name,
            site,
            printed: true,
        })
    }
}

/// A coroutine was cancelled, or it panicked.
///
/// ```
/// rondel::block_on(async {
///     let worker = rondel::spawn(async { panic!("out of cheese") });
///     let error = worker.await.unwrap_err();
///     assert!(error.is_panic());
///     assert_eq!(error.message(), Some("out of cheese"));
/// });
/// ```
pub struct JoinError {
    pub(super) id: Option<TaskId>,
    /// `None` if it was cancelled.
    pub(super) panic: Option<Box<Panic>>,
}

impl JoinError {
    /// Wraps a panic that a library has caught, for [`task::report`](crate::task::report).
    #[track_caller]
    pub fn from_panic(payload: Box<dyn Any + Send>) -> JoinError {
        JoinError {
            id: None,
            panic: Some(Panic::new(payload, None, Location::caller())),
        }
    }

    /// A library's own failure, which counts as a panic with this message.
    #[track_caller]
    pub fn from_message(message: impl Into<String>) -> JoinError {
        let mut panic = Panic::new(Box::new(message.into()), None, Location::caller());
        panic.printed = false;
        JoinError {
            id: None,
            panic: Some(panic),
        }
    }

    pub(crate) fn has_been_printed(&self) -> bool {
        self.panic.as_ref().is_some_and(|panic| panic.printed)
    }

    /// Replaces the place that [`location`](Self::location) gives, for a library that knows which of
    /// its user's lines is to blame.
    #[must_use]
    pub fn at(mut self, location: &'static Location<'static>) -> JoinError {
        if let Some(panic) = &mut self.panic {
            panic.site = location;
        }
        self
    }

    /// Whether the coroutine was cancelled, or dropped with its executor.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the coroutine, or one of its destructors, panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// The coroutine, unless the failure was made by a library.
    pub fn id(&self) -> Option<TaskId> {
        self.id
    }

    /// The panic's message, if it had one.
    pub fn message(&self) -> Option<&str> {
        self.panic.as_ref()?.message.as_deref()
    }

    /// Where the coroutine that panicked was spawned, or where a library made the failure.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        Some(self.panic.as_ref()?.site)
    }

    /// The panic's payload, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    ///
    /// If the coroutine was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        self.try_into_panic()
            .expect("`into_panic` on a coroutine that was cancelled: check `is_panic` first")
    }

    /// The panic's payload, or the error back if the coroutine was cancelled.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, JoinError> {
        match self.panic {
            Some(panic) => Ok(panic
                .payload
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner)),
            None => Err(self),
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(panic) = &self.panic else {
            return f.write_str("the coroutine was cancelled");
        };
        match (self.id, &panic.name) {
            (None, _) => write!(f, "failure at {}", panic.site)?,
            (_, None) => write!(f, "the coroutine spawned at {} panicked", panic.site)?,
            (_, Some(name)) => write!(
                f,
                "the coroutine {name:?}, spawned at {}, panicked",
                panic.site
            )?,
        }
        panic
            .message
            .iter()
            .try_for_each(|message| write!(f, ": {message}"))
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for std::io::Error {
    fn from(error: JoinError) -> std::io::Error {
        std::io::Error::other(error)
    }
}
