//! What a topology allocates, counted on the test's own thread.

use rondel::sleep;
use rondel::topology::{Bus, Key};

use crate::heap::{Meter, allocations_so_far};
use crate::support::{ms, simulate};

#[test]
fn publishing_to_an_existing_entity_allocates_nothing() {
    simulate(async {
        let bus = Bus::<str, u64>::new();
        bus.matching(|key| key != "out")
            .slide(4)
            .map(|window| window.iter().sum())
            .publish("out");
        bus.matching(|_| true)
            .expire_after(ms(1000))
            .max_entities(9)
            .scan(0, |sum, n| *sum += n)
            .consume(drop);
        let (queue, parts) = (bus.queued(4), Bus::<Key, u64>::new());
        parts.matching(|_| true).consume(drop);
        let round = async || {
            for n in 0..100 {
                bus.publish("inline", n);
                queue.publish("queued", n).await.unwrap();
                parts.publish(&["source", "first"].into(), n);
            }
        };
        round().await;
        let before = allocations_so_far();
        round().await;
        assert_eq!(allocations_so_far(), before);
    });
}

#[test]
fn an_entity_with_eight_bytes_of_state_costs_under_a_hundred() {
    let (bus, heap) = (Bus::<u64, u64>::new(), Meter::start());
    bus.matching(|_| true)
        .scan(0, |sum, n| *sum += n)
        .consume(drop);
    for key in 1..=40_000 {
        bus.publish(&key, 1);
        assert!(
            key < 100 || heap.live() as u64 <= key * (100 + 8),
            "at {key} entities"
        );
    }
}

#[test]
fn memory_follows_the_live_keys() {
    simulate(async {
        let (bus, heap) = (Bus::<u32, u32>::new(), Meter::start());
        bus.matching(|key| key % 4 == 0)
            .expire_after(ms(10))
            .scan(0, |sum, n| *sum += n)
            .consume(drop);
        bus.matching(|key| key % 8 == 0)
            .max_entities(10)
            .consume(drop);
        let mut peak = 0;
        for key in 0..1_000_000 {
            bus.publish(&key, 1);
            if key % 1000 == 0 {
                sleep(ms(1)).await;
                peak = peak.max(heap.live());
            }
        }
        assert!(peak < 1 << 20, "{peak} bytes for 2,500 live entities");
    });
}

#[test]
fn memory_comes_back_after_a_burst_and_after_the_bus() {
    simulate(async {
        sleep(ms(1)).await;
        let heap = Meter::start();
        let bus = Bus::<u32, u32>::new();
        let publisher = bus.publisher();
        bus.matching(|&key| key > 0)
            .expire_after(ms(10))
            .fold(0, |sum, n| *sum += n)
            .consume(move |n| publisher.publish(&0, n));
        (1..50_000).for_each(|key| bus.publish(&key, 1));
        let peak = heap.live();
        sleep(ms(20)).await;
        assert!(heap.live() < peak / 100);
        let alive = std::rc::Rc::new(());
        let held = (alive.clone(), bus.publisher());
        bus.on(&0).consume(move |n| {
            let (_alive, publisher) = &held;
            publisher.publish(&1, n);
        });
        drop(bus);
        assert_eq!(std::rc::Rc::strong_count(&alive), 1);
    });
}

#[test]
fn starting_an_existing_entitys_timer_allocates_nothing() {
    simulate(async {
        let bus = Bus::<str, u64>::new();
        bus.matching(|_| true).debounce(ms(5)).consume(drop);
        let keys = Vec::from_iter((0..100).map(|n| format!("key {n}")));
        for round in 0..3 {
            let before = allocations_so_far();
            keys.iter().for_each(|key| bus.publish(key, 1));
            assert!(round == 0 || allocations_so_far() == before);
            sleep(ms(10)).await;
        }
        assert_eq!(bus.counters().values_out, 300);
    });
}

#[test]
fn entities_that_end_early_leave_nothing_behind() {
    simulate(async {
        let (bus, heap) = (Bus::<u32, u32>::new(), Meter::start());
        let all = || bus.matching(|_| true);
        all()
            .max_entities(10)
            .expire_after(ms(1_000_000))
            .consume(drop);
        all()
            .max_entities(1_000_000)
            .expire_after(ms(2))
            .consume(drop);
        for key in 0..50_000 {
            bus.publish(&key, 1);
            if key % 100 == 0 {
                sleep(ms(1)).await;
            }
        }
        let held = heap.live();
        assert!(held < 200_000, "{held} bytes for 210 live entities");
        sleep(ms(1_000_001)).await;
        assert_eq!(bus.counters().entities, 0);
    });
}

#[test]
fn subscribers_that_come_and_go_leave_no_routes_behind() {
    let (bus, heap) = (Bus::<str, u32>::new(), Meter::start());
    let mut held = Vec::new();
    for _ in 0..1000 {
        held.push(bus.on("n").consume(drop));
        bus.publish("n", 1);
    }
    held.drain(..)
        .for_each(|subscription| subscription.cancel());
    let left = heap.live();
    assert!(left < 200_000, "{left} bytes");
}
