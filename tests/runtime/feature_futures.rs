//! Channels and intervals as `Stream` and `Sink`.

use std::future::poll_fn;

use futures_util::{FutureExt, SinkExt, StreamExt, stream};
use rondel::channel::{self, TrySendError};
use rondel::time::{Instant, interval};
use rondel::{idle, spawn, timeout};

use crate::support::{elapsed, ms, run, secs};

#[test]
fn a_stream_is_forwarded_through_a_small_channel() {
    run(async {
        let (tx, rx) = channel::bounded(2);
        let forwarder = spawn(stream::iter(0..500).map(Ok).forward(tx));
        assert_eq!(rx.collect::<Vec<_>>().await, Vec::from_iter(0..500));
        forwarder.await.unwrap().unwrap();
    });
}

#[test]
fn closing_a_sink_does_not_cut_other_senders_off() {
    run(async {
        let (mut tx, rx) = channel::unbounded();
        let mut other = tx.clone();
        SinkExt::close(&mut tx).await.unwrap();
        SinkExt::close(&mut tx).await.unwrap();
        assert!(tx.feed(0).await.is_err());
        drop(tx);
        other.feed(1).await.unwrap();
        SinkExt::close(&mut other).await.unwrap();
        assert_eq!(rx.collect::<Vec<_>>().await, [1]);
    });
}

#[test]
fn a_ready_sink_holds_room_until_it_is_dropped() {
    run(async {
        let (tx, rx) = channel::bounded(1);
        let mut sink = tx.clone();
        poll_fn(|cx| sink.poll_ready_unpin(cx)).await.unwrap();
        assert_eq!(tx.try_send(1), Err(TrySendError::Full(1)));
        drop(sink);
        tx.try_send(2).unwrap();
        drop(rx);
        assert!(tx.clone().feed(3).await.is_err());
    });
}

#[test]
fn a_next_that_is_given_up_strands_nobody() {
    run(async {
        let (tx, mut rx) = channel::unbounded();
        assert!(timeout(secs(1), rx.next()).await.is_err());
        let other = rx.clone();
        let waiter = spawn(async move { other.recv().await });
        idle().await;
        tx.try_send(1).unwrap();
        assert_eq!(waiter.await.unwrap(), Some(1));
    });
}

#[test]
fn a_next_that_is_given_up_hides_no_value_from_its_own_receiver() {
    let (tx, mut rx) = channel::unbounded();
    assert_eq!(rx.next().now_or_never(), None);
    tx.try_send(1).unwrap();
    assert_eq!(rx.try_recv(), Ok(1));
    assert_eq!(rx.next().now_or_never(), None);
    tx.try_send(2).unwrap();
    assert_eq!(run(rx.recv()), Some(2));
}

#[test]
fn a_feed_that_is_given_up_hides_no_room_from_its_own_sender() {
    let (mut tx, rx) = channel::bounded(1);
    tx.try_send(1).unwrap();
    assert_eq!(tx.feed(2).now_or_never(), None);
    assert_eq!(rx.try_recv(), Ok(1));
    assert_eq!(tx.try_send(3), Ok(()));
}

#[test]
fn an_interval_is_a_stream_that_mixes_with_tick_and_reset() {
    run(async {
        let mut ticks = interval(ms(100));
        assert_eq!(ticks.next().await, Some(Instant::ZERO + ms(100)));
        assert!(timeout(ms(10), ticks.next()).await.is_err());
        ticks.tick().await;
        assert!(timeout(ms(10), ticks.next()).await.is_err());
        ticks.reset();
        assert_eq!((ticks.take(2).count().await, elapsed()), (2, ms(410)));
    });
}
