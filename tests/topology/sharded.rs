//! Sharded dispatch.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use rondel::topology::{Bus, Sharded};
use rondel::{Executor, block_on, sleep, thread, timeout};

use crate::support::{Log, ms};

#[test]
fn an_entity_lives_on_one_thread_whoever_publishes_to_it() {
    let (done, seen) = mpsc::channel();
    let counters = block_on(async {
        let sharded = Sharded::<u32, u32>::new(3, move |bus| {
            bus.matching(|&key| key >= 10).divide(|_, n| n % 10);
            let thread = std::thread::current().id();
            bus.matching(|&key| key < 10)
                .fold(0, |count, _| *count += 1)
                .consume_keyed(move |&key, count| done.send((key, count, thread)).unwrap());
        })
        .unwrap();
        for n in 0..50_000 {
            sharded.publish(&(n % 1000), n).await.unwrap();
        }
        sharded.drained().await;
        assert_eq!(sharded.counters().await.entities, 1000);
        sharded.close().await.unwrap()
    });
    let seen = Vec::from_iter(seen);
    assert_eq!(seen.len(), 10);
    assert_eq!(
        BTreeMap::from_iter(seen.iter().map(|seen| (seen.0, seen.1))),
        (0..10).map(|key| (key, 5000)).collect()
    );
    assert!(HashSet::<_>::from_iter(seen.iter().map(|seen| seen.2)).len() > 1);
    assert_eq!(
        (counters.values_in, counters.dropped, counters.entities),
        (99_500, 0, 0)
    );
}

#[test]
fn closing_waits_for_cycles_async_maps_and_totals_that_cross_shards() {
    let (done, total) = mpsc::channel();
    block_on(async {
        let sharded = Sharded::<u32, u32>::new(2, move |bus| {
            bus.matching(|&key| key > 0)
                .filter(|&n| n > 1)
                .map(|n| n - 1)
                .divide(|_, &n| n);
            let slowly = async |count| {
                sleep(ms(5)).await;
                count
            };
            bus.matching(|&key| key > 0)
                .fold(0, |count, _| *count += 1)
                .map_async(slowly)
                .publish(&0);
            bus.on(&0)
                .fold(0, |sum, n| *sum += n)
                .consume(move |sum| done.send(sum).unwrap());
        })
        .unwrap();
        sharded.publish(&2000, 2000).await.unwrap();
        sharded.close().await.unwrap();
    });
    assert_eq!(Vec::from_iter(total), [2000]);
}

#[test]
fn a_lone_value_is_sent_and_timers_fire_without_a_close() {
    block_on(async {
        let (done, mut out) = thread::channel(1);
        let sharded = Sharded::<str, u32>::new(2, move |bus| {
            _ = bus
                .on("n")
                .debounce(ms(1))
                .try_consume(move |n| done.try_send(n))
        })
        .unwrap();
        sharded.publish("n", 7).await.unwrap();
        assert_eq!(out.recv().await, Some(7));
    });
}

#[test]
fn a_stuck_shard_holds_the_publisher_back_even_through_another_shard() {
    block_on(async {
        let (gate, taken) = (
            Arc::new(std::sync::RwLock::new(())),
            Arc::new(AtomicU64::new(0)),
        );
        let (in_shard, counted) = (gate.clone(), taken.clone());
        let sharded = Sharded::<u32, u32>::new(4, move |bus| {
            bus.on(&1).publish(&2);
            bus.on(&2).consume(move |_| {
                drop(in_shard.read());
                counted.fetch_add(1, Ordering::Relaxed);
            });
        })
        .unwrap();
        let (opener, opened) = mpsc::channel::<()>();
        let (locked, is_locked) = mpsc::channel();
        std::thread::spawn(move || {
            let _shut = gate.write();
            locked.send(()).unwrap();
            _ = opened.recv();
        });
        is_locked.recv().unwrap();
        let mut published = 0;
        while timeout(ms(100), sharded.publish(&1, 0)).await.is_ok() && published < 1_000_000 {
            published += 1;
        }
        drop(opener);
        assert!(published < 500_000);
        sharded.close().await.unwrap();
        assert_eq!(taken.load(Ordering::Relaxed), published);
    });
}

#[test]
fn a_handlers_failure_is_reported_here_and_its_shard_goes_on() {
    let log = Log::new();
    let write = log.writer();
    let executor = Executor::builder()
        .on_unhandled(move |error| write(error.message().unwrap().to_owned()))
        .build();
    let counters = executor.block_on(async {
        let sharded =
            Sharded::<str, u32>::new(2, |bus| _ = bus.on("n").consume(|n| assert!(n != 1, "one")))
                .unwrap();
        for n in 0..3 {
            sharded.publish("n", n).await.unwrap();
        }
        sharded.close().await.unwrap()
    });
    assert_eq!(
        (log.take(), counters.values_in, counters.failed),
        (vec!["one".to_owned()], 3, 1)
    );
}

#[test]
fn state_on_a_second_bus_is_refused() {
    block_on(async {
        let sharded = Sharded::<str, u32>::new(2, |bus| {
            let other = Bus::<str, u32>::new();
            other.on("total").scan(0, |sum, n| *sum += n).consume(drop);
            bus.matching(|_| true).publish_to(&other, "total");
        })
        .unwrap();
        while sharded.publish("n", 1).await.is_ok() {}
        assert!(
            sharded
                .close()
                .await
                .unwrap_err()
                .to_string()
                .contains("another bus that keeps state")
        );
    });
}

#[test]
fn dropping_cancels_an_endless_cycle_and_gives_no_partial_result() {
    let (done, totals) = mpsc::channel();
    block_on(async {
        let sharded = Sharded::<str, u32>::new(2, move |bus| {
            bus.on("spin").publish("spin");
            bus.on("spin")
                .fold(0, |count, _| *count += 1)
                .consume(move |count: u64| done.send(count).unwrap());
        })
        .unwrap();
        sharded.publish("spin", 0).await.unwrap();
        while sharded.counters().await.values_in < 10_000 {}
    });
    assert_eq!(Vec::from_iter(totals), []);
}
