//! Work on other threads.
//!
//! ```
//! rondel::block_on(async {
//!     let sum = rondel::thread::unblock(|| (1..=100).sum::<u32>());
//!     assert_eq!(sum.await.unwrap(), 5050);
//! });
//! ```

mod job;
mod lock;
mod pool;
mod workers;

pub use pool::{Pool, unblock};
