//! Work on other threads.
//!
//! | To | Use |
//! |---|---|
//! | block or compute without holding up coroutines | [`unblock`], or a [`Pool`] of your own |
//! | stream results from such work | [`produce`] |
//! | pass values between threads | [`channel`] |
//! | spawn from another thread | [`Remote`](crate::Remote) |
//! | use every core | [`Shards`] |
//!
//! Coroutines never move between threads. Only closures and values do, and those must be `Send`.
//!
//! ```
//! rondel::block_on(async {
//!     let sum = rondel::thread::unblock(|| (1..=100).sum::<u32>());
//!     assert_eq!(sum.await.unwrap(), 5050);
//! });
//! ```
//!
//! ```compile_fail,E0277
//! let (tx, _rx) = rondel::thread::channel(1);
//! tx.try_send(std::rc::Rc::new(1));
//! ```

mod blocking;
mod job;
mod lock;
mod pair;
mod pool;
mod queue;
mod receiver;
mod room;
mod router;
mod sender;
mod shards;
mod stream;
mod workers;

pub use pair::channel;
pub use pool::{Pool, unblock};
pub use receiver::Receiver;
pub use router::Router;
pub use sender::{Permit, Sender};
pub use shards::{Shard, ShardError, Shards};
pub use stream::{Producer, produce};
