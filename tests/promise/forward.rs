//! `forward_to`, `map`, `filter` and `stop_when`.

use rondel::promise::{self, Action, Error, PromiseStream};
use rondel::{idle, sleep};

use crate::stream::{Text, filled};
use crate::support::{Log, SECOND, boom, run};

/// Counts up until it is stopped, and resolves with how many it wrote.
fn counter() -> PromiseStream<u32, u32, Text> {
    promise::produce(2, async |out| {
        let mut count = 0;
        while !out.is_stopping() {
            out.write(count).await;
            count += 1;
        }
        Ok(count)
    })
}

#[test]
fn data_and_every_outcome_go_down() {
    for outcome in [Ok(42), Err(Error::Rejected("no")), Err(Error::Abandoned)] {
        run(async {
            let (producer, upper) = filled([1, 2, 3]);
            let (target, lower) = promise::stream(1);
            producer.settle(outcome.clone());
            upper.forward_to(target);
            let (seen, log) = Log::pair();
            assert_eq!(lower.stream(move |number| log.push(number)).await, outcome);
            assert_eq!(seen.take(), [1, 2, 3]);
        });
    }
}

#[test]
fn back_pressure_holds_the_first_producer() {
    run(async {
        let (target, lower) = promise::stream(3);
        counter().forward_to(target);
        idle().await;
        // Three below, one in the pipe, two above, and the write that was waiting.
        assert_eq!(lower.stop().await, Ok(7));
    });
}

#[test]
fn stop_and_discard_come_up_with_no_data_moving() {
    for stops in [true, false] {
        run(async {
            let (producer, upper) = promise::stream::<u8, _, ()>(1);
            let lower = upper.map(|n| n + 1).filter(|_| true);
            idle().await;
            let outcome = if stops { lower.stop() } else { lower.discard() };
            idle().await;
            assert_eq!(
                (producer.is_discarding(), producer.is_stopping()),
                (true, stops)
            );
            producer.resolve(42);
            assert_eq!(outcome.await, Ok(42));
        });
    }
}

#[test]
fn map_and_filter_an_endless_stream() {
    run(async {
        let squares = counter()
            .filter(|n| n % 2 == 1)
            .map(|n| n * n)
            .filter_map(|n| n.checked_sub(9));
        let outcome = squares.stream_with(Vec::new(), |seen, number| {
            seen.push(number);
            if seen.len() == 3 {
                Action::Stop
            } else {
                Action::Continue
            }
        });
        assert_eq!(outcome.await.unwrap().0, [0, 16, 40]);
    });
}

#[test]
fn a_panic_in_map_stops_the_producer_and_follows_earlier_data() {
    run(async {
        let (producer, upper) = filled::<_, ()>([1, 2, 3]);
        let (seen, log) = Log::pair();
        let lower = upper.map(|n| if n == 2 { boom() } else { n });
        assert!(
            lower
                .stream(move |n| log.push(n))
                .await
                .unwrap_err()
                .is_panic()
        );
        assert_eq!(seen.take(), [1]);
        assert!(producer.is_stopping());
    });
}

#[test]
fn stop_when_drops_nothing_and_comes_up_through_a_pipe() {
    run(async {
        let numbers = counter().map(|n| n).stop_when(sleep(5 * SECOND));
        let outcome = numbers.stream_with_async(Vec::new(), async |seen, number| {
            sleep(SECOND).await;
            seen.push(number);
        });
        let (seen, written) = outcome.await.unwrap();
        assert!(written > 5);
        assert_eq!(seen, Vec::from_iter(0..written));
    });
}

#[test]
fn a_finished_pipeline_leaves_no_coroutine() {
    let executor = rondel::Executor::new();
    let (producer, stream) = filled([1]);
    let never = std::future::pending::<()>();
    let mut outcome = executor.enter(|| stream.stop_when(never).map(|n| n).stream(|_| ()));
    producer.resolve(42);
    executor.tick();
    assert_eq!(
        (outcome.try_take(), executor.live_tasks()),
        (Some(Ok(42)), 0)
    );
}
