//! Spawning, joining, cancelling and yielding, and steps driven by a host.

use std::{future::pending, hint::black_box, time::Duration};

use criterion::Criterion;
use rondel::{Clock, Executor, Group, spawn, yield_now};

use crate::measure::{SIZES, host, single, sized, start};

pub fn bench(criterion: &mut Criterion) {
    sized(
        criterion,
        "task/spawn",
        Clock::Real,
        async |size, rounds| {
            rounds
                .time(async || start(size, async |index| black_box(index)).await)
                .await
        },
    );

    sized(criterion, "task/join", Clock::Real, async |size, rounds| {
        let mut handles = Vec::new();
        let round = async || {
            handles.extend((0..size).map(|index| spawn(async move { index })));
            for (handle, index) in handles.drain(..).zip(0..) {
                assert_eq!(handle.await.ok(), Some(index));
            }
        };
        rounds.time(round).await
    });

    sized(
        criterion,
        "task/cancel_group",
        Clock::Real,
        async |size, rounds| {
            let group = Group::new();
            let round = async || {
                (0..size).for_each(|_| drop(group.spawn(pending::<()>())));
                yield_now().await;
                group.cancel_all();
                assert_eq!(group.len(), 0);
            };
            rounds.time(round).await
        },
    );

    sized(
        criterion,
        "task/yield",
        Clock::Real,
        async |size, rounds| {
            let spin = async |_| loop {
                yield_now().await;
            };
            start(size - 1, spin).await;
            rounds.time(async || yield_now().await).await
        },
    );

    single(criterion, "task/idle", async |rounds| {
        rounds.time(async || rondel::idle().await).await
    });

    host(criterion, "step/frame", SIZES, |size, rounds| {
        let executor = Executor::with_clock(Clock::Virtual);
        for _ in 0..size {
            drop(executor.spawn(async {
                loop {
                    rondel::next_frame().await;
                }
            }));
        }
        let frame = || {
            executor.advance(Duration::from_millis(16));
            assert_eq!(executor.frame().polls as u64, size);
        };
        frame();
        rounds.time_host(frame)
    });

    host(criterion, "step/false_conditions", SIZES, |size, rounds| {
        let executor = Executor::with_clock(Clock::Virtual);
        (0..size).for_each(|_| drop(executor.spawn(rondel::wait_until(|| black_box(false)))));
        let tick = || assert!(executor.tick().wants_frame);
        tick();
        rounds.time_host(tick)
    });

    host(criterion, "step/empty_tick", &[1], |_, rounds| {
        let executor = Executor::with_clock(Clock::Virtual);
        rounds.time_host(|| assert_eq!(black_box(&executor).tick().polls, 0))
    });
}
