//! Events, semaphores and mutexes for the coroutines of one thread.
//!
//! Each serves its waiters first come, first served.
//!
//! ```
//! use rondel::sync::Semaphore;
//!
//! rondel::block_on(async {
//!     let connections = Semaphore::new(2);
//!     let first = connections.acquire().await.unwrap();
//!     let _second = connections.acquire().await.unwrap();
//!     assert!(connections.try_acquire().is_err());
//!     drop(first);
//!     assert!(connections.try_acquire().is_ok());
//! });
//! ```

mod event;
mod mutex;
mod semaphore;

pub use event::Event;
pub use mutex::{Mutex, MutexGuard, TryLockError};
pub use semaphore::{AcquireError, Semaphore, SemaphorePermit, TryAcquireError};
