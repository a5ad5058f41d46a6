//! Timing asynchronous code, with its set-up left out.

use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use rondel::{Clock, Executor};

/// Numbers of coroutines or timers.
pub const SIZES: &[u64] = &[1, 1_000, 1_000_000];

/// How often criterion wants the operation repeated.
pub struct Rounds(u64);

impl Rounds {
    /// Times that many calls of `round`.
    pub async fn time(self, mut round: impl AsyncFnMut()) -> Duration {
        let start = Instant::now();
        for _ in 0..self.0 {
            round().await;
        }
        start.elapsed()
    }

    /// Times that many calls of `round`, for code that drives an executor from outside.
    pub fn time_host(self, mut round: impl FnMut()) -> Duration {
        let start = Instant::now();
        (0..self.0).for_each(|_| round());
        start.elapsed()
    }
}

/// Benchmarks `body` at each size. A round does one operation for each unit of size.
pub fn host(
    criterion: &mut Criterion,
    name: &str,
    sizes: &[u64],
    body: impl Fn(u64, Rounds) -> Duration,
) {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    for &size in sizes {
        group.throughput(Throughput::Elements(size));
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter_custom(|rounds| body(size, Rounds(rounds)));
        });
    }
    group.finish();
}

/// Like [`host`], with `body` running on a fresh executor.
pub fn sized(
    criterion: &mut Criterion,
    name: &str,
    clock: Clock,
    body: impl AsyncFn(u64, Rounds) -> Duration,
) {
    host(criterion, name, SIZES, |size, rounds| {
        Executor::with_clock(clock).block_on(body(size, rounds))
    });
}

/// Benchmarks an operation that has no size, on a fresh executor with the real clock.
pub fn single(criterion: &mut Criterion, name: &str, body: impl AsyncFn(Rounds) -> Duration) {
    criterion.bench_function(name, |bencher| {
        bencher.iter_custom(|rounds| rondel::block_on(body(Rounds(rounds))));
    });
}

/// Spawns `count` coroutines, and lets each run to its first wait.
pub async fn start<F: Future + 'static>(count: u64, mut coroutine: impl FnMut(u64) -> F) {
    for index in 0..count {
        drop(rondel::spawn(coroutine(index)));
    }
    rondel::yield_now().await;
}
