//! Many small calls, sent as one.
//!
//! A [`BatchDispatcher`] gathers values and passes them to one function. A [`Loader`] does the same
//! for keys, sends each once, and can cache.
//!
//! ```
//! use rondel::batch::BatchDispatcher;
//!
//! rondel::block_on(async {
//!     let squares = BatchDispatcher::<u32, u32, String>::new(async |numbers| {
//!         assert_eq!(numbers, [1, 2, 3]);
//!         Ok(numbers.iter().map(|n| n * n).collect())
//!     });
//!     let callers = [1, 2, 3].map(|number| {
//!         let squares = squares.clone();
//!         rondel::spawn(async move { squares.add(number).await })
//!     });
//!     for (caller, square) in callers.into_iter().zip([1, 4, 9]) {
//!         assert_eq!(caller.await.unwrap(), Ok(square));
//!     }
//! });
//! ```
//!
//! The first `add` of a batch puts one job at the back of the run queue, and the queue is first in,
//! first out. So every coroutine that is already queued, and adds on its next poll, gets into that
//! batch, with no timer and no count of yields. [`Flush`] has the other rules.

mod cache;
mod dispatcher;
mod loader;
mod schedule;

pub use dispatcher::BatchDispatcher;
pub use loader::Loader;
pub use schedule::Flush;
