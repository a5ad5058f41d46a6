//! Promises and promise streams.
