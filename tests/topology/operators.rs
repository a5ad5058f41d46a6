//! Windows, timers and the async map.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use rondel::topology::{Bus, Chain, Operator};
use rondel::{Clock, Executor, sleep};

use crate::support::{clock, ms, simulate};

#[test]
fn partition_gives_the_rest_when_the_bus_closes() {
    let bus = Bus::<str, u32>::new();
    let out = bus.on("n").partition(5).collect();
    (1..=7).for_each(|n| bus.publish("n", n));
    assert_eq!(out.drain(), [[1, 2, 3, 4, 5]]);
    bus.close();
    assert_eq!(out.drain(), [[6, 7]]);
}

#[test]
fn slide_leaves_earlier_windows_unchanged() {
    let bus = Bus::<str, u32>::new();
    let out = bus.on("n").slide(5).collect();
    (1..=6).for_each(|n| bus.publish("n", n));
    assert_eq!(
        out.drain(),
        [1..=1, 1..=2, 1..=3, 1..=4, 1..=5, 2..=6].map(Vec::from_iter)
    );
}

#[test]
fn windows_are_kept_without_a_copy_and_let_old_values_go() {
    #[derive(Debug, PartialEq)]
    struct NotClone(u32, Rc<()>);
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (size, keep_one_in, alive) = (random.usize(1..50), random.u32(1..100), Rc::new(()));
        let (bus, token) = (Bus::<str, u32>::new(), alive.clone());
        let out = bus
            .on("n")
            .map(move |n| NotClone(n, token.clone()))
            .slide(size)
            .filter(move |_| random.u32(..keep_one_in) == 0)
            .collect();
        (0..300).for_each(|n| bus.publish("n", n));
        for window in out.drain() {
            let last = window.last().unwrap().0;
            let expected: VecDeque<_> = ((last + 1).saturating_sub(size as u32)..=last).collect();
            assert!(window.iter().map(|value| &value.0).eq(&expected));
            for skip in [0, 1, size / 2] {
                let mut folded = VecDeque::new();
                let rest = window.iter().skip(skip);
                rest.for_each(|value| folded.push_back(value.0));
                assert!(folded.iter().eq(expected.iter().skip(skip)));
            }
            assert_eq!(
                (window.len(), window.first().unwrap().0),
                (expected.len(), expected[0])
            );
        }
        assert!(Rc::strong_count(&alive) <= 2 * size + 2);
    }
}

/// Publishes each number at that many milliseconds, and gives what comes out, with its time.
fn timeline<O: Operator<str, u64>>(
    bus: &Bus<str, u64>,
    chain: impl FnOnce() -> Chain<str, u64, O>,
    times: &[u64],
) -> Vec<(u64, O::Out)> {
    simulate(async {
        let out = chain().map(|value| (clock(), value)).collect();
        for &time in times {
            sleep(ms(time - clock())).await;
            bus.publish("n", time);
        }
        sleep(ms(100_000)).await;
        bus.close();
        out.drain()
    })
}

#[test]
fn debounce_gives_the_last_of_a_burst() {
    let (bus, times) = (Bus::new(), Vec::from_iter((0..=100).map(|n| n * 10)));
    assert_eq!(
        timeline(
            &bus,
            || bus.on("n").map(|time| time / 10).debounce(ms(1000)),
            &times
        ),
        [(2000, 100)]
    );
}

#[test]
fn throttle_gives_the_first_at_once_and_then_the_latest() {
    let bus = Bus::new();
    let out = timeline(
        &bus,
        || bus.on("n").throttle(ms(100)),
        &[0, 10, 20, 150, 450],
    );
    assert_eq!(out, [(0, 0), (100, 20), (200, 150), (450, 450)]);
}

#[test]
fn sample_gives_the_latest_of_each_period() {
    let bus = Bus::new();
    let out = timeline(
        &bus,
        || bus.on("n").sample(ms(100)),
        &[0, 10, 100, 150, 450],
    );
    assert_eq!(out, [(100, 10), (200, 150), (550, 450)]);
}

#[test]
fn partition_every_tumbles_by_time() {
    let bus = Bus::new();
    let out = timeline(
        &bus,
        || {
            bus.on("n")
                .partition_every(ms(100))
                .map(|window| window.to_vec())
        },
        &[0, 99, 100, 350],
    );
    assert_eq!(
        out,
        [(100, vec![0, 99]), (200, vec![100]), (450, vec![350])]
    );
}

#[test]
fn the_largest_and_smallest_periods_work() {
    let bus = Bus::new();
    assert_eq!(
        timeline(
            &bus,
            || bus
                .on("n")
                .debounce(Duration::MAX)
                .expire_after(Duration::MAX),
            &[5]
        ),
        [(100_005, 5)]
    );
    let bus = Bus::new();
    assert_eq!(
        timeline(
            &bus,
            || bus.on("n").throttle(ms(0)).sample(ms(0)),
            &[5, 5, 6]
        ),
        [(5, 5), (5, 5), (6, 6)]
    );
}

#[test]
fn a_host_feeds_values_and_advances_the_clock() {
    let (executor, bus) = (Executor::with_clock(Clock::Virtual), Bus::<str, u32>::new());
    let out = executor.enter(|| bus.matching(|_| true).debounce(ms(100)).collect());
    for (key, n) in [("b", 1), ("a", 2), ("b", 3)] {
        bus.publish(key, n);
        executor.advance(ms(10));
    }
    executor.tick();
    assert_eq!(out.drain(), []);
    // However late the step, timers fire in the order of their deadlines.
    executor.advance(ms(5000));
    executor.tick();
    assert_eq!(out.drain(), [2, 3]);
    bus.publish("a", 4);
    drop(executor);
    bus.close();
    assert_eq!(out.drain(), [4]);
}

#[test]
#[should_panic(expected = "Executor::enter")]
fn a_timer_outside_an_executor_is_refused() {
    Bus::<str, u32>::new().on("n").debounce(ms(1)).consume(drop);
}

#[test]
fn async_map_keeps_each_keys_order_and_runs_keys_side_by_side() {
    simulate(async {
        let bus = Bus::<str, u64>::new();
        let slow = async |n| {
            sleep(ms(n)).await;
            n
        };
        let out = bus
            .matching(|_| true)
            .map_async(slow)
            .map(|n| (clock(), n))
            .collect();
        for (key, n) in [("a", 30), ("a", 1), ("b", 20)] {
            bus.publish(key, n);
        }
        bus.drained().await;
        assert_eq!(out.drain(), [(20, 20), (30, 30), (31, 1)]);
    });
}

#[test]
fn closing_waits_for_async_maps_between_windows() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        let sum = async |window: rondel::topology::Window<u32>| {
            sleep(ms(10)).await;
            window.iter().sum::<u32>()
        };
        let out = bus
            .on("n")
            .partition(2)
            .map_async(sum)
            .partition(9)
            .map_async(sum)
            .collect();
        (1..=5).for_each(|n| bus.publish("n", n));
        bus.close();
        bus.closed().await;
        assert_eq!((out.drain(), clock()), (vec![15], 40));
    });
}

#[test]
fn cancelling_a_subscription_cancels_its_calls_and_timers() {
    simulate(async {
        let (bus, alive) = (Bus::<str, Rc<()>>::new(), Rc::new(()));
        let calls = bus
            .on("n")
            .map_async(async |_held| std::future::pending::<()>().await)
            .consume(drop);
        let timers = bus
            .on("n")
            .debounce(ms(10))
            .consume(|_| panic!("cancelled"));
        bus.publish("n", alive.clone());
        bus.publish("n", alive.clone());
        sleep(ms(1)).await;
        calls.cancel();
        timers.cancel();
        bus.drained().await;
        sleep(ms(100)).await;
        assert_eq!(Rc::strong_count(&alive), 1);
    });
}

/// The compiler's time and the size of a debug build follow the size of the type.
#[test]
fn the_type_of_a_chain_grows_in_step_with_its_length() {
    macro_rules! each_operator {
        ($chain:expr) => {
            $chain
                .map(|n: u64| n + 1)
                .try_map(u64::try_from)
                .filter(|_| true)
                .filter_map(Some)
                .flat_map(|n| [n])
                .map_with(0, |_, n| n)
                .scan(0, |sum, n| *sum += n)
                .fold(0, |sum, n| *sum += n)
                .partition(1)
                .partition_when(|_| true)
                .slide(1)
                .group(|_| 0)
                .with_key()
                .map(|(_, (_, group))| group.len() as u64)
        };
    }
    let bus = Bus::<str, u64>::new();
    let once = each_operator!(bus.on("n"));
    let first = std::any::type_name_of_val(&once).len();
    let twice = each_operator!(once);
    assert!(std::any::type_name_of_val(&twice).len() < 3 * first);
    let out = twice.collect();
    bus.publish("n", 1);
    bus.close();
    assert_eq!(out.drain(), [1]);
}
