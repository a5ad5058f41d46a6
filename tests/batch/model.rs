//! Seeded random programs, checked against plain models.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use rondel::batch::Flush;
use rondel::{Clock, Executor, sleep, yield_now};

use crate::dispatcher::Dispatcher;
use crate::loader::times_ten;
use crate::support::{Log, SECOND, run};

#[test]
fn every_value_is_sent_once_in_order_and_within_the_limits_under_any_schedule() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let when = [
            Flush::InOrder,
            Flush::Idle,
            Flush::After(2 * SECOND),
            Flush::Manual,
        ][rng.usize(..4)];
        let (max_batch, max_in_flight) = (rng.usize(1..8), rng.usize(1..4));
        let executor = Executor::builder()
            .clock(Clock::Virtual)
            .seed(seed)
            .shuffle(rng.bool())
            .build();
        let (sent, log) = Log::pair();
        executor.block_on(async {
            let in_flight = Rc::new(Cell::new(0));
            let dispatcher = Dispatcher::new(async move |values| {
                in_flight.update(|count| count + 1);
                assert!(
                    in_flight.get() <= max_in_flight && (1..=max_batch).contains(&values.len())
                );
                log.push(values.clone());
                sleep(values[0] % 4 * SECOND).await;
                in_flight.update(|count| count - 1);
                Ok(values)
            });
            let dispatcher = dispatcher
                .flush_when(when)
                .max_batch(max_batch)
                .max_in_flight(max_in_flight);
            let mut answers = Vec::new();
            for value in 0..40 {
                let answer = dispatcher.add(value);
                answers.extend((rng.u8(..4) > 0).then_some((value, answer)));
                match rng.u8(..10) {
                    0 => dispatcher.flush(),
                    1 => sleep(SECOND).await,
                    2 | 3 => yield_now().await,
                    _ => {}
                }
            }
            // Every rule but `Manual` sends the rest by itself.
            let _kept = (when != Flush::Manual).then_some(dispatcher);
            for (value, answer) in answers {
                assert_eq!(answer.await, Ok(value), "seed {seed}");
            }
            sleep(1000 * SECOND).await;
        });
        assert_eq!(sent.take().concat(), Vec::from_iter(0..40), "seed {seed}");
        assert_eq!(executor.live_tasks(), 0, "seed {seed}");
    }
}

#[test]
fn a_loader_sends_what_a_list_in_order_of_use_lacks() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (capacity, max_batch) = (rng.usize(..12), rng.usize(1..20));
        run(async {
            let (loader, batches) = times_ten(Duration::ZERO);
            let loader = loader.max_batch(max_batch).max_in_flight(1);
            let loader = if capacity > 0 {
                loader.cache(capacity)
            } else {
                loader
            };
            let mut cached = Vec::new();
            let touch = |cached: &mut Vec<u32>, key| {
                cached.retain(|&other| other != key);
                cached.push(key);
                cached.drain(..cached.len().saturating_sub(capacity));
            };
            for _ in 0..20 {
                let key = rng.u32(1..25);
                if capacity > 0 && rng.bool() {
                    loader.prime(key, key * 10);
                    touch(&mut cached, key);
                } else {
                    loader.clear(&key);
                    cached.retain(|&other| other != key);
                }
                let keys = Vec::from_iter((0..rng.u8(..30)).map(|_| rng.u32(1..25)));
                let mut missing = Vec::new();
                for &key in &keys {
                    if cached.contains(&key) {
                        touch(&mut cached, key);
                    } else if !missing.contains(&key) {
                        missing.push(key);
                    }
                }
                missing.iter().for_each(|&key| touch(&mut cached, key));
                let expected = keys.iter().map(|key| Some(key * 10)).collect();
                assert_eq!(loader.load_many(keys).await, Ok(expected), "seed {seed}");
                assert_eq!(
                    batches.take(),
                    Vec::from_iter(missing.chunks(max_batch)),
                    "seed {seed}"
                );
            }
        });
    }
}

#[test]
fn a_key_is_sent_again_exactly_when_its_batch_has_started() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        run(async {
            let (loader, batches) = times_ten(SECOND);
            let loader = loader.max_batch(rng.usize(1..12)).max_in_flight(1);
            let (mut waiting, mut answers) = (Vec::new(), Vec::new());
            for _ in 0..200 {
                let key = rng.u32(1..40);
                answers.push((key, loader.load(key)));
                if !waiting.contains(&key) {
                    waiting.push(key);
                }
                if rng.u8(..8) == 0 {
                    sleep(rng.u32(1..4) * SECOND).await;
                    let sent = batches.take().concat();
                    assert_eq!(
                        Vec::from_iter(waiting.drain(..sent.len())),
                        sent,
                        "seed {seed}"
                    );
                }
            }
            for (key, answer) in answers {
                assert_eq!(answer.await, Ok(Some(key * 10)), "seed {seed}");
            }
            assert_eq!(batches.take().concat(), waiting, "seed {seed}");
        });
    }
}
