//! Entities end by idle time and by number.

use rondel::topology::Bus;
use rondel::{Clock, Executor, sleep};

use crate::support::{clock, ms, simulate};

#[test]
fn an_idle_entity_gives_the_rest_of_its_partition() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        let out = bus
            .matching(|_| true)
            .expire_after(ms(100))
            .partition(5)
            .collect();
        for n in 1..=7 {
            sleep(ms(50)).await;
            bus.publish("n", n);
        }
        assert_eq!(out.drain(), [[1, 2, 3, 4, 5]]);
        assert_eq!(out.recv().await.unwrap(), [6, 7]);
        assert_eq!((clock(), bus.counters().entities), (450, 0));
    });
}

#[test]
fn a_value_at_the_instant_of_expiry_makes_a_new_entity() {
    for timer_first in [true, false] {
        let (executor, bus) = (Executor::with_clock(Clock::Virtual), Bus::<str, u32>::new());
        let out = executor.enter(|| {
            bus.matching(|_| true)
                .expire_after(ms(100))
                .partition(9)
                .collect()
        });
        bus.publish("n", 1);
        executor.advance(ms(100));
        if timer_first {
            executor.tick();
        }
        bus.publish("n", 2);
        executor.tick();
        assert_eq!(out.drain(), [[1]]);
        bus.close();
        assert_eq!(out.drain(), [[2]]);
    }
}

#[test]
fn a_value_waits_for_an_entity_that_is_still_ending() {
    simulate(async {
        let bus = Bus::<str, u64>::new();
        let slow = async |n| {
            sleep(ms(n)).await;
            n
        };
        let out = bus
            .matching(|_| true)
            .expire_after(ms(100))
            .map_async(slow)
            .partition(9)
            .collect();
        bus.publish("n", 500);
        sleep(ms(200)).await;
        bus.publish("n", 1);
        bus.publish("n", 2);
        sleep(ms(1000)).await;
        assert_eq!(out.drain(), [vec![500], vec![1, 2]]);
        assert_eq!(bus.counters().entities, 0);
    });
}

#[test]
fn the_entity_longest_without_a_value_makes_room() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (bus, most) = (Bus::<u8, ()>::new(), random.usize(1..8));
        let out = bus
            .matching(|_| true)
            .max_entities(most)
            .fold(0, |count, ()| *count += 1)
            .with_key()
            .collect();
        if seed % 2 == 0 {
            bus.matching(|key| key % 2 == 0)
                .max_entities(2)
                .consume(drop);
        }
        let (mut live, mut ended) = (Vec::<(u8, u32)>::new(), Vec::new());
        for _ in 0..300 {
            let key = random.u8(..10);
            bus.publish(&key, ());
            let count = live
                .iter()
                .position(|entity| entity.0 == key)
                .map_or(0, |at| live.remove(at).1);
            live.push((key, count + 1));
            if live.len() > most {
                ended.push(live.remove(0));
            }
        }
        assert_eq!(out.drain(), ended, "seed {seed}");
    }
}

#[test]
fn closing_ends_the_oldest_entity_first_whatever_was_used_last() {
    let bus = Bus::<u8, ()>::new();
    let limited = bus.matching(|_| true).max_entities(3);
    let out = limited
        .fold(0, |count, ()| *count += 1)
        .with_key()
        .collect();
    for key in [1, 2, 3, 2, 1, 4] {
        bus.publish(&key, ());
    }
    bus.close();
    assert_eq!(out.drain(), [(3, 1), (1, 2), (2, 2), (4, 1)]);
}
