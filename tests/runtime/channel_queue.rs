//! Bounded and unbounded channels lose nothing, and close cleanly.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use rondel::channel::{self, SendError, SendTimeoutError, TryRecvError, TrySendError};
use rondel::{idle, select, spawn, wait_any, yield_now};

use crate::support::{Log, catch, elapsed, executor, neglect, on_drop, poll_once, run, secs};

#[derive(Debug, PartialEq)]
struct Unique(u8);

#[test]
fn two_waits_return_both_values() {
    run(async {
        let ((tx_a, a), (tx_b, b)) = (channel::bounded(1), channel::bounded(1));
        let waiter = spawn(async move {
            let mut sum = 0;
            for _ in 0..2 {
                sum += select! { Some(value) = a.recv() => value, Some(value) = b.recv() => value };
            }
            sum
        });
        idle().await;
        tx_a.try_send(1).unwrap();
        tx_b.try_send(10).unwrap();
        assert_eq!(waiter.await.unwrap(), 11);
    });
}

#[test]
fn exactly_one_of_two_sends_is_delivered() {
    run(async {
        let (tx, rx) = channel::bounded(2);
        for _ in 0..20 {
            let sent = select! { _ = tx.send(1) => 1, _ = tx.send(2) => 2 };
            assert_eq!((rx.try_recv(), rx.len()), (Ok(sent), 0));
        }
    });
}

#[test]
fn a_woken_wait_that_is_dropped_has_done_nothing() {
    run(async {
        let (tx, rx) = channel::bounded(1);
        {
            let mut recv = pin!(rx.recv());
            assert!(poll_once(recv.as_mut()).await.is_pending());
            tx.try_send(1).unwrap();
        }
        {
            let mut send = pin!(tx.send(2));
            assert!(poll_once(send.as_mut()).await.is_pending());
            assert_eq!(rx.try_recv(), Ok(1));
        }
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
        assert_eq!(tx.try_send(3), Ok(()));
    });
}

#[test]
fn send_timeout_gives_the_value_back() {
    run(async {
        let (tx, rx) = channel::bounded(1);
        assert_eq!(tx.send_timeout(Unique(1), secs(0)).await, Ok(()));
        assert_eq!(
            tx.send_timeout(Unique(2), secs(3)).await,
            Err(SendTimeoutError::Timeout(Unique(2)))
        );
        assert_eq!(elapsed(), secs(3));
        tx.close();
        assert_eq!(
            tx.send_timeout(Unique(3), secs(3)).await,
            Err(SendTimeoutError::Closed(Unique(3)))
        );
        assert_eq!((rx.recv().await, rx.recv().await), (Some(Unique(1)), None));
    });
}

#[test]
fn a_permit_holds_room_until_it_is_used_or_dropped() {
    run(async {
        let (tx, rx) = channel::bounded(1);
        let permit = tx.reserve().await.unwrap();
        assert_eq!((tx.try_send(1), rx.len()), (Err(TrySendError::Full(1)), 0));
        drop(permit);
        tx.try_reserve().unwrap().send(2);
        assert_eq!(rx.try_recv(), Ok(2));
    });
}

#[test]
fn receivers_see_no_end_while_a_permit_is_out() {
    for value in [Some(5), None] {
        run(async {
            let (tx, rx) = channel::bounded(2);
            let permit = tx.reserve().await.unwrap();
            tx.close();
            let readers = [rx.clone(), rx].map(|rx| spawn(async move { rx.recv().await }));
            idle().await;
            match value {
                Some(value) => permit.send(value),
                None => drop(permit),
            }
            for (reader, expected) in readers.into_iter().zip([value, None]) {
                assert_eq!(reader.await.unwrap(), expected);
            }
        });
    }
}

#[test]
fn a_closed_channel_refuses_sends_and_is_still_drained() {
    for way in 0..3 {
        run(async {
            let (tx, rx) = channel::bounded(2);
            tx.try_send(1).unwrap();
            tx.try_send(2).unwrap();
            if way == 0 {
                drop(tx.clone());
                assert!(!rx.is_closed());
                drop(tx);
            } else {
                let sender = tx.clone();
                let waiting = spawn(async move { sender.send(3).await });
                idle().await;
                if way == 1 {
                    tx.close()
                } else {
                    rx.close()
                }
                assert_eq!(waiting.await.unwrap(), Err(SendError(3)));
                assert_eq!(tx.try_send(4), Err(TrySendError::Closed(4)));
                assert!(
                    tx.reserve().await.is_err()
                        && tx.writable().is_ready()
                        && tx.closed().is_ready()
                );
            }
            assert_eq!((rx.recv().await, rx.try_recv()), (Some(1), Ok(2)));
            assert_eq!(
                (rx.recv().await, rx.try_recv()),
                (None, Err(TryRecvError::Disconnected))
            );
            assert!(rx.readable().is_ready());
        });
    }
}

#[test]
fn the_last_value_goes_to_the_first_receiver_and_the_end_to_the_rest() {
    let (executor, log) = (executor(), Log::new());
    let (tx, rx) = channel::unbounded();
    for number in 0..3 {
        let (rx, log) = (rx.clone(), log.clone());
        executor.spawn(async move { log.push((number, rx.recv().await)) });
    }
    executor.tick();
    tx.try_send('x').unwrap();
    drop(tx);
    executor.tick();
    assert_eq!(log.take(), [(0, Some('x')), (1, None), (2, None)]);
}

#[test]
fn a_value_given_to_a_neglected_wait_survives_the_close() {
    run(async {
        let (tx, rx) = channel::unbounded();
        let other = rx.clone();
        spawn(async move { neglect(other.recv()).await });
        idle().await;
        tx.try_send(1).unwrap();
        drop(tx);
        assert_eq!((rx.recv().await, rx.recv().await), (Some(1), None));
    });
}

#[test]
fn the_last_receiver_takes_the_queued_values_with_it() {
    let log = Log::new();
    let (tx, rx) = channel::unbounded();
    (0..3).for_each(|number| tx.try_send(log.on_drop(number)).unwrap());
    drop(rx.clone());
    assert_eq!(log.take(), []);
    drop(rx);
    assert_eq!(
        (log.take(), tx.len(), tx.is_closed()),
        (vec![0, 1, 2], 0, true)
    );
}

#[test]
fn the_destructor_of_a_queued_value_may_use_the_channel_or_panic() {
    let (log, refused) = (Log::new(), Rc::new(Cell::new(false)));
    let (tx, rx) = channel::unbounded();
    let (same, seen) = (tx.clone(), refused.clone());
    tx.try_send(on_drop(move || {
        seen.set(same.try_send(on_drop(|| {})).is_err())
    }))
    .unwrap();
    tx.try_send(on_drop(|| panic!("value"))).unwrap();
    tx.try_send(log.on_drop(())).unwrap();
    assert!(catch(|| drop(rx)).is_err());
    assert!(refused.get() && tx.is_closed());
    assert_eq!(log.take(), [()]);
}

#[test]
fn recv_many_appends_up_to_its_limit() {
    run(async {
        let (tx, rx) = channel::bounded(4);
        spawn(async move {
            for value in 1..=6 {
                tx.send(value).await.unwrap();
            }
        });
        let (mut values, mut counts) = (vec![0], Vec::new());
        for limit in [0, 3, usize::MAX, 9, 9] {
            counts.push(rx.recv_many(&mut values, limit).await);
        }
        assert_eq!(
            (values, counts),
            (Vec::from_iter(0..=6), vec![0, 3, 1, 2, 0])
        );
    });
}

#[test]
fn a_greedy_newcomer_cannot_starve_a_waiting_receiver() {
    run(async {
        let (tx, rx) = channel::unbounded();
        let patient = rx.clone();
        let waiter = spawn(async move { patient.recv().await });
        idle().await;
        tx.try_send(1).unwrap();
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
        assert_eq!(waiter.await.unwrap(), Some(1));
    });
}

#[test]
fn a_watcher_that_takes_nothing_lets_no_newcomer_overtake() {
    run(async {
        let (tx, rx) = channel::unbounded();
        let (watched, patient, greedy) = (rx.clone(), rx.clone(), rx);
        spawn(async move { watched.readable().await });
        let waiter = spawn(async move { patient.recv().await });
        idle().await;
        tx.try_send(1).unwrap();
        let newcomer = spawn(async move { greedy.recv().await });
        idle().await;
        assert_eq!(
            (waiter.is_finished(), newcomer.is_finished()),
            (true, false)
        );
    });
}

#[test]
fn workers_that_watch_one_channel_never_find_it_empty() {
    run(async {
        let (tx, rx) = channel::bounded(2);
        let workers = [(); 4].map(|()| {
            let rx = rx.clone();
            spawn(async move {
                let mut jobs = 0;
                loop {
                    wait_any([rx.readable(), rx.readable()]).await;
                    match rx.try_recv() {
                        Ok(()) => jobs += 1,
                        Err(error) => break (jobs, error),
                    }
                }
            })
        });
        for _ in 0..40 {
            idle().await;
            tx.send(()).await.unwrap();
        }
        drop(tx);
        for worker in workers {
            assert_eq!(worker.await.unwrap(), (10, TryRecvError::Disconnected));
        }
    });
}

#[test]
fn polling_with_try_recv_gets_what_a_neglected_wait_was_given() {
    run(async {
        let (tx, rx) = channel::unbounded();
        let other = rx.clone();
        spawn(async move { neglect(other.recv()).await });
        idle().await;
        tx.try_send(1).unwrap();
        for _ in 0..1000 {
            if rx.try_recv() == Ok(1) {
                return;
            }
            yield_now().await;
        }
        panic!("the value is stranded");
    });
}

#[test]
fn extreme_capacities_and_empty_values_work() {
    let (tx, rx) = channel::bounded(usize::MAX);
    (0..1000).for_each(|_| tx.try_send(()).unwrap());
    assert_eq!(std::iter::from_fn(|| rx.try_recv().ok()).count(), 1000);
    let (tx, rx) = channel::bounded(usize::MAX);
    tx.try_send([7u8; 5000]).unwrap();
    assert_eq!(
        (rx.try_recv(), tx.capacity()),
        (Ok([7; 5000]), Some(usize::MAX))
    );
}
