use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use rondel::channel::{SendError, SendTimeoutError, TryRecvError, TrySendError};
use rondel::thread::{Receiver, Sender, channel};
use rondel::{idle, select, spawn, time, timeout, wait_all, wait_any, yield_now};

use crate::support::*;

fn full() -> (Sender<u32>, Receiver<u32>) {
    let (tx, rx) = channel(1);
    tx.try_send(0).unwrap();
    (tx, rx)
}

/// Senders and a receiver of every kind, so that each sleeps and wakes in each way.
#[test]
fn every_value_arrives_once_and_in_its_senders_order() {
    const EACH: u32 = 2_000;
    for (capacity, style) in [1, 3, 64]
        .into_iter()
        .flat_map(|c| (0..4).map(move |s| (c, s)))
    {
        let (tx, mut rx) = channel(capacity);
        let threads: Vec<_> = (0..4)
            .zip(vec![tx; 4])
            .map(|(sender, tx)| {
                std::thread::spawn(move || {
                    let values = (0..EACH).map(|count| (sender, count));
                    let send = async |value| tx.send(value).await.unwrap();
                    match sender {
                        0 => values.for_each(|value| tx.blocking_send(value).unwrap()),
                        1 => values.for_each(|value| futures_executor::block_on(send(value))),
                        2 => rondel::block_on(async {
                            for value in values {
                                send(value).await;
                            }
                        }),
                        _ => rondel::block_on(async {
                            for value in values {
                                loop {
                                    select! {
                                        permit = tx.reserve() => break permit.unwrap().send(value),
                                        () = yield_now() => std::thread::yield_now(),
                                    }
                                }
                            }
                        }),
                    }
                })
            })
            .collect();
        let mut seen = Vec::new();
        match style {
            0 => seen.extend(std::iter::from_fn(|| rx.blocking_recv())),
            1 => run(async { while rx.recv_many(&mut seen, 2).await > 0 {} }),
            2 => run(async {
                while let Some(value) = rx.recv().await {
                    assert!(rx.len() <= capacity);
                    seen.push(value);
                }
            }),
            _ => run(async {
                loop {
                    wait_any([rx.readable()]).await;
                    match rx.try_recv() {
                        Ok(value) => seen.push(value),
                        Err(error) => break assert_eq!(error, TryRecvError::Disconnected),
                    }
                }
            }),
        }
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        for sender in 0..4usize {
            let counts = seen
                .iter()
                .filter(|value| value.0 == sender)
                .map(|value| value.1);
            assert!(counts.eq(0..EACH));
        }
    }
}

#[test]
fn one_wait_holds_both_kinds_of_channel_and_a_timer() {
    let (tx, mut rx) = channel(4);
    let (local_tx, local_rx) = rondel::channel::bounded(1);
    run(async {
        let wait = async |rx: &Receiver<u32>| {
            wait_any([rx.readable(), local_rx.readable(), time::after(SECOND)]).await
        };
        assert_eq!(wait(&rx).await, 2);
        local_tx.try_send(()).unwrap();
        assert_eq!(wait(&rx).await, 1);
        local_rx.try_recv().unwrap();
        let tx = tx.clone();
        rondel::thread::unblock(move || {
            linger();
            tx.try_send(1).and(tx.try_send(2))
        });
        for value in [1, 2] {
            assert_eq!(wait(&rx).await, 0);
            assert_eq!(rx.try_recv(), Ok(value));
        }
        assert!(!rx.readable().is_ready());
    });
}

#[test]
fn wait_all_takes_cross_thread_watches() {
    let ((first_tx, first), (second_tx, second)) = (channel(1), channel::<()>(1));
    std::thread::spawn(move || {
        linger();
        drop(second_tx);
        first_tx.try_send(1)
    });
    run(wait_all([first.readable(), second.closed()]));
    assert!(first.len() == 1 && second.is_closed());
}

#[test]
fn a_losing_arm_takes_nothing() {
    let ((a_tx, mut a), (b_tx, mut b)) = (channel(1), channel(1));
    run(async {
        spawn(async move { (a_tx.try_send(1), b_tx.try_send(2)) });
        let mut sum = 0;
        for _ in 0..2 {
            sum += select! {
                Some(value) = a.recv() => value,
                Some(value) = b.recv() => value,
            };
        }
        assert_eq!(sum, 3);
    });
}

#[test]
fn a_send_that_is_given_up_delivers_nothing() {
    let (tx, mut rx) = full();
    run(async {
        assert_eq!(
            tx.send_timeout(1, SECOND).await,
            Err(SendTimeoutError::Timeout(1))
        );
        assert!(timeout(SECOND, tx.send(2)).await.is_err());
    });
    assert_eq!(
        (rx.try_recv(), rx.try_recv()),
        (Ok(0), Err(TryRecvError::Empty))
    );
}

#[test]
fn waiting_senders_are_served_in_order_and_before_newcomers() {
    let (tx, mut rx) = full();
    run(async {
        for value in 1..=200 {
            let tx = tx.clone();
            spawn(async move { tx.send(value).await });
        }
        idle().await;
        for value in 0..200 {
            assert_eq!(rx.recv().await, Some(value));
            assert_eq!(tx.try_send(999), Err(TrySendError::Full(999)));
        }
    });
}

#[test]
fn a_woken_sender_that_is_cancelled_passes_its_slot_on() {
    let (tx, mut rx) = full();
    run(async {
        let [first, _second] = [1, 2].map(|value| {
            let tx = tx.clone();
            spawn(async move { tx.send(value).await })
        });
        idle().await;
        assert_eq!(rx.try_recv(), Ok(0));
        first.cancel();
        assert_eq!(rx.recv().await, Some(2));
    });
}

#[test]
fn a_send_that_nobody_polls_strands_no_other() {
    for drained_first in [false, true] {
        let (tx, mut rx) = full();
        run(async {
            let mut forgotten = pin!(tx.send(1));
            assert!(poll_once(forgotten.as_mut()).await.is_pending());
            let mut seen = Vec::from_iter(drained_first.then(|| rx.try_recv().unwrap()));
            let reader = rondel::thread::unblock(move || {
                linger();
                seen.extend(std::iter::from_fn(|| rx.blocking_recv()));
                seen
            });
            tx.send(2).await.unwrap();
            forgotten.await.unwrap();
            tx.close();
            assert_eq!(reader.await.unwrap(), [0, 2, 1]);
        });
    }
}

#[test]
fn closing_wakes_each_side() {
    let (tx, mut rx) = channel::<()>(1);
    let reader = std::thread::spawn(move || rx.blocking_recv());
    linger();
    drop(tx);
    assert_eq!(reader.join().unwrap(), None);

    let (tx, rx) = full();
    let theirs = tx.clone();
    let writer = std::thread::spawn(move || theirs.blocking_send(1));
    std::thread::spawn(move || {
        linger();
        drop(rx);
    });
    let (sent, ()) = run(async { rondel::join!(tx.send(2), tx.closed()) });
    assert_eq!(
        (writer.join().unwrap(), sent),
        (Err(SendError(1)), Err(SendError(2)))
    );
}

#[test]
fn dropping_the_receiver_drops_the_values_at_once() {
    let (value, (tx, mut rx)) = (Arc::new(()), channel(4));
    (0..2).for_each(|_| tx.try_send(value.clone()).unwrap());
    rx.try_recv().unwrap();
    tx.try_send(value.clone()).unwrap();
    drop(rx);
    assert_eq!((Arc::strong_count(&value), tx.len()), (1, 0));
}

#[test]
fn a_queued_value_may_hold_a_sender_of_its_own_channel() {
    struct Loop(#[expect(dead_code)] Sender<Loop>);
    let (tx, rx) = channel(1);
    tx.try_send(Loop(tx.clone())).unwrap();
    drop(rx);
    assert!(tx.is_closed());
}

#[test]
fn many_watchers_wake_in_order() {
    let (tx, rx) = channel(1);
    let (rx, order) = (Rc::new(rx), Rc::new(RefCell::new(Vec::new())));
    let executor = simulation();
    for index in 0..100 {
        let (rx, order) = (rx.clone(), order.clone());
        executor.spawn(async move {
            rx.readable().await;
            order.borrow_mut().push(index);
        });
    }
    executor.tick();
    assert_eq!(executor.tick().polls, 0);
    std::thread::spawn(move || tx.try_send(()))
        .join()
        .unwrap()
        .unwrap();
    assert_eq!(executor.tick().polls, 100);
    assert_eq!(*order.borrow(), Vec::from_iter(0..100));
}

#[test]
fn a_watch_follows_its_latest_waker_and_gives_it_back() {
    let (tx, rx) = channel(1);
    let [old, new] = [(); 2].map(|()| Arc::new(Bell::default()));
    let mut dropped = Box::pin(rx.readable().into_future());
    assert!(old.poll(dropped.as_mut()).is_pending());
    drop(dropped);
    assert_eq!(Arc::strong_count(&old), 1);

    let mut watch = pin!(rx.readable().into_future());
    assert!(old.poll(watch.as_mut()).is_pending() && new.poll(watch.as_mut()).is_pending());
    tx.try_send(()).unwrap();
    assert_eq!((old.rings(), new.rings()), (0, 1));
    assert_eq!(new.poll(watch), Poll::Ready(()));
}

#[test]
fn an_always_ready_loop_lets_others_run() {
    let (_, mut rx) = channel::<()>(1);
    run(async {
        let other = spawn(async {});
        let mut rounds = 0;
        while !other.is_finished() {
            assert_eq!(rx.recv().await, None);
            rounds += 1;
            assert!(rounds < 1_000);
        }
    });
}

#[test]
fn both_halves_work_in_tokio_tasks() {
    let ((ask, mut questions), (answer, mut answers)) = (channel(1), channel(1));
    let tokio = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let task = runtime.spawn(async move {
            while let Some(number) = questions.recv().await {
                answer.send(2 * number).await.unwrap();
            }
        });
        runtime.block_on(task).unwrap();
    });
    run(async move {
        for number in 0..100 {
            ask.send(number).await.unwrap();
            assert_eq!(answers.recv().await, Some(2 * number));
        }
    });
    tokio.join().unwrap();
}

#[cfg(feature = "futures")]
#[test]
fn the_receiver_is_a_stream() {
    use futures_util::StreamExt;
    let (tx, rx) = channel(2);
    std::thread::spawn(move || (0..100).try_for_each(|value| tx.blocking_send(value)));
    assert_eq!(run(rx.collect::<Vec<_>>()), Vec::from_iter(0..100));
}

#[cfg(feature = "futures")]
#[test]
fn closing_a_sink_leaves_the_other_senders_open() {
    use futures_util::{SinkExt, StreamExt, stream};
    let (mut sink, rx) = channel(2);
    let other = sink.clone();
    let reader = std::thread::spawn(|| futures_executor::block_on(rx.collect::<Vec<_>>()));
    run(async {
        stream::iter(0..100)
            .map(Ok)
            .forward(&mut sink)
            .await
            .unwrap();
        assert!(sink.feed(0).await.is_err());
        Sender::send(&other, 100).await.unwrap();
    });
    drop(other);
    assert_eq!(reader.join().unwrap(), Vec::from_iter(0..=100));
}

#[test]
fn the_largest_capacity_allocates_nothing_up_front() {
    let (tx, mut rx) = channel(usize::MAX);
    tx.try_send(1).unwrap();
    assert_eq!((tx.len(), rx.try_recv(), tx.len()), (1, Ok(1), 0));
}

#[test]
fn misuse_says_what_to_do() {
    assert!(panic_message(|| channel::<()>(0)).contains("use 1"));
    let (tx, mut rx) = full();
    assert!(panic_message(|| run(async { tx.blocking_send(1) })).contains("await `send`"));
    assert!(panic_message(|| run(async { rx.blocking_recv() })).contains("await `recv`"));
    assert_eq!(rx.try_recv(), Ok(0));
}
