//! The peers' sides of the scheduler's workloads.
//!
//! A runtime with a channel of its own runs with that one and with the best local channel. The
//! fastest runtimes run with every local channel.

mod channels;
mod runtimes;

use std::time::Duration;

use channels::{AsyncChannel, AsyncUnsync, Kanal, LocalSync, Spsc, TokioMpsc};
use core_workloads::messages::{self, TIMEOUT, number};
use core_workloads::tasks::{self, self_wake};
use core_workloads::timers::{self, TREE_LEAD, WHEEL_LEAD};
use core_workloads::{Channel, Runtime, SPSC, Timers, Workloads};
use runtimes::{AsyncExecutor, Compio, CompioExecutor, LocalPool, Monoio, Tokio};

/// Adds every peer to every workload that it can run.
pub fn enter(mut all: Workloads) -> Workloads {
    all = with_tasks::<Tokio>(all, "tokio");
    all = with_tasks::<AsyncExecutor>(all, "async-executor");
    all = with_tasks::<LocalPool>(all, "LocalPool");
    all = with_tasks::<Monoio>(all, "monoio");
    all = with_tasks::<Compio>(all, "compio");
    all = with_tasks::<CompioExecutor>(all, "compio-executor");

    all = with_timers::<Tokio>(all, "tokio", WHEEL_LEAD);
    all = with_timers::<AsyncExecutor>(all, "async-executor", TREE_LEAD);
    all = with_timers::<LocalPool>(all, "LocalPool", TREE_LEAD);
    all = with_timers::<Monoio>(all, "monoio", WHEEL_LEAD);
    all = with_timers::<Compio>(all, "compio", TREE_LEAD);

    all = with_channel::<Tokio, TokioMpsc>(all, "tokio");
    all = with_channel::<Tokio, AsyncUnsync>(all, "tokio + async-unsync");
    all = with_channel::<AsyncExecutor, AsyncChannel>(all, "async-executor + async-channel");
    all = with_channel::<AsyncExecutor, AsyncUnsync>(all, "async-executor + async-unsync");
    all = with_channel::<LocalPool, AsyncUnsync>(all, "LocalPool + async-unsync");
    all = with_local_channels::<Monoio>(all, "monoio");
    all = with_local_channels::<Compio>(all, "compio");
    all = with_local_channels::<CompioExecutor>(all, "compio-executor");

    all = with_select::<Tokio, TokioMpsc>(all, "tokio");
    all = with_select::<Tokio, Spsc>(all, &format!("tokio + {SPSC}"));
    all = with_select::<AsyncExecutor, Spsc>(all, &format!("async-executor + {SPSC}"));
    all = with_select::<LocalPool, Spsc>(all, &format!("LocalPool + {SPSC}"));
    all = with_local_selects::<Monoio>(all, "monoio");
    with_local_selects::<Compio>(all, "compio")
}

fn with_tasks<R: Runtime>(mut all: Workloads, name: &str) -> Workloads {
    all.yields = all.yields.peer(name, || tasks::yields::<R, _>(self_wake));
    all.spawn = all.spawn.peer(name, tasks::spawn::<R>);
    all.join = all.join.peer(name, tasks::join::<R>);
    all.heap = all.heap.peer(name, tasks::heap::<R>);
    all
}

fn with_timers<R: Timers>(mut all: Workloads, name: &str, lead: Duration) -> Workloads {
    all.cancel = all.cancel.peer(name, timers::cancel::<R>);
    all.fire = all.fire.peer(name, timers::fire::<R>(lead));
    all
}

fn with_channel<R: Runtime, C: Channel>(mut all: Workloads, name: &str) -> Workloads {
    all.ping_pong = all.ping_pong.peer(name, messages::ping_pong::<R, C>);
    all.stream = all.stream.peer(name, messages::stream::<R, C>);
    all
}

fn with_local_channels<R: Runtime>(mut all: Workloads, name: &str) -> Workloads {
    all = with_channel::<R, AsyncUnsync>(all, &format!("{name} + async-unsync"));
    all = with_channel::<R, LocalSync>(all, &format!("{name} + local-sync"));
    all = with_channel::<R, Kanal>(all, &format!("{name} + kanal"));
    // It allows only one sender, unlike the others, and ping-pong has a floor of its own for it.
    let spsc = format!("{name} + {SPSC}");
    all.ping_pong = all
        .ping_pong
        .reference(&spsc, messages::ping_pong::<R, Spsc>);
    all.stream = all.stream.peer(&spsc, messages::stream::<R, Spsc>);
    all
}

/// tokio's `select!` works on any runtime.
fn with_select<R: Timers, C: Channel>(mut all: Workloads, name: &str) -> Workloads {
    all.select = all.select.peer(name, || {
        messages::select::<R, C>(async |[a, b, c]| {
            tokio::select! {
                value = C::recv(a) => number(value),
                value = C::recv(b) => number(value),
                value = C::recv(c) => number(value),
                _ = R::sleep(TIMEOUT) => panic!("the sender stalled"),
            }
        })
    });
    all
}

/// kanal is left out, because a dropped `recv` loses a message that was handed to it.
fn with_local_selects<R: Timers>(mut all: Workloads, name: &str) -> Workloads {
    all = with_select::<R, AsyncUnsync>(all, &format!("{name} + async-unsync"));
    all = with_select::<R, LocalSync>(all, &format!("{name} + local-sync"));
    with_select::<R, Spsc>(all, &format!("{name} + {SPSC}"))
}
