//! Sockets on loopback, through the public API. `process.rs` has what needs a process to itself.

#![cfg(unix)]

mod contracts;
mod ecosystem;
mod host;
mod http;
mod lines;
mod sockets;
mod streams;
mod support;
mod watches;
