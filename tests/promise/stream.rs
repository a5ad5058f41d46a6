//! Streams with a consumer that takes one datum at a time.

use rondel::promise::StreamState::{Completed, Draining, Finishing, Pending, Streaming};
use rondel::promise::{self, Action, Error, Full, Producer, PromiseStream, resolved};
use rondel::time::now;
use rondel::{Event, idle, sleep, spawn, timeout};

use crate::support::{Log, SECOND, boom, panic_of, run};

pub type Text = &'static str;

/// A stream that holds `data` and has no room for more.
pub fn filled<D, R>(
    data: impl IntoIterator<Item = D>,
) -> (Producer<D, R, Text>, PromiseStream<D, R, Text>) {
    let data = Vec::from_iter(data);
    let (producer, stream) = promise::stream(data.len());
    data.into_iter()
        .for_each(|datum| producer.try_write(datum).unwrap());
    (producer, stream)
}

/// Joins the words, with this answer to the empty one. Gives the text and `is_stopping`.
fn join_words(answer: Action) -> (String, bool) {
    run(async {
        let (producer, stream) = filled(["Hello", "", " ", "world", "!"]);
        let outcome = stream.stream_with(String::new(), move |text, word| {
            text.push_str(word);
            if word.is_empty() {
                answer
            } else {
                Action::Continue
            }
        });
        assert!(!producer.is_stopping());
        idle().await;
        assert!(!outcome.is_settled());
        assert_eq!(producer.is_discarding(), answer != Action::Continue);
        let is_stopping = producer.is_stopping();
        producer.resolve(42);
        let (text, result) = outcome.await.unwrap();
        assert_eq!(result, 42);
        (text, is_stopping)
    })
}

#[test]
fn continue_discard_and_stop() {
    assert_eq!(join_words(Action::Continue), ("Hello world!".into(), false));
    assert_eq!(join_words(Action::Discard), ("Hello".into(), false));
    assert_eq!(join_words(Action::Stop), ("Hello".into(), true));
}

#[test]
fn a_rejection_waits_for_a_slow_consumer() {
    run(async {
        let (producer, stream) = filled::<_, ()>([1, 2, 3]);
        producer.reject("no");
        let ((seen, log), start) = (Log::pair(), now());
        let outcome = stream.stream_async(async move |number| {
            sleep(SECOND).await;
            log.push((number, (now() - start).as_secs()));
        });
        assert_eq!(outcome.await, Err(Error::Rejected("no")));
        assert_eq!(seen.take(), [(1, 1), (2, 2), (3, 3)]);
    });
}

#[test]
fn a_consumers_error_overrides_the_result() {
    run(async {
        let (producer, stream) = filled([1, 2, 3]);
        producer.resolve(());
        let (seen, log) = Log::pair();
        let outcome = stream.stream(move |number| {
            log.push(number);
            if number == 2 {
                Err("two")?;
            }
            Ok(())
        });
        assert_eq!(outcome.await, Err(Error::Rejected("two")));
        assert_eq!(seen.take(), [1, 2]);
    });
}

#[test]
fn a_consumers_panic_is_the_outcome_before_the_producer_settles() {
    run(async {
        let (producer, stream) = filled([1, 2]);
        assert!(
            stream
                .stream(|_| boom::<()>())
                .await
                .unwrap_err()
                .is_panic()
        );
        assert!(producer.is_stopping());
        assert_eq!(producer.monitor().state(), Completed);
        producer.resolve(());
    });
}

#[test]
fn data_and_results_need_not_be_clone() {
    struct Unique(Box<u32>);
    run(async {
        let (producer, stream) = filled([1, 2, 3].map(|n| Unique(Box::new(n))));
        producer.resolve(Unique(Box::new(6)));
        let (sum, result) = stream
            .stream_with(0, |sum, datum| *sum += *datum.0)
            .await
            .unwrap();
        assert_eq!((sum, *result.0), (6, 6));
    });
}

#[test]
fn an_empty_stream_goes_straight_to_completed_with_no_call() {
    run(async {
        let (producer, stream) = promise::stream::<(), _, ()>(1);
        let monitor = stream.monitor();
        assert_eq!(monitor.state(), Pending);
        producer.resolve(42);
        assert_eq!(monitor.state(), Completed);
        assert_eq!(
            stream.stream_with("initial", |_, ()| boom::<()>()).await,
            Ok(("initial", 42))
        );
    });
}

#[test]
fn an_async_consumer_keeps_state_and_awaits_other_promises() {
    run(async {
        let (producer, stream) = filled([1, 2, 3]);
        producer.resolve(());
        let outcome = stream.stream_with_async(Vec::new(), async |doubles, number| {
            doubles.push(resolved(number).then(|n| n * 2).await?);
            Ok(if doubles.len() == 2 {
                Action::Stop
            } else {
                Action::Continue
            })
        });
        assert_eq!(outcome.await, Ok((vec![2, 4], ())));
    });
}

#[test]
fn write_waits_while_the_buffer_is_full_and_a_dropped_one_delivers_nothing() {
    run(async {
        let (producer, stream) = filled([1, 2]);
        assert_eq!(producer.try_write(3), Err(Full(3)));
        assert!(timeout(SECOND, producer.write(4)).await.is_err());
        assert!(!producer.writable().is_ready());
        let outcome = stream.stream_with(Vec::new(), Vec::push);
        producer.write(5).await;
        producer.resolve(());
        assert_eq!(outcome.await, Ok((vec![1, 2, 5], ())));
    });
}

#[test]
fn discard_stop_and_drop_free_a_waiting_writer_and_the_buffer() {
    type End = fn(PromiseStream<std::rc::Rc<()>, (), Text>);
    let ends: [(End, bool); 3] = [
        (|s| drop(s.discard()), false),
        (|s| drop(s.stop()), true),
        (drop, true),
    ];
    for (end, stops) in ends {
        run(async {
            let datum = std::rc::Rc::new(());
            let (producer, stream) = filled([datum.clone()]);
            let copy = datum.clone();
            let writer = spawn(async move {
                for _ in 0..1000 {
                    producer.write(copy.clone()).await;
                }
                producer
            });
            idle().await;
            end(stream);
            let producer = writer.await.unwrap();
            assert_eq!(producer.is_stopping(), stops);
            assert_eq!(std::rc::Rc::strong_count(&datum), 1);
        });
    }
}

#[test]
fn discard_and_stop_still_give_the_result() {
    for end in [PromiseStream::discard, PromiseStream::stop] {
        let (producer, stream) = filled([1]);
        let mut outcome = end(stream);
        assert_eq!(outcome.try_take(), None);
        producer.resolve(42);
        assert_eq!(outcome.try_take(), Some(Ok(42)));
    }
}

#[test]
fn a_dropped_or_panicking_producer_fails_the_stream_after_its_data() {
    run(async {
        let (seen, log) = Log::pair();
        let consumer = move |number| log.push(number);
        let (_, stream) = filled::<_, ()>([1, 2]);
        assert_eq!(stream.stream(consumer.clone()).await, Err(Error::Abandoned));
        let stream = promise::produce::<_, (), ()>(4, async |out| {
            out.write(3).await;
            boom()
        });
        assert!(stream.stream(consumer).await.unwrap_err().is_panic());
        assert_eq!(seen.take(), [1, 2, 3]);
    });
}

#[test]
fn the_monitor_shows_all_five_states() {
    run(async {
        let (producer, stream) = promise::stream::<_, _, ()>(2);
        let (monitor, go) = (stream.monitor(), Event::new());
        let gate = go.clone();
        let outcome = stream.stream_async(async move |()| gate.wait().await);
        let mut states = vec![monitor.state()];
        producer.write(()).await;
        producer.write(()).await;
        idle().await;
        states.push(monitor.state());
        producer.resolve(());
        for _ in 0..2 {
            states.push(monitor.clone().state());
            assert!(!outcome.is_settled() && !monitor.completed().is_ready());
            go.pulse();
            idle().await;
        }
        monitor.completed().await;
        states.push(monitor.state());
        assert_eq!(states, [Pending, Streaming, Draining, Finishing, Completed]);
        assert_eq!(outcome.await, Ok(()));
    });
}

#[test]
fn a_backlog_of_a_million_needs_no_stack_and_lets_others_run() {
    run(async {
        let (producer, stream) = filled(0..1_000_000_u64);
        producer.resolve(());
        let monitor = stream.monitor();
        let outcome = stream.stream_with(0, |sum, number| *sum += number);
        assert_eq!(
            spawn(async move { monitor.state() }).await.unwrap(),
            Draining
        );
        assert_eq!(outcome.await, Ok((499_999_500_000, ())));
    });
}

#[test]
fn a_deadlock_report_names_a_stream_that_nobody_reads() {
    let (producer, stream) = filled::<_, ()>([1]);
    stream.label("chunks");
    let report = rondel::Executor::new()
        .try_block_on(producer.write(2))
        .unwrap_err()
        .to_string();
    assert!(
        report.contains("chunks") && report.contains(file!()),
        "{report}"
    );
}

#[test]
fn a_capacity_of_zero_says_to_use_one() {
    assert!(panic_of(|| promise::stream::<(), (), ()>(0)).contains("use 1"));
}
