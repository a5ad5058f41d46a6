//! Consumers with several calls in flight.

use std::rc::Rc;

use rondel::promise::{Action, Error};
use rondel::sleep;
use rondel::time::now;

use crate::stream::filled;
use crate::support::{Log, SECOND, boom, panic_of, run};

#[test]
fn calls_start_in_order_up_to_the_limit_and_the_outcome_waits_for_all() {
    run(async {
        let (producer, stream) = filled([5, 1, 2, 1]);
        producer.resolve(42);
        let ((starts, log), start) = (Log::pair(), now());
        let serve = async move |seconds| {
            log.push((seconds, (now() - start).as_secs()));
            sleep(seconds * SECOND).await;
        };
        assert_eq!(
            stream.stream_concurrent(2, serve, |_| boom::<()>()).await,
            Ok(42)
        );
        assert_eq!(starts.take(), [(5, 0), (1, 0), (2, 1), (1, 3)]);
        assert_eq!(now() - start, 5 * SECOND);
    });
}

#[test]
fn the_stream_outlives_calls_that_fail_or_panic() {
    run(async {
        let (producer, stream) = filled(["fail", "panic", "fine"]);
        producer.resolve(());
        let ((served, log), (errors, error_log)) = (Log::pair(), Log::pair());
        let outcome = stream.stream_concurrent(
            usize::MAX,
            async move |request| {
                match request {
                    "fail" => Err("bad request")?,
                    "panic" => boom(),
                    _ => log.push(request),
                }
                Ok(())
            },
            move |error| error_log.push(error.rejection().copied()),
        );
        assert_eq!(outcome.await, Ok(()));
        assert_eq!(served.take(), ["fine"]);
        assert_eq!(errors.take(), [Some("bad request"), None]);
    });
}

#[test]
fn a_failing_handler_is_the_outcome_at_once_and_cancels_the_other_calls() {
    run(async {
        let held = Rc::new(());
        let (producer, stream) = filled::<_, ()>([9, 1, 9].map(|seconds| (seconds, held.clone())));
        let start = now();
        let serve = async |(seconds, _held)| {
            sleep(seconds * SECOND).await;
            Err::<(), _>(Error::Rejected("fatal"))
        };
        let outcome = stream.stream_concurrent(2, serve, Err::<(), _>);
        assert_eq!(outcome.await, Err(Error::Rejected("fatal")));
        assert_eq!((now() - start, Rc::strong_count(&held)), (SECOND, 1));
        assert!(producer.is_stopping());
    });
}

#[test]
fn a_panicking_handler_is_the_outcome() {
    run(async {
        let (_producer, stream) = filled::<_, ()>([1]);
        let fail = async |_| Err::<(), _>(Error::Rejected("no"));
        let outcome = stream.stream_concurrent(2, fail, |_| boom::<()>());
        assert!(outcome.await.unwrap_err().is_panic());
    });
}

#[test]
fn stop_lets_running_calls_finish_and_starts_no_queued_one() {
    run(async {
        let (producer, stream) = filled(["slow", "stop", "never"]);
        producer.resolve(42);
        let (finished, log) = Log::pair();
        let serve = async move |request| {
            if request == "slow" {
                sleep(SECOND).await;
            }
            log.push(request);
            if request == "stop" {
                Action::Stop
            } else {
                Action::Continue
            }
        };
        assert_eq!(stream.stream_concurrent(3, serve, |_| ()).await, Ok(42));
        assert_eq!(finished.take(), ["stop", "slow"]);
    });
}

#[test]
fn a_cancelled_call_frees_its_place() {
    run(async {
        let (producer, stream) = filled([1, 2]);
        producer.resolve(42);
        let (calls, log) = Log::pair();
        let serve = async move |_| {
            log.push(rondel::task::current());
            std::future::pending::<()>().await;
        };
        let outcome = stream.stream_concurrent(1, serve, |_| boom::<()>());
        for _ in 0..2 {
            rondel::idle().await;
            calls.take()[0].cancel();
        }
        assert_eq!(outcome.await, Ok(42));
    });
}

#[test]
fn a_limit_of_zero_is_refused() {
    let (_producer, stream) = filled::<_, ()>([1]);
    assert!(panic_of(|| stream.stream_concurrent(0, async |_| (), |_| ())).contains("at least 1"));
}
