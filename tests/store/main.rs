//! Stored topologies, on real files and in real processes.
#![cfg(feature = "store")]

#[cfg(unix)]
mod crashes;
mod errors;
#[cfg(unix)]
mod process;
mod restarts;
mod support;
