//! Which values go into which batch, and when that is sent.

use std::time::Duration;

use rondel::batch::{BatchDispatcher, Flush};
use rondel::promise::all;
use rondel::time::now;
use rondel::{Clock, Executor, JoinHandle, idle, sleep, spawn, yield_now};

use crate::support::{Log, SECOND, panic_of, run};

pub type Dispatcher = BatchDispatcher<u32, u32, &'static str>;

/// Multiplies by ten, takes `delay` over it, and logs each batch as it starts.
pub fn times_ten(delay: Duration) -> (Dispatcher, Log<Vec<u32>>) {
    let (batches, log) = Log::pair();
    let dispatcher = Dispatcher::new(async move |values| {
        log.push(values.clone());
        if !delay.is_zero() {
            sleep(delay).await;
        }
        Ok(values.iter().map(|value| value * 10).collect())
    });
    (dispatcher, batches)
}

/// A coroutine that yields so many times, and then adds `value` and checks the answer.
pub fn caller(dispatcher: &Dispatcher, value: u32, yields: u32) -> JoinHandle<()> {
    let dispatcher = dispatcher.clone();
    spawn(async move {
        for _ in 0..yields {
            yield_now().await;
        }
        assert_eq!(dispatcher.add(value).await, Ok(value * 10));
    })
}

pub async fn join(callers: impl IntoIterator<Item = JoinHandle<()>>) {
    for caller in Vec::from_iter(callers) {
        caller.await.unwrap();
    }
}

/// The batches that form when callers add 1, 2, 3 and so on, each after its number of yields.
fn batches(configure: impl FnOnce(Dispatcher) -> Dispatcher, yields: &[u32]) -> Vec<Vec<u32>> {
    run(async {
        let (dispatcher, batches) = times_ten(Duration::ZERO);
        let (dispatcher, start) = (configure(dispatcher), now());
        join(
            (1..)
                .zip(yields)
                .map(|(value, &yields)| caller(&dispatcher, value, yields)),
        )
        .await;
        assert_eq!(now(), start);
        batches.take()
    })
}

#[test]
fn every_queued_coroutine_gets_into_the_batch() {
    assert_eq!(batches(|d| d, &[0, 0, 0]), [[1, 2, 3]]);
    assert_eq!(batches(|d| d, &[0; 20_000]), [Vec::from_iter(1..=20_000)]);
}

#[test]
fn a_caller_that_yields_misses_an_in_order_batch_and_not_an_idle_one() {
    assert_eq!(batches(|d| d, &[0, 0, 1]), [vec![1, 2], vec![3]]);
    assert_eq!(
        batches(|d| d.flush_when(Flush::Idle), &[0, 0, 1]),
        [[1, 2, 3]]
    );
}

#[test]
fn max_batch_splits_under_every_rule() {
    assert_eq!(
        batches(|d| d.max_batch(2), &[0; 5]),
        [vec![1, 2], vec![3, 4], vec![5]]
    );
    assert_eq!(batches(|d| d.max_batch(1), &[0; 2]), [[1], [2]]);
    for when in [Flush::Idle, Flush::After(SECOND), Flush::Manual] {
        assert_eq!(
            batches(|d| d.flush_when(when).max_batch(2), &[0, 1, 2, 3]),
            [[1, 2], [3, 4]]
        );
    }
}

#[test]
fn the_guarantee_holds_across_steps_of_one_poll() {
    let executor = Executor::builder().poll_budget(1).build();
    let (dispatcher, batches) = executor.enter(|| times_ten(Duration::ZERO));
    executor.enter(|| (1..=3).for_each(|value| drop(caller(&dispatcher, value, 0))));
    while executor.tick().polls > 0 {}
    assert_eq!(batches.take(), [[1, 2, 3]]);
}

#[test]
fn add_joins_when_called_and_duplicates_keep_their_places() {
    run(async {
        let (dispatcher, batches) = times_ten(Duration::ZERO);
        let [a, b, c] = [2, 1, 2].map(|value| dispatcher.add(value));
        assert!(batches.take().is_empty());
        assert_eq!((c.await, b.await, a.await), (Ok(20), Ok(10), Ok(20)));
        assert_eq!(batches.take(), [[2, 1, 2]]);
    });
}

#[test]
fn an_idle_batch_goes_out_beside_an_endless_yielder() {
    run(async {
        spawn(async {
            loop {
                yield_now().await;
            }
        });
        let dispatcher = times_ten(Duration::ZERO).0.flush_when(Flush::Idle);
        assert_eq!(dispatcher.add(1).await, Ok(10));
    });
}

#[test]
fn after_counts_from_the_first_add_of_each_batch() {
    run(async {
        let (dispatcher, batches) = times_ten(Duration::ZERO);
        let (dispatcher, start) = (dispatcher.flush_when(Flush::After(3 * SECOND)), now());
        drop(dispatcher.add(1));
        sleep(SECOND).await;
        dispatcher.flush();
        drop(dispatcher.add(2));
        sleep(SECOND).await;
        assert_eq!(dispatcher.add(3).await, Ok(30));
        assert_eq!(now() - start, 4 * SECOND);
        assert_eq!(batches.take(), [vec![1], vec![2, 3]]);
    });
}

#[test]
fn after_counts_from_an_add_by_host_code() {
    let executor = Executor::with_clock(Clock::Virtual);
    let dispatcher =
        executor.enter(|| times_ten(Duration::ZERO).0.flush_when(Flush::After(SECOND)));
    let mut answer = dispatcher.add(1);
    executor.advance(SECOND);
    executor.tick();
    assert_eq!(answer.try_take(), Some(Ok(10)));
}

#[test]
fn manual_and_the_longest_delay_wait_for_flush_and_leave_no_coroutine() {
    for (when, reason) in [
        (Flush::Manual, "flush()"),
        (Flush::After(Duration::MAX), "never fires"),
    ] {
        let executor = Executor::with_clock(Clock::Virtual);
        let (dispatcher, batches) = executor.enter(|| times_ten(Duration::ZERO));
        let dispatcher = dispatcher.flush_when(when);
        dispatcher.flush();
        let mut answer = dispatcher.add(1);
        let report = executor.try_block_on(&mut answer).unwrap_err().to_string();
        assert!(report.contains(reason), "{report}");
        dispatcher.flush();
        assert_eq!(executor.block_on(answer), Ok(10));
        assert_eq!((batches.take(), executor.live_tasks()), (vec![vec![1]], 0));
    }
}

#[test]
fn dropping_the_last_handle_sends_what_it_holds() {
    for when in [
        Flush::InOrder,
        Flush::Idle,
        Flush::After(SECOND),
        Flush::Manual,
    ] {
        run(async {
            let (dispatcher, batches) = times_ten(Duration::ZERO);
            let (dispatcher, start) = (dispatcher.flush_when(when), now());
            let answers = all([dispatcher.clone().add(1), dispatcher.add(2)]);
            drop(dispatcher);
            assert_eq!(answers.await, Ok(vec![10, 20]));
            assert_eq!((batches.take(), now()), (vec![vec![1, 2]], start));
        });
    }
}

/// Adds 1, 2 and 3 a second apart to a function that takes ten, and gives the batches and the end.
fn overlapping(max_in_flight: usize) -> (Vec<Vec<u32>>, u64) {
    run(async {
        let (dispatcher, batches) = times_ten(10 * SECOND);
        let (dispatcher, start) = (dispatcher.max_in_flight(max_in_flight), now());
        let mut callers = Vec::new();
        for value in 1..=3 {
            callers.push(caller(&dispatcher, value, 0));
            sleep(SECOND).await;
        }
        join(callers).await;
        (batches.take(), (now() - start).as_secs())
    })
}

#[test]
fn adds_during_a_dispatch_form_a_new_batch() {
    assert_eq!(
        overlapping(usize::MAX),
        (vec![vec![1], vec![2], vec![3]], 12)
    );
}

#[test]
fn a_batch_that_is_held_back_goes_on_filling() {
    assert_eq!(overlapping(1), (vec![vec![1], vec![2, 3]], 20));
    assert_eq!(overlapping(2), (vec![vec![1], vec![2], vec![3]], 20));
}

#[test]
fn a_batch_function_can_use_another_dispatcher() {
    run(async {
        let ((sizes, log), (inner_sizes, inner_log)) = (Log::pair(), Log::pair());
        let inner = BatchDispatcher::new(async move |groups: Vec<Vec<u32>>| {
            inner_log.push(groups.len());
            Ok(groups)
        });
        let outer = Dispatcher::new(async move |values| {
            log.push(values.len());
            let groups = all(values.chunks(5).map(|five| inner.add(five.to_vec()))).await?;
            Ok(groups.concat().iter().map(|value| value * 10).collect())
        });
        join((0..20).map(|value| caller(&outer, value, 0))).await;
        assert_eq!((sizes.take(), inner_sizes.take()), (vec![20], vec![4]));
    });
}

#[test]
fn changing_the_rule_strands_nothing() {
    run(async {
        let dispatcher = times_ten(Duration::ZERO).0.flush_when(Flush::Manual);
        let early = dispatcher.add(1);
        let _dispatcher = dispatcher.flush_when(Flush::InOrder);
        idle().await;
        assert!(early.is_settled());
    });
}

#[test]
fn misuse_says_what_to_do() {
    assert!(panic_of(|| times_ten(SECOND)).contains("Executor::enter"));
    run(async {
        assert!(panic_of(|| times_ten(SECOND).0.max_batch(0)).contains("at least 1"));
        assert!(panic_of(|| times_ten(SECOND).0.max_in_flight(0)).contains("at least 1"));
    });
}
