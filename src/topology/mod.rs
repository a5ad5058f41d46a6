//! Keyed topologies: streams of values under keys, with state for each key.
//!
//! A [`Bus`] carries values. A [`Chain`] of operators subscribes to one key ([`Bus::on`]) or to every
//! key that a predicate accepts ([`Bus::matching`]), and each key gets an *entity* of its own: the
//! state of the chain's operators. A topology is a function that subscribes chains to a bus.
//!
//! ```
//! use rondel::topology::{Bus, Key};
//!
//! fn overheating(bus: &Bus<Key, f64>) {
//!     bus.matching(|key| key.starts_with(["sensor"]))
//!         .slide(3)
//!         .map(|window| window.iter().sum::<f64>() / window.len() as f64)
//!         .filter(|&mean| mean > 90.0)
//!         .publish(&"alarm".into());
//! }
//!
//! let bus = Bus::new();
//! overheating(&bus);
//! let alarms = bus.on(&"alarm".into()).collect();
//! for (sensor, degrees) in [("kiln", 80.0), ("hall", 20.0), ("kiln", 110.0)] {
//!     bus.publish(&["sensor", sensor].into(), degrees);
//! }
//! assert_eq!(alarms.drain(), [95.0]);
//! ```
//!
//! How values reach the bus is chosen apart from that function:
//!
//! | Wiring | Values are delivered |
//! |---|---|
//! | [`Bus::publish`] | inline, before it returns |
//! | [`Bus::queued`] | by a coroutine, from a bounded queue |
//! | [`Sharded`] | on several threads, each with its share of the keys |
//! | `store::Store` | inline, with entities kept on disk (the `store` feature) |
//! | `redis::Distributed` | by workers on several machines (the `redis` feature) |
//!
//! Under each, the values of a key keep their order, and an entity lives in exactly one place.

mod agenda;
mod atom;
mod bus;
mod chain;
mod channel;
mod closing;
mod counters;
mod diagram;
mod driver;
mod engine;
mod entities;
mod failure;
mod key;
mod node;
mod operator;
mod pump;
mod queue;
mod room;
mod sharded;
mod shared;
mod subscribe;
mod table;
mod window;

#[cfg(any(feature = "store", feature = "redis"))]
mod durable;
#[cfg(any(feature = "store", feature = "redis"))]
mod record;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(feature = "store")]
pub mod store;

#[cfg(any(feature = "store", feature = "redis"))]
pub use durable::StoredKey;

pub use atom::Atom;
pub use bus::{Bus, Publisher};
pub use channel::{Channel, Getter, Teller};
pub use counters::Counters;
pub use failure::Failure;
pub use key::{BusKey, Key};
pub use operator::{Operator, Storable};
pub use queue::Queue;
pub use sharded::Sharded;
pub use subscribe::{Chain, Subscription};
pub use window::{Window, WindowIter};
