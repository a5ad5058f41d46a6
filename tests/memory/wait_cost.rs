//! Waiting allocates nothing.

use std::cell::Cell;
use std::future::pending;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use rondel::sync::{Mutex, Semaphore};
use rondel::time::{after, interval};
use rondel::{
    Clock, Event, Executor, Group, channel, idle, join, lend, next_frame, select, sleep, timeout,
    wait_all, wait_any, wait_until, with, yield_now,
};

use crate::heap::allocations;

const FRAME: Duration = Duration::from_millis(16);

/// Polls a wait that is not ready, and drops it.
fn begin(wait: impl IntoFuture, cx: &mut Context<'_>) {
    assert!(pin!(wait.into_future()).poll(cx).is_pending());
}

#[test]
fn beginning_and_dropping_any_wait_allocates_nothing() {
    let executor = Executor::with_clock(Clock::Virtual);
    let ((_tx, empty), (full, _rx)) = (channel::unbounded::<u8>(), channel::bounded(1));
    full.try_send(0).unwrap();
    let ((_tx, mut once), (_latest, mut latest)) = (channel::oneshot::<u8>(), channel::latest(0));
    let (event, semaphore, mutex) = (Event::new(), Semaphore::new(0), Mutex::new(()));
    let (_guard, group) = (mutex.try_lock().unwrap(), executor.enter(Group::new));
    let (mut child, mut ticks) = (group.spawn(pending::<()>()), interval(FRAME));
    let mut begin_all = |cx: &mut Context<'_>| {
        allocations(|| {
            begin(empty.recv(), cx);
            begin(empty.recv_many(&mut Vec::new(), 4), cx);
            begin(full.send(1), cx);
            begin(full.send_timeout(1, FRAME), cx);
            begin(full.reserve(), cx);
            begin(&mut once, cx);
            begin(latest.changed(), cx);
            begin(semaphore.acquire_many(2), cx);
            begin(mutex.lock(), cx);
            begin(&mut child, cx);
            begin(sleep(FRAME), cx);
            begin(ticks.tick(), cx);
            begin(timeout(FRAME, event.wait()), cx);
            begin(
                async { join!(idle(), next_frame(), wait_until(|| false)) },
                cx,
            );
            begin(
                async {
                    select! { _ = empty.recv() => {} _ = full.send(1) => {} }
                },
                cx,
            );
            let watches = || {
                [
                    empty.readable(),
                    empty.closed(),
                    full.writable(),
                    event.wait(),
                    event.wait(),
                    group.emptied(),
                    after(FRAME),
                    after(Duration::MAX),
                ]
            };
            begin(wait_any(watches()), cx);
            begin(wait_all(watches()), cx);
        })
    };
    assert_eq!(
        executor.block_on(std::future::poll_fn(|cx| begin_all(cx).into())),
        0
    );
    assert_eq!(
        executor.enter(|| begin_all(&mut Context::from_waker(Waker::noop()))),
        0
    );
}

#[test]
fn joining_a_coroutine_or_watching_its_exit_allocates_nothing() {
    let executor = Executor::with_clock(Clock::Virtual);
    let [joined, watched] = [(); 2].map(|()| executor.spawn(sleep(FRAME)));
    executor.spawn(joined);
    (0..100).for_each(|_| drop(executor.spawn(watched.exited())));
    let count = allocations(|| {
        executor.tick();
        executor.advance(FRAME);
        executor.tick();
    });
    assert_eq!((count, executor.live_tasks()), (0, 0));
}

#[test]
fn a_steady_frame_allocates_nothing() {
    let executor = Executor::builder()
        .clock(Clock::Virtual)
        .on_wake(|| {})
        .build();
    let (beat, semaphore, mutex) = (Event::new(), Semaphore::new(3), Rc::new(Mutex::new(())));
    let (tx, rx) = channel::bounded(4);
    for number in 0..200 {
        let (beat, semaphore, mutex, tx, rx) = (
            beat.clone(),
            semaphore.clone(),
            mutex.clone(),
            tx.clone(),
            rx.clone(),
        );
        executor.spawn(async move {
            let mut ticks = interval(FRAME * 3);
            loop {
                match number % 8 {
                    0 => _ = next_frame().await,
                    1 => sleep(FRAME * number / 50).await,
                    2 => _ = ticks.tick().await,
                    3 => _ = join!(beat.wait(), tx.send(number)),
                    4 => _ = timeout(FRAME * 2, rx.recv()).await,
                    5 => _ = wait_any([beat.wait(), after(FRAME * 9)]).await,
                    6 => {
                        let _held = (semaphore.acquire().await, mutex.lock().await);
                        next_frame().await;
                    }
                    _ => {
                        let mut ready = false;
                        wait_until(|| std::mem::replace(&mut ready, true)).await;
                        idle().await;
                    }
                }
                yield_now().await;
                with(|laps: &mut [u32; 8]| laps[number as usize % 8] += 1);
            }
        });
    }
    let mut laps = [0u32; 8];
    let count = allocations(|| {
        for _ in 0..200 {
            beat.pulse();
            executor.advance(FRAME);
            lend(&mut laps, || executor.frame());
        }
    });
    assert_eq!(count, 0);
    assert!(laps.iter().all(|&laps| laps > 100), "{laps:?}");
}

#[test]
fn a_burst_that_comes_every_frame_stops_allocating() {
    let (executor, total) = (Executor::with_clock(Clock::Virtual), Rc::new(Cell::new(0)));
    let ((tx, rx), counted) = (channel::unbounded::<u64>(), total.clone());
    executor.spawn(async move {
        while let Some(value) = rx.recv().await {
            counted.set(counted.get() + value);
        }
    });
    let frames = |count| {
        for _ in 0..count {
            (0..10_000).for_each(|_| tx.try_send(1).unwrap());
            executor.frame();
        }
    };
    frames(3);
    assert_eq!((allocations(|| frames(10)), total.get()), (0, 130_000));
}

#[test]
fn sleepers_cost_a_frame_nothing() {
    let executor = Executor::with_clock(Clock::Virtual);
    (0..10_000).for_each(|number| drop(executor.spawn(sleep(FRAME * (1000 + number)))));
    executor.frame();
    let count = allocations(|| {
        for _ in 0..500 {
            executor.advance(FRAME);
            assert_eq!(executor.frame().polls, 0);
        }
    });
    assert_eq!(count, 0);
}

#[test]
fn a_spawn_allocates_once_at_most() {
    let executor = Executor::with_clock(Clock::Virtual);
    let round = || {
        for _ in 0..500 {
            executor.spawn(async {});
            executor.spawn_named("large", async {
                let large = [0u8; 4096];
                yield_now().await;
                large[0]
            });
        }
        executor.tick();
    };
    round();
    assert!(allocations(round) <= 1000);
}

#[cfg(feature = "futures")]
#[test]
fn streams_and_sinks_allocate_only_at_their_first_use() {
    use futures_util::{SinkExt, StreamExt};
    let executor = Executor::with_clock(Clock::Virtual);
    let ((mut tx, rx), laps) = (channel::bounded(1), Rc::new(Cell::new(0)));
    let counted = laps.clone();
    executor.spawn(async move { while tx.feed(1).await.is_ok() {} });
    executor.spawn(rx.zip(interval(FRAME)).for_each(move |_| {
        counted.set(counted.get() + 1);
        async {}
    }));
    assert!(allocations(|| _ = executor.frame()) <= 3);
    let count = allocations(|| {
        for _ in 0..100 {
            executor.advance(FRAME);
            executor.frame();
        }
    });
    assert_eq!((count, laps.get()), (0, 100));
}
