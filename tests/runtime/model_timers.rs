//! Random timers, cancelled and moved at random, against a sorted list.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use rondel::time::{now, sleep_until};
use rondel::{Next, spawn};

use crate::support::{Log, executor, run};

/// From a nanosecond to days, with many ties.
fn some_span(rng: &mut Rng, bits: u32) -> Duration {
    let fine = if rng.bool() { 0 } else { rng.u64(..100) };
    Duration::from_nanos((rng.u64(1..8) << rng.u32(..bits)) + fine)
}

#[test]
fn timers_fire_as_a_sorted_list_would() {
    for seed in 0..150 {
        let (rng, executor, log) = (&mut Rng::with_seed(seed), executor(), Log::new());
        let bits = rng.u32(1..48);
        let mut model = BTreeMap::new();
        for turn in 0..300 {
            let deadline = executor.now() + some_span(rng, bits);
            let chosen = rng.choice(model.keys()).copied();
            match (rng.u8(..8), chosen) {
                (0..4, _) | (_, None) => {
                    let sleep = Rc::new(RefCell::new(Box::pin(sleep_until(deadline))));
                    let shared = sleep.clone();
                    let wait = poll_fn(move |cx| shared.borrow_mut().as_mut().poll(cx));
                    model.insert(
                        (deadline, turn),
                        (turn, executor.spawn(log.after(wait, turn)), sleep),
                    );
                }
                (4, Some(key)) => model.remove(&key).unwrap().1.cancel(),
                (5, Some(key)) => {
                    let entry = model.remove(&key).unwrap();
                    entry.2.borrow_mut().as_mut().reset(deadline);
                    model.insert((deadline, turn), entry);
                }
                (6, Some((exact, _))) => {
                    executor.advance(exact - executor.now() - Duration::from_nanos(rng.u64(..2)))
                }
                _ => executor.advance(some_span(rng, bits) / 4),
            }
            let next = executor.tick().next;
            let due = model.extract_if(.., |(deadline, _), _| *deadline <= executor.now());
            assert_eq!(
                log.take(),
                Vec::from_iter(due.map(|(_, entry)| entry.0)),
                "seed {seed}"
            );
            let first = model
                .keys()
                .next()
                .map(|(deadline, _)| *deadline - executor.now());
            assert_eq!(next, first.map_or(Next::Idle, Next::After), "seed {seed}");
        }
    }
}

#[test]
fn block_on_wakes_crowds_of_timers_exactly_on_time_and_in_order() {
    for seed in 0..12 {
        let (rng, log) = (&mut Rng::with_seed(seed), Log::new());
        let mut expected = Vec::new();
        run(async {
            let mut handles = Vec::new();
            for number in 0..2000 {
                let (deadline, log) = (
                    now() + Duration::from_secs(1) + some_span(rng, 4 * seed as u32 + 1),
                    log.clone(),
                );
                let handle = spawn(async move {
                    sleep_until(deadline).await;
                    log.push((now(), number));
                });
                handles.push((handle, (deadline, number)));
            }
            rondel::idle().await;
            let cancelled = handles.extract_if(.., |_| rng.u8(..4) == 0);
            cancelled.for_each(|(handle, _)| handle.cancel());
            for (handle, entry) in handles {
                handle.await.unwrap();
                expected.push(entry);
            }
        });
        expected.sort();
        assert!(log.take() == expected, "seed {seed}");
    }
}
