use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use rondel::promise::{Action, Error, Full, PromiseStream, StreamState};
use rondel::thread::{Pool, produce, unblock};
use rondel::{sleep, time, timeout};

use crate::support::*;

type Stream<D, R> = PromiseStream<D, R, &'static str>;

fn one_two_three(outcome: Result<u32, &'static str>) -> Stream<Box<u32>, u32> {
    produce(2, move |out| {
        (1..=3).for_each(|number| out.write(Box::new(number)));
        Ok(outcome?)
    })
}

/// Writes until it is asked to stop.
fn endless() -> Stream<u32, &'static str> {
    produce(2, |out| {
        (0..)
            .take_while(|_| !out.is_stopping())
            .for_each(|number| out.write(number));
        Ok("stopped")
    })
}

#[test]
fn each_answer_gives_its_outcome() {
    let cases = [
        (Action::Continue, "Hello world!", false),
        (Action::Discard, "Hello", false),
        (Action::Stop, "Hello", true),
    ];
    for (answer, text, stopping) in cases {
        let outcome = run(async {
            let words: Stream<_, _> = produce(1, move |out| {
                ["Hello", "", " ", "world", "!"]
                    .into_iter()
                    .for_each(|word| out.write(word));
                eventually(|| answer == Action::Continue || out.is_discarding());
                Ok((42, out.is_stopping()))
            });
            let consume = move |text: &mut String, word: &str| {
                text.push_str(word);
                if word.is_empty() {
                    answer
                } else {
                    Action::Continue
                }
            };
            words.stream_with(String::new(), consume).await
        });
        assert_eq!(outcome, Ok((text.to_owned(), (42, stopping))));
    }
}

#[test]
fn data_need_not_be_clone_and_the_monitor_completes() {
    run(async {
        let stream = one_two_three(Ok(6));
        let monitor = stream.monitor();
        assert_eq!(
            stream.stream_with(0, |sum, number| *sum += *number).await,
            Ok((6, 6))
        );
        assert_eq!(monitor.state(), StreamState::Completed);
    });
}

#[test]
fn a_slow_consumer_gets_all_data_before_the_rejection() {
    run(async {
        let (start, seen) = (time::now(), Rc::new(RefCell::new(Vec::new())));
        let log = seen.clone();
        let outcome = one_two_three(Err("late")).stream_async(async move |number| {
            sleep(SECOND).await;
            log.borrow_mut().push(*number);
        });
        assert_eq!(outcome.await, Err(Error::Rejected("late")));
        assert_eq!(
            (seen.take(), time::now() - start),
            (vec![1, 2, 3], 3 * SECOND)
        );
    });
}

#[test]
fn a_consumers_error_is_the_outcome() {
    let outcome = run(async {
        let consume = |number: Box<u32>| match *number {
            1 => Ok(()),
            2 => Err(Error::Rejected("two")),
            _ => panic!("3 is never seen"),
        };
        one_two_three(Ok(6)).stream(consume).await
    });
    assert_eq!(outcome, Err(Error::Rejected("two")));
}

#[test]
fn with_nothing_written_the_consumer_is_never_called() {
    let outcome = run(async {
        let stream: Stream<u32, _> = produce(1, |_| Ok(1));
        stream.stream_with(0, |calls, _| *calls += 1).await
    });
    assert_eq!(outcome, Ok((0, 1)));
}

#[test]
fn the_producers_panic_follows_its_data() {
    run(async {
        let stream: Stream<_, ()> = produce(4, |out| {
            out.write(1);
            panic!("torn page")
        });
        let (tx, rx) = mpsc::channel();
        let Err(Error::Panicked(panic)) = stream.stream(move |n| tx.send(n).unwrap()).await else {
            panic!("the outcome is the panic")
        };
        assert_eq!(
            (panic.message(), panic.location().file()),
            (Some("torn page"), file!())
        );
        assert_eq!(rx.try_recv(), Ok(1));
    });
}

#[test]
fn stop_frees_a_blocked_producer() {
    run(async {
        let stream = endless();
        sleep(SECOND).await;
        assert_eq!(stream.stop().await, Ok("stopped"));
    });
}

#[test]
fn stop_when_loses_no_data() {
    run(async {
        let stream = endless().stop_when(sleep(100 * SECOND));
        let outcome = stream.stream_with_async(0, async |next, number| {
            assert_eq!(std::mem::replace(next, number + 1), number);
            sleep(SECOND).await;
        });
        let (count, result) = outcome.await.unwrap();
        assert!(count >= 100 && result == "stopped");
    });
}

#[test]
fn dropping_the_stream_or_the_executor_stops_the_producer() {
    for keep_executor in [true, false] {
        let (executor, (tx, rx)) = (simulation(), mpsc::channel());
        let stream: Stream<(), _> = executor.enter(|| {
            produce(1, move |out| {
                tx.send("begun").unwrap();
                eventually(|| out.is_stopping());
                Ok(tx.send("stopped"))
            })
        });
        assert_eq!(rx.recv(), Ok("begun"));
        if keep_executor {
            drop(stream);
            executor.tick();
        } else {
            drop(executor);
            assert_eq!(stream.discard().try_take(), Some(Err(Error::Abandoned)));
        }
        assert_eq!(rx.recv(), Ok("stopped"));
    }
}

#[test]
fn the_producer_runs_only_a_buffer_ahead() {
    let written = Arc::new(AtomicUsize::new(0));
    let count = written.clone();
    run(async {
        let stream: Stream<_, _> = Pool::new(1).produce(4, move |out| {
            for number in 0..100 {
                out.write(number);
                count.fetch_add(1, SeqCst);
            }
            Ok(())
        });
        sleep(SECOND).await;
        unblock(linger).await.unwrap();
        assert!(written.load(SeqCst) <= 2 * 4 + 1);
        assert_eq!(
            stream.stream_with(0, |sum, n| *sum += n).await,
            Ok((4950, ()))
        );
    });
}

#[test]
fn try_write_gives_back_what_does_not_fit() {
    let (executor, (tx, rx)) = (simulation(), mpsc::channel());
    let _stream: Stream<_, _> =
        executor.enter(|| produce(1, move |out| Ok(tx.send([1, 2].map(|n| out.try_write(n))))));
    assert_eq!(rx.recv(), Ok([Ok(()), Err(Full(2))]));
}

#[test]
fn virtual_time_waits_for_a_slow_producer() {
    run(async {
        let start = time::now();
        let stream: Stream<_, _> = produce(1, |out| {
            linger();
            out.write(1);
            linger();
            Ok(2)
        });
        let outcome = timeout(5 * SECOND, stream.stream_with(0, |sum, n| *sum += n)).await;
        assert_eq!((outcome, time::now()), (Ok(Ok((1, 2))), start));
    });
}
