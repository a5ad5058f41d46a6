//! Loads that the scheduler was not tuned on, each at a small and a large size, beside tokio.
//!
//! The cost per operation should be about the same at both sizes, but for cache misses. `loads.rs`
//! is compiled once for each runtime. From `benches/peers`: `cargo run --release -p shapes-suite`.

mod on_rondel;
mod on_tokio;

use std::process::ExitCode;

use rondel_peers::{Floor, Sample, Workload};

type Load = fn(u64) -> Sample;

/// Each load takes a size, and gives the number of operations that it made.
macro_rules! both {
    ($load:ident) => {
        (
            stringify!($load),
            on_rondel::loads::$load as Load,
            on_tokio::loads::$load as Load,
        )
    };
}

/// How many operations the loads with a fixed amount of work make.
const OPERATIONS: u64 = 100_000;
/// How many wakes the latency rows take their 99th percentile from.
const WAKES: u64 = 300;

fn main() -> ExitCode {
    let fixed = [
        (
            both!(large_futures),
            "Spawn a 4 KB future, N at a time",
            [10, 10_000],
        ),
        (
            both!(large_messages),
            "1 KB messages through a channel of N",
            [8, 4_096],
        ),
        (both!(many_senders), "N senders, one receiver", [10, 10_000]),
        (
            both!(many_receivers),
            "One sender, N receivers",
            [10, 10_000],
        ),
        (both!(mutex), "N coroutines share a mutex", [10, 10_000]),
        (
            both!(broadcast),
            "Wake N waiters of one event",
            [10, 10_000],
        ),
        (
            both!(wait_any),
            "Wait for any of N channels, per watch",
            [10, 10_000],
        ),
        (
            both!(wait_all),
            "Wait for all of N exits, per watch",
            [10, 10_000],
        ),
        (
            both!(cancel_sleepers),
            "Spawn and cancel N sleepers",
            [100, 100_000],
        ),
        (
            both!(channel_chain),
            "Pass a value down N coroutines, per hop",
            [100, 100_000],
        ),
        (
            both!(join_chain),
            "N coroutines each spawn and join the next",
            [100, 100_000],
        ),
        (
            both!(live_timers),
            "Timeout around a yield, beside N live timers",
            [1_000, 1_000_000],
        ),
        (
            both!(foreign_wakers),
            "Receive inside a FuturesUnordered of N",
            [10, 10_000],
        ),
        (
            both!(foreign_channel),
            "Stream through an async-channel of N",
            [1, 64],
        ),
        (
            both!(oneshots),
            "Make, send and await N oneshots",
            [10, 10_000],
        ),
    ];
    let mut workloads = Vec::new();
    for (loads, title, sizes) in fixed {
        for size in sizes {
            let title = title.replace(" N", &format!(" {size}"));
            let title = title
                .strip_prefix("N ")
                .map_or(title.clone(), |rest| format!("{size} {rest}"));
            let name = format!("{}-{size}", loads.0);
            workloads.push(enter(
                Workload::new(&name, &title, OPERATIONS, OPERATIONS),
                loads,
                size,
            ));
        }
    }
    for (loads, title) in [
        (both!(timer_lateness), "p99 lateness of a 1 ms sleep"),
        (
            both!(thread_wake),
            "p99 delay of a wake from another thread",
        ),
    ] {
        workloads.push(enter(Workload::new(loads.0, title, 1, WAKES), loads, WAKES));
    }
    rondel_peers::run("Other shapes", workloads)
}

fn enter(workload: Workload, (_, rondel, tokio): (&str, Load, Load), size: u64) -> Workload {
    (workload.floor(Floor::Fastest(1.0)))
        .rondel("", move || rondel(size))
        .peer("tokio", move || tokio(size))
}
