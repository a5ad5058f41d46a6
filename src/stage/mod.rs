//! Linked stages: back-pressure by declaration.
//!
//! A [`Stage`] has typed inputs, timers and callbacks, whose handlers share one state, and typed
//! outlets. Each handler declares the outlets that it writes to, its *links*, and runs only while
//! they are all ready. No handler ever deals with demand.
//!
//! ```
//! use rondel::channel::bounded;
//! use rondel::stage::{Overflow, Stage};
//!
//! rondel::block_on(async {
//!     let ((order_tx, orders), (refund_tx, refunds)) = (bounded::<i64>(8), bounded::<i64>(8));
//!     let ((balance_tx, balances), (log_tx, log_lines)) = (bounded(8), bounded(8));
//!
//!     let stage = Stage::new("till", 0);
//!     let (balance, log) = (stage.outlet("balance", balance_tx), stage.outlet("log", log_tx));
//!     let input = stage.input("orders", orders);
//!     let (out, note) = (input.link(&balance), input.buffered(&log, 100, Overflow::DropHead));
//!     input.on_item(move |cx, price| {
//!         *cx.state += price;
//!         out.push(*cx.state);
//!         note.push(format!("sold for {price}"));
//!     });
//!     let input = stage.input("refunds", refunds);
//!     let out = input.link(&balance);
//!     input.on_item(move |cx, price| { *cx.state -= price; out.push(*cx.state) });
//!     let total = stage.start();
//!
//!     order_tx.send(30).await.unwrap();
//!     assert_eq!(balances.recv().await, Some(30));
//!     assert_eq!(log_lines.recv().await.unwrap(), "sold for 30");
//!     refund_tx.send(10).await.unwrap();
//!     drop((order_tx, refund_tx));
//!     assert_eq!(total.await.unwrap(), 20);
//! });
//! ```
//!
//! | Link | Is ready while |
//! |---|---|
//! | [plain](Handler::link) | the outlet's channel has room, and the link has nothing queued |
//! | [buffered](Handler::buffered) with [`Overflow::Backpressure`] | it holds less than its size |
//! | buffered with another [`Overflow`] | always |
//!
//! A stage ends, once its buffers have drained, when it is [completed](Stage::complete), when no
//! handler is left that could run, or when it has outlets and all their receivers are gone. An
//! error, a panic or an overflow ends it at once and rejects its promise.
//!
//! [`Flow`], [`source`] and [`sink`] are shorthands. [`broadcast`], [`merge`], [`zip`], [`balance`]
//! and [`throttle`] are ready-made.

mod backlog;
mod call;
mod callback;
mod demand;
mod flow;
mod handler;
mod input;
mod junction;
mod life;
mod link;
mod outlet;
mod overflow;
mod owner;
mod report;
mod roster;
mod timer;
mod turn;

pub use call::{Context, Outcome};
pub use callback::{Callback, CallbackBuilder};
pub use flow::{Flow, sink, source, try_sink};
pub use handler::{Handler, Stopper};
pub use input::InputBuilder;
pub use junction::{balance, broadcast, merge, throttle, zip};
pub use link::Link;
pub use outlet::Outlet;
pub use overflow::Overflow;
pub use owner::Stage;
pub use report::LinkCounters;
pub use timer::TimerBuilder;
