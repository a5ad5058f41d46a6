//! What a bus's error handler is given.

use std::error::Error;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use crate::JoinError;

/// Which subscription something belongs to.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub name: Option<Rc<str>>,
    pub site: &'static Location<'static>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the subscription {name:?} at {}", self.site),
            None => write!(f, "the subscription at {}", self.site),
        }
    }
}

#[derive(Debug)]
pub(super) enum Cause {
    Panic(JoinError),
    Error(Box<dyn Error>),
}

/// A handler panicked or returned an error. See [`Bus::on_error`](super::Bus::on_error).
#[derive(Debug)]
pub struct Failure {
    pub(super) origin: Origin,
    pub(super) cause: Cause,
}

impl Failure {
    /// The subscription's [label](super::Chain::label).
    pub fn label(&self) -> Option<&str> {
        self.origin.name.as_deref()
    }

    /// Where the subscription was begun.
    pub fn location(&self) -> &'static Location<'static> {
        self.origin.site
    }

    /// The error that the handler returned, or `None` if it panicked.
    pub fn error(&self) -> Option<&(dyn Error + 'static)> {
        match &self.cause {
            Cause::Panic(_) => None,
            Cause::Error(error) => Some(&**error),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Panic(panic) => write!(
                f,
                "{} panicked: {}",
                self.origin,
                panic.message().unwrap_or("no message")
            ),
            Cause::Error(error) => write!(f, "{} failed: {error}", self.origin),
        }
    }
}

impl Error for Failure {}

impl From<Failure> for JoinError {
    /// Makes a failure ready for [`task::report`](crate::task::report).
    fn from(failure: Failure) -> JoinError {
        match failure.cause {
            Cause::Panic(panic) => panic,
            Cause::Error(_) => JoinError::from_message(failure.to_string()),
        }
        .at(failure.origin.site)
    }
}
