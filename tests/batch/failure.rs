//! Batches that fail, and callers that go away.

use std::time::Duration;

use rondel::batch::Flush;
use rondel::promise::Error;
use rondel::{Executor, idle, sleep, timeout, yield_now};

use crate::dispatcher::{Dispatcher, caller, join, times_ten};
use crate::support::{SECOND, boom, run, unhandled};

/// After two seconds, the first value says how the batch ends: 0 errs, 1 panics, 2 loses a result,
/// 3 makes one up, and 4 is cancelled.
fn moody() -> Dispatcher {
    let dispatcher = Dispatcher::new(async |mut values| {
        sleep(2 * SECOND).await;
        match values[0] {
            0 => Err("down")?,
            1 => boom(),
            2 => drop(values.pop()),
            3 => values.push(0),
            4 => {
                rondel::task::current().cancel();
                yield_now().await;
            }
            _ => {}
        }
        Ok(values)
    });
    dispatcher.max_in_flight(1)
}

#[test]
fn a_failure_reaches_every_caller_and_later_batches_work() {
    run(async {
        let dispatcher = moody();
        let texts = [
            "down",
            "boom",
            "returned 2 for 3",
            "returned 4 for 3",
            "abandoned",
        ];
        for (first, text) in (0..).zip(texts) {
            for answer in [first, 8, 9].map(|value| dispatcher.add(value)) {
                let message = answer.await.unwrap_err().to_string();
                assert!(message.contains(text), "{message}");
            }
            assert_eq!(dispatcher.add(7).await, Ok(7));
        }
    });
}

#[test]
fn one_value_can_fail_alone() {
    run(async {
        let halves = Dispatcher::with_item_errors(async |values| {
            let halve = |value| {
                if value % 2 == 0 {
                    Ok(value / 2)
                } else {
                    Err("odd".into())
                }
            };
            Ok(values.into_iter().map(halve).collect())
        });
        let [two, three, four] = [2, 3, 4].map(|value| halves.add(value));
        assert_eq!(
            (two.await, three.await, four.await),
            (Ok(1), Err(Error::Rejected("odd")), Ok(2))
        );
    });
}

#[test]
fn a_caller_that_times_out_on_a_failing_batch_causes_no_report() {
    for (failure, quitter) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        run(async {
            let dispatcher = moody();
            let mut answers = vec![dispatcher.add(failure), dispatcher.add(9)];
            assert!(timeout(SECOND, answers.remove(quitter)).await.is_err());
            assert_eq!(
                answers.remove(0).await.unwrap_err().is_panic(),
                failure == 1
            );
        });
    }
}

#[test]
fn when_every_caller_has_gone_only_a_bug_is_reported_and_only_once() {
    for (failure, reports) in [(0, 0), (1, 1), (2, 1)] {
        let abandon = async {
            let dispatcher = moody();
            drop([failure, 8, 9].map(|value| dispatcher.add(value)));
            sleep(3 * SECOND).await;
        };
        assert_eq!(unhandled(abandon).len(), reports);
    }
}

#[test]
fn cancelling_the_first_caller_before_or_during_the_dispatch_strands_nobody() {
    for during in [false, true] {
        run(async {
            let (dispatcher, batches) = times_ten(SECOND);
            let [first, others @ ..] = [1, 2, 3].map(|value| caller(&dispatcher, value, 0));
            if during {
                idle().await
            } else {
                yield_now().await
            }
            assert_eq!(batches.take().len(), usize::from(during));
            first.cancel();
            join(others).await;
            assert!(first.await.unwrap_err().is_cancelled());
        });
    }
}

#[test]
fn a_dropped_executor_abandons_every_batch_present_and_future() {
    for when in [Flush::InOrder, Flush::Idle, Flush::After(Duration::MAX)] {
        for has_run in [false, true] {
            let executor = Executor::new();
            let dispatcher = executor.enter(moody).flush_when(when).max_batch(2);
            let mut answers = Vec::from_iter((0..20_001).map(|_| dispatcher.add(9)));
            if has_run {
                executor.tick();
            }
            drop(executor);
            answers.push(dispatcher.add(9));
            for mut answer in answers {
                assert_eq!(answer.try_take(), Some(Err(Error::Abandoned)));
            }
        }
    }
}
