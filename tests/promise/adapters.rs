//! To and from `futures`' `Stream` and `Sink`.

use futures_util::{SinkExt, StreamExt, TryStreamExt, stream};
use rondel::promise::{self, Action, Error};

use crate::stream::filled;
use crate::support::run;

#[test]
fn as_a_stream_a_failure_is_the_last_item() {
    let (producer, stream) = filled::<_, ()>([1, 2]);
    producer.reject("no");
    let items = futures_executor::block_on(stream.collect::<Vec<_>>());
    assert_eq!(items, [Ok(1), Ok(2), Err(Error::Rejected("no"))]);
}

#[test]
fn the_result_is_still_there_after_the_last_item() {
    run(async {
        let (producer, mut stream) = filled([1, 2]);
        producer.resolve(42);
        assert_eq!(stream.by_ref().try_collect().await, Ok(vec![1, 2]));
        assert_eq!(stream.next().await, None);
        assert!(stream.monitor().completed().is_ready());
        assert_eq!(stream.discard().await, Ok(42));
    });
}

#[test]
fn from_a_stream_to_its_end_or_first_error() {
    run(async {
        let numbers = promise::from_stream::<_, ()>(2, stream::iter(0..100));
        assert_eq!(
            numbers.stream_with(0, |sum, n| *sum += n).await,
            Ok((4950, ()))
        );
        let failing = promise::from_try_stream(2, stream::iter([Ok(1), Err("no"), Ok(3)]));
        assert_eq!(
            failing.collect::<Vec<_>>().await,
            [Ok(1), Err(Error::Rejected("no"))]
        );
    });
}

#[test]
fn stop_ends_a_source_that_is_endless_or_silent() {
    run(async {
        let endless = promise::from_stream::<_, ()>(2, stream::repeat(1));
        assert_eq!(endless.stream(|_| Action::Stop).await, Ok(()));
        let silent = promise::from_stream::<(), ()>(2, stream::pending());
        rondel::idle().await;
        assert_eq!(silent.stop().await, Ok(()));
    });
}

#[test]
fn as_a_sink_a_producer_fails_on_stop_and_not_on_discard() {
    for answer in [Action::Continue, Action::Discard, Action::Stop] {
        run(async {
            let (mut producer, stream) = promise::stream::<_, _, ()>(2);
            let outcome = stream.stream_with(0, move |calls, _| {
                *calls += 1;
                answer
            });
            let sent = producer.send_all(&mut stream::iter(0..50).map(Ok)).await;
            assert_eq!(sent.is_err(), answer == Action::Stop);
            producer.close().await.unwrap();
            producer.resolve(());
            assert_eq!(
                outcome.await,
                Ok((if answer == Action::Continue { 50 } else { 1 }, ()))
            );
        });
    }
}
