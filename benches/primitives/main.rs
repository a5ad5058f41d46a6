//! The cost of each primitive, with 1, 1,000 and 1,000,000 coroutines or timers where that applies.
//!
//! `cargo bench` runs them all, and `cargo bench -- timer` those with that word in their names.
//! The throughput line counts operations, so it stays level where a primitive scales well.
//! `benches/peers` compares rondel with other runtimes.

mod channels;
mod measure;
mod tasks;
mod timers;
mod waits;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .sample_size(10)
        .nresamples(2_000)
        .configure_from_args();
    tasks::bench(&mut criterion);
    timers::bench(&mut criterion);
    channels::bench(&mut criterion);
    waits::bench(&mut criterion);
    criterion.final_summary();
}
