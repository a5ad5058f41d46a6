//! A deadlock is claimed whenever no other thread could end it, and never otherwise.

use std::future::pending;

use rondel::thread::{self, Shard, Shards, channel, unblock};
use rondel::{Event, spawn, time, timeout, wait_any};

use crate::support::*;

fn later(f: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        linger();
        f();
    });
}

#[test]
fn none_while_another_thread_could_send_or_receive() {
    let (tx, mut rx) = channel(1);
    let (first, second) = (tx.clone(), tx.clone());
    later(move || first.try_send(1).unwrap());
    assert_eq!(simulation().try_block_on(rx.recv()).unwrap(), Some(1));
    later(move || second.try_send(2).unwrap());
    simulation().try_block_on(rx.readable()).unwrap();
    later(move || assert_eq!((rx.blocking_recv(), rx.blocking_recv()), (Some(2), Some(3))));
    assert_eq!(simulation().try_block_on(tx.send(3)).unwrap(), Ok(()));
}

#[test]
fn a_channel_that_nobody_waits_on_hides_none() {
    let (tx, mut rx) = channel(1);
    let never = Event::new();
    never.label("never set");
    let stuck = simulation().try_block_on(async {
        assert!(timeout(SECOND, rx.recv()).await.is_err());
        assert!(
            timeout(SECOND, rx.recv_many(&mut Vec::new(), 1))
                .await
                .is_err()
        );
        assert_eq!(
            wait_any([rx.readable(), tx.closed(), time::after(SECOND)]).await,
            2
        );
        tx.send(1).await.unwrap();
        assert!(timeout(SECOND, tx.send(2)).await.is_err());
        assert!(timeout(SECOND, tx.reserve()).await.is_err());
        never.wait().await;
    });
    assert!(stuck.unwrap_err().to_string().contains("never set"));
}

#[test]
fn one_is_reported_once_the_last_outside_wait_has_ended() {
    let (tx, mut rx) = channel::<()>(1);
    later(move || drop(tx));
    let executor = simulation();
    let reader = executor.spawn(async move { rx.recv().await });
    let worker = executor.enter(|| unblock(linger));
    executor.try_block_on(pending::<()>()).unwrap_err();
    assert!(reader.is_finished() && worker.is_finished());
}

#[test]
fn a_cancelled_reader_hides_none() {
    let (_tx, mut rx) = channel::<()>(1);
    let stuck = simulation().try_block_on(async {
        let reader = spawn(async move { rx.recv().await });
        rondel::idle().await;
        reader.cancel();
        pending::<()>().await;
    });
    stuck.unwrap_err();
}

#[test]
fn a_task_stream_that_nobody_reads_is_reported() {
    let stuck = simulation().try_block_on(async {
        let _unread = thread::produce::<_, _, ()>(2, |out| {
            (0..100).for_each(|number| out.write(number));
            Ok(())
        });
        pending::<()>().await;
    });
    assert!(stuck.unwrap_err().to_string().contains("thread::produce"));
}

#[test]
fn a_deadlocked_shard_fails_the_shutdown_with_its_report() {
    let shards = Shards::new(1, 1, async |_: Shard<()>| {
        let never = Event::new();
        never.label("never set");
        never.wait().await;
    });
    let error = run(shards.unwrap().shutdown()).unwrap_err();
    assert!(error.to_string().contains("never set"), "{error}");
}

#[test]
fn a_dump_names_what_a_coroutine_waits_on_across_threads() {
    let ((_tx, mut empty), (full, _rx)) = (channel::<()>(1), channel(1));
    empty.label("orders");
    full.try_send(()).unwrap();
    let shards = Shards::new(1, 1, async |mut shard: Shard<()>| shard.inbox.recv().await).unwrap();
    let executor = simulation();
    executor.spawn(async move {
        let inbox = &shards.senders()[0];
        rondel::join!(empty.recv(), full.send(()), inbox.closed(), shards.exited())
    });
    executor.tick();
    let dump = executor.dump().to_string();
    for text in [
        "a value from an empty cross-thread channel",
        "orders",
        "room in a full cross-thread channel",
        "a cross-thread channel to close",
        "inbox of shard 0",
        "every shard to end",
    ] {
        assert!(dump.contains(text), "{dump}");
    }
    assert!(!dump.contains("src/thread"), "{dump}");
}
