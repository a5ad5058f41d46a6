//! Queued dispatch.

use std::pin::pin;

use futures_util::future::poll_immediate;
use rondel::channel::TrySendError;
use rondel::topology::Bus;
use rondel::{Clock, Executor, sleep, spawn, timeout, yield_now};

use crate::support::{clock, ms, simulate};

#[test]
fn a_full_queue_makes_publishers_wait_in_turn() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        let (out, queue) = (bus.on("n").collect(), bus.queued(1));
        queue.try_publish("n", 0).unwrap();
        assert_eq!(queue.try_publish("n", 9), Err(TrySendError::Full(9)));
        assert_eq!(out.drain(), []);
        let publishers = [10, 20].map(|base| {
            let queue = queue.clone();
            spawn(async move {
                for n in 1..=3 {
                    queue.publish("n", base + n).await.unwrap();
                }
            })
        });
        for publisher in publishers {
            publisher.await.unwrap();
        }
        bus.drained().await;
        assert_eq!(out.drain(), [0, 11, 12, 21, 13, 22, 23]);
    });
}

#[test]
fn a_cycle_of_a_million_ends_with_a_queue_of_two() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        bus.on("n").filter(|&n| n > 0).map(|n| n - 1).publish("n");
        bus.queued(2).publish("n", 1_000_000).await.unwrap();
        bus.drained().await;
        assert_eq!(bus.counters().values_in, 1_000_001);
    });
}

#[test]
fn an_endless_cycle_starves_no_coroutine_input_or_timer() {
    let executor = Executor::builder()
        .clock(Clock::Virtual)
        .poll_budget(10)
        .build();
    let bus = Bus::<str, u32>::new();
    bus.on("spin").publish("spin");
    let (out, queue) = executor.enter(|| (bus.on("n").debounce(ms(5)).collect(), bus.queued(1)));
    executor.spawn(async move {
        queue.publish("spin", 0).await.unwrap();
        queue.publish("n", 1).await.unwrap();
    });
    executor.tick();
    executor.advance(ms(5));
    executor.tick();
    assert_eq!(out.drain(), [1]);
    drop(bus);
    drop(executor);
}

#[test]
fn slow_async_maps_hold_the_publisher_back() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        bus.on("n")
            .map_async(async |_| sleep(ms(10)).await)
            .consume(drop);
        let queue = bus.queued(2);
        for n in 0..10 {
            queue.publish("n", n).await.unwrap();
        }
        assert_eq!(clock(), 60, "two values are in calls and two in the queue");
        assert!(timeout(ms(1), queue.publish("n", 0)).await.is_err());
        bus.drained().await;
        assert_eq!(bus.counters().values_out, 10);
    });
}

#[test]
fn dropping_the_bus_delivers_the_queue_and_refuses_more() {
    let out = simulate(async {
        let bus = Bus::<u32, u32>::new();
        let (out, queue) = (
            bus.matching(|_| true).fold(0, |sum, n| *sum += n).collect(),
            bus.queued(5000),
        );
        yield_now().await;
        (0..5000).for_each(|n| queue.try_publish(&n, n).unwrap());
        drop(bus);
        assert_eq!(queue.publish(&0, 7).await.unwrap_err().0, 7);
        out
    });
    assert_eq!(out.drain(), Vec::from_iter(0..5000));
}

#[test]
fn a_queue_refuses_values_once_its_executor_is_gone() {
    let bus = Bus::<str, u32>::new();
    let queue = simulate(async { bus.queued(4) });
    assert_eq!(queue.try_publish("n", 1), Err(TrySendError::Closed(1)));
}

#[test]
fn a_wide_fan_out_is_finished_before_the_next_input() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        bus.on("in").flat_map(|n| [n; 5000]).publish("middle");
        bus.on("middle").publish("out");
        let seen = bus.matching(|key| key != "middle").collect();
        let queue = bus.queued(2);
        for n in 0..10 {
            queue.publish("in", n).await.unwrap();
        }
        bus.drained().await;
        assert!(seen.drain() == Vec::from_iter((0..10).flat_map(|n| [n; 5001])));
    });
}

#[test]
fn a_large_queue_holds_exactly_its_capacity_and_serves_waiters_first() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        let (out, queue) = (bus.on("n").collect(), bus.queued(300));
        let fill = || {
            (0..)
                .take_while(|_| queue.try_publish("n", 0).is_ok())
                .count()
        };
        assert_eq!(fill(), 300);
        let mut waiter = pin!(queue.publish("n", 1));
        let mut cancelled = Box::pin(queue.publish("n", 2));
        assert!(poll_immediate(&mut waiter).await.is_none());
        assert!(poll_immediate(&mut cancelled).await.is_none());
        bus.drained().await;
        drop(cancelled);
        assert_eq!(fill(), 299);
        waiter.await.unwrap();
        bus.drained().await;
        assert_eq!(out.drain(), [vec![0; 599], vec![1]].concat());

        queue.try_publish("n", 3).unwrap();
        bus.close();
        assert_eq!(queue.try_publish("n", 4), Err(TrySendError::Closed(4)));
        assert_eq!(out.drain(), [3]);
    });
}

#[test]
fn a_publisher_that_always_finds_room_still_yields() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        let queue = bus.queued(usize::MAX);
        for _ in 0..100_000 {
            queue.publish("n", 0).await.unwrap();
        }
        assert!(bus.counters().values_in > 50_000);
    });
}
