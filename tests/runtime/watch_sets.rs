//! Watches, events, `wait_any` and `wait_all`.

use std::time::Duration;

use rondel::time::after;
use rondel::{Event, channel, idle, spawn, timeout, wait_all, wait_any};

use crate::support::{elapsed, run, secs};

#[test]
fn a_watch_consumes_nothing() {
    run(async {
        let (tx, rx) = channel::bounded(1);
        tx.writable().await;
        assert!(tx.writable().is_ready() && !rx.readable().is_ready());
        tx.try_send(1).unwrap();
        rx.readable().await;
        wait_all([rx.readable(), rx.readable()]).await;
        assert_eq!(wait_any([tx.writable(), rx.readable()]).await, 1);
        assert_eq!(rx.try_recv(), Ok(1));
    });
}

#[test]
fn wait_any_is_fair_among_the_ready() {
    let mut wins = [0; 6];
    run(async {
        let (ready, idle) = (Event::new(), Event::new());
        ready.set();
        for _ in 0..3000 {
            wins[wait_any([
                ready.wait(),
                after(Duration::ZERO),
                idle.wait(),
                idle.wait(),
                idle.wait(),
                ready.wait(),
            ])
            .await] += 1;
        }
    });
    assert!(
        [0, 1, 5]
            .iter()
            .all(|&index| (880..1120).contains(&wins[index])),
        "{wins:?}"
    );
    assert_eq!(wins[2..5], [0; 3]);
}

#[test]
fn wait_any_finds_the_one_ready_watch_among_any_number() {
    for count in [1, 8, 9, 1000] {
        run(async {
            let events: Vec<_> = (0..count).map(|_| Event::new()).collect();
            let last = events[count - 1].clone();
            spawn(async move { last.set() });
            assert_eq!(wait_any(events.iter().map(Event::wait)).await, count - 1);
        });
    }
}

#[test]
fn wait_any_passes_on_what_its_losing_watches_were_given() {
    run(async {
        let ((tx_a, a), (tx_b, b)) = (channel::unbounded(), channel::unbounded());
        let receivers = [a, b];
        let watched = receivers.clone();
        spawn(async move {
            let index = wait_any(watched.iter().map(|rx| rx.readable())).await;
            watched[index].try_recv().unwrap()
        });
        let others = receivers.map(|rx| spawn(async move { rx.recv().await }));
        idle().await;
        tx_a.try_send(()).unwrap();
        tx_b.try_send(()).unwrap();
        idle().await;
        assert_eq!(others.iter().filter(|other| other.is_finished()).count(), 1);
    });
}

#[test]
fn a_pulse_readies_only_the_watches_made_before_it() {
    run(async {
        let event = Event::new();
        let (before, in_a_set) = (event.wait(), wait_any([after(secs(1)), event.wait()]));
        event.pulse();
        let later = event.wait();
        assert!(before.is_ready() && !later.is_ready() && !event.is_set());
        before.await;
        assert_eq!(in_a_set.await, 1);
        assert!(timeout(secs(1), later).await.is_err());
    });
}

#[test]
fn waiters_go_on_even_if_the_event_is_reset_before_they_run() {
    run(async {
        let event = Event::new();
        let same = event.clone();
        let waiter = spawn(async move { same.wait().await });
        idle().await;
        event.set();
        assert!(event.is_set());
        event.reset();
        waiter.await.unwrap();
        assert!(!event.wait().is_ready());
    });
}

#[test]
fn wait_all_needs_each_watch_ready_once_and_not_together() {
    run(async {
        let ((tx, rx), event) = (channel::bounded(1), Event::new());
        let (watched, flag) = (rx.clone(), event.clone());
        let all =
            spawn(async move { wait_all([after(secs(5)), watched.readable(), flag.wait()]).await });
        idle().await;
        tx.try_send(1).unwrap();
        assert_eq!(rx.try_recv(), Ok(1));
        event.set();
        event.reset();
        all.await.unwrap();
        assert_eq!(elapsed(), secs(5));
    });
}

#[test]
fn wait_all_sees_a_value_that_an_earlier_receiver_leaves() {
    run(async {
        let (tx, rx) = channel::bounded(1);
        let first = rx.clone();
        let receiver = spawn(async move { first.recv().await });
        let all = spawn(async move { wait_all([rx.readable()]).await });
        idle().await;
        tx.try_send(1).unwrap();
        receiver.cancel();
        idle().await;
        assert!(all.is_finished());
    });
}
