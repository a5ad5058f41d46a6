//! Channels that hold one value: oneshot and latest.

use rondel::channel::{self, RecvError, SendError, TryRecvError};
use rondel::{idle, spawn, timeout};

use crate::support::{Log, catch, run, secs};

#[test]
fn a_oneshot_keeps_its_value_through_a_wait_that_is_given_up() {
    run(async {
        let (tx, mut rx) = channel::oneshot();
        assert!(timeout(secs(1), &mut rx).await.is_err());
        assert_eq!(
            (rx.try_recv(), rx.readable().is_ready()),
            (Err(TryRecvError::Empty), false)
        );
        spawn(async { tx.send(5) });
        rx.readable().await;
        assert_eq!(rx.await, Ok(5));
    });
}

#[test]
fn each_half_of_a_oneshot_sees_the_other_go() {
    run(async {
        let (tx, rx) = channel::oneshot::<u8>();
        spawn(async { drop(tx) });
        assert_eq!(rx.await, Err(RecvError));
        let (tx, rx) = channel::oneshot();
        spawn(async { drop(rx) });
        tx.closed().await;
        assert_eq!(tx.send(1), Err(1));
    });
}

#[test]
fn closing_a_oneshot_refuses_only_later_sends() {
    let (tx, mut rx) = channel::oneshot();
    rx.close();
    assert_eq!(
        (tx.send(1), rx.try_recv()),
        (Err(1), Err(TryRecvError::Disconnected))
    );
    let (tx, mut rx) = channel::oneshot();
    tx.send(2).unwrap();
    rx.close();
    assert_eq!(rx.try_recv(), Ok(2));
}

#[test]
fn an_unread_oneshot_value_goes_with_the_receiver() {
    let log = Log::new();
    let (tx, rx) = channel::oneshot();
    assert!(tx.send(log.on_drop(())).is_ok());
    drop(rx);
    assert_eq!(log.take(), [()]);
}

#[test]
fn every_receiver_sees_the_latest_value_and_then_the_end() {
    run(async {
        let (tx, rx) = channel::latest(0);
        let readers = [rx, tx.subscribe()].map(|mut rx| {
            spawn(async move {
                let mut seen = Vec::new();
                while let Some(value) = rx.recv().await {
                    seen.push(value);
                }
                seen
            })
        });
        idle().await;
        (1..=3).for_each(|value| tx.send(value).unwrap());
        idle().await;
        tx.modify(|value| *value += 1);
        drop(tx);
        for reader in readers {
            assert_eq!(reader.await.unwrap(), [3, 4]);
        }
    });
}

#[test]
fn each_receiver_keeps_its_own_record_of_what_it_has_seen() {
    run(async {
        let (tx, mut rx) = channel::latest('a');
        assert!(timeout(secs(1), rx.changed()).await.is_err());
        assert_eq!(tx.replace('b'), 'a');
        let copy = rx.clone();
        assert_eq!(
            (rx.get(), rx.has_changed(), tx.subscribe().has_changed()),
            ('b', true, false)
        );
        rx.changed().await.unwrap();
        assert!(!rx.readable().is_ready() && copy.readable().is_ready());
    });
}

#[test]
fn a_latest_sender_knows_whether_anyone_listens() {
    let (tx, rx) = channel::latest(0);
    drop(rx);
    assert!(tx.closed().is_ready());
    assert_eq!(tx.send(1), Err(SendError(1)));
    let rx = tx.subscribe();
    assert_eq!(
        (tx.closed().is_ready(), rx.get(), tx.send(2)),
        (false, 0, Ok(()))
    );
}

#[test]
fn a_latest_value_survives_a_change_that_panics() {
    let (tx, rx) = channel::latest(0);
    assert!(catch(|| tx.modify(|_| panic!("change"))).is_err());
    tx.send(1).unwrap();
    assert_eq!(rx.get(), 1);
}
