//! Promises and promise streams, through the public API and on a virtual clock.

#[cfg(feature = "futures")]
mod adapters;
mod chain;
mod combine;
mod concurrent;
mod forward;
mod model;
mod stream;
mod support;
mod unhandled;
