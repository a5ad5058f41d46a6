//! Promises, and promise streams: many data and then one result.
//!
//! A [`Promise`] is eager. Each step of a chain is a coroutine, which runs whether or not anyone
//! awaits the end. It is also an ordinary future.
//!
//! ```
//! use rondel::promise::{self, Error};
//!
//! rondel::block_on(async {
//!     let (resolver, text) = promise::pending();
//!     let number = text
//!         .try_then(|text: &str| Ok(text.parse::<u32>()?))
//!         .except(|_: Error<std::num::ParseIntError>| 0)
//!         .then(|number| number * 2);
//!     resolver.resolve("21");
//!     assert_eq!(number.await, Ok(42));
//! });
//! ```
//!
//! A [`PromiseStream`] hands each datum to a consumer, and then gives a promise of the result.
//!
//! ```
//! use rondel::promise;
//!
//! rondel::block_on(async {
//!     let words = promise::produce::<_, _, ()>(8, async |out| {
//!         out.write("Hello").await;
//!         out.write(" world").await;
//!         Ok(42)
//!     });
//!     let outcome = words.stream_with(String::new(), |text, word| text.push_str(word));
//!     assert_eq!(outcome.await, Ok(("Hello world".to_owned(), 42)));
//! });
//! ```
//!
//! Every fallible callback returns `Result<_, Error<E>>`, so `?` works on an `E` and on an awaited
//! promise alike. Whatever starts a coroutine binds to the current executor, and panics if there
//! is none.

#[cfg(feature = "futures")]
mod adapters;
mod answer;
mod chain;
mod combine;
mod concurrent;
mod consume;
mod error;
mod forward;
mod monitor;
mod pair;
mod producer;
mod run;
mod stream;

#[cfg(feature = "futures")]
pub use adapters::{from_stream, from_try_stream};
pub use answer::{Action, Answer};
pub use combine::{Promises, all, any, race};
pub use error::{Error, Overflowed, Panic};
pub use monitor::{Monitor, StreamState};
pub use pair::{Promise, Resolver, pending, rejected, resolved};
pub use producer::{Full, Producer};
pub use run::{catch_panic, from_future};
pub use stream::{PromiseStream, produce, stream};
