//! Waiting on several things at once.
//!
//! A [`Watch`] is one readiness event. It consumes nothing, so the waiter decides what to take.
//!
//! ```
//! use std::time::Duration;
//! use rondel::{channel, time, wait_any};
//!
//! rondel::block_on(async {
//!     let (_keys_tx, keys) = channel::unbounded::<char>();
//!     let (clicks_tx, clicks) = channel::unbounded();
//!     clicks_tx.try_send((3, 4)).unwrap();
//!
//!     let ready = wait_any([keys.readable(), clicks.readable(), time::after(Duration::from_secs(1))]).await;
//!     assert_eq!(ready, 1);
//!     assert_eq!(clicks.try_recv(), Ok((3, 4)));
//! });
//! ```
//!
//! [`select!`](crate::select) and [`join!`](crate::join) do the same for any futures.

pub(crate) mod join;
mod one;
pub(crate) mod select;
mod set;

pub use one::{Watch, WatchFuture};
pub use set::{wait_all, wait_any};

pub use crate::kernel::Peek;
