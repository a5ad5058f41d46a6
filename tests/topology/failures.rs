//! A failing handler harms only its own delivery.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rondel::topology::Bus;
use rondel::{Executor, sleep};

use crate::support::{Log, ms, simulate};

#[test]
fn panics_and_errors_reach_the_error_handler_and_others_still_get_the_value() {
    let (bus, log) = (Bus::<str, u32>::new(), Log::new());
    let (write, publisher) = (log.writer(), bus.publisher());
    bus.on_error(move |key, failure| {
        assert_eq!(failure.location().file(), file!());
        write((
            key.to_owned(),
            failure.label().map(str::to_owned),
            failure.error().is_some(),
            failure.to_string(),
        ));
        publisher.publish("failed", 0);
    });
    let sums = bus
        .on("n")
        .label("sums")
        .scan(0, |sum, n| *sum += if n == 2 { panic!("two") } else { n })
        .collect();
    bus.on("n")
        .try_consume(|n| if n == 3 { Err("three") } else { Ok(()) });
    let (all, failed) = (bus.on("n").collect(), bus.on("failed").collect());
    (1..=3).for_each(|n| bus.publish("n", n));

    assert_eq!(
        (sums.drain(), all.drain(), failed.drain()),
        (vec![1, 4], vec![1, 2, 3], vec![0, 0])
    );
    let [panic, error] = &log.take()[..] else {
        panic!("two failures")
    };
    assert_eq!(
        (&*panic.0, panic.1.as_deref(), panic.2, error.2),
        ("n", Some("sums"), false, true)
    );
    assert!(panic.3.ends_with("panicked: two") && error.3.ends_with("failed: three"));
}

#[test]
fn by_default_a_failure_is_reported_as_unhandled() {
    let log = Log::new();
    let write = log.writer();
    let executor = Executor::builder()
        .on_unhandled(move |error| write(error.message().unwrap().to_owned()))
        .build();
    executor.block_on(async {
        let bus = Bus::<str, u32>::new();
        bus.on("n").consume(|_| panic!("broken"));
        bus.publish("n", 1);
    });
    assert_eq!(log.take(), ["broken"]);
}

#[test]
fn with_no_executor_publish_panics_once_all_is_delivered() {
    let bus = Bus::<str, u32>::new();
    bus.on("n").consume(|n| assert!(n > 1));
    bus.on("n").publish("later");
    let out = bus.on("later").collect();
    assert!(catch_unwind(AssertUnwindSafe(|| bus.publish("n", 1))).is_err());
    bus.publish("n", 2);
    assert_eq!(out.drain(), [1, 2]);
}

#[test]
fn a_failing_predicate_leaves_other_matchers_alone() {
    let bus = Bus::<str, u32>::new();
    bus.on_error(|_, _| ());
    bus.matching(|_| panic!("no answer")).consume(drop);
    bus.publish("n", 0);
    let out = bus.matching(|_| true).collect();
    (1..=2).for_each(|n| bus.publish("n", n));
    assert_eq!((out.drain(), bus.counters().failed), (vec![1, 2], 3));
}

#[test]
fn calls_and_timers_go_on_after_a_panic() {
    simulate(async {
        let bus = Bus::<str, u32>::new();
        bus.on_error(|_, _| ());
        let calls = bus.on("n").map_async(async |n| 6 / (n - 1)).collect();
        let timers = bus.on("n").debounce(ms(1)).map(|n| 6 / (n - 1)).collect();
        for n in 1..=3 {
            bus.publish("n", n);
            sleep(ms(5)).await;
        }
        assert_eq!(
            (calls.drain(), timers.drain(), bus.counters().failed),
            (vec![6, 3], vec![6, 3], 2)
        );
    });
}

#[test]
fn a_panic_in_a_values_clone_strands_nothing_that_is_queued() {
    struct Value(u32);
    impl Clone for Value {
        fn clone(&self) -> Value {
            assert_ne!(self.0, 1);
            Value(self.0)
        }
    }
    let bus = Bus::<str, Value>::new();
    bus.on("in").flat_map(|_| [1, 2].map(Value)).publish("n");
    let out = bus.on("n").map(|value| value.0).collect();
    bus.on("n").consume(drop);
    assert!(catch_unwind(AssertUnwindSafe(|| bus.publish("in", Value(0)))).is_err());
    bus.publish("n", Value(3));
    assert_eq!(out.drain(), [2, 3]);
}
