use std::future::pending;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use rondel::{Executor, Remote};

use crate::support::*;

#[test]
fn spawns_from_each_thread_run_here_in_order() {
    let (executor, (tx, rx)) = (simulation(), mpsc::channel());
    let here = std::thread::current().id();
    for thread in 0..3 {
        let (remote, tx) = (executor.remote(), tx.clone());
        std::thread::spawn(move || {
            for count in 0..500 {
                let tx = tx.clone();
                let spawned = remote.spawn(move || async move {
                    let count = Rc::new(count);
                    rondel::yield_now().await;
                    assert_eq!(std::thread::current().id(), here);
                    tx.send((thread, *count)).unwrap();
                });
                spawned.unwrap();
            }
        });
    }
    // The report comes only when the last remote has gone and all of its work is done.
    executor.try_block_on(pending::<()>()).unwrap_err();
    let seen: Vec<_> = rx.try_iter().collect();
    for thread in 0..3 {
        assert!(
            seen.iter()
                .filter(|value| value.0 == thread)
                .map(|value| value.1)
                .eq(0..500)
        );
    }
}

#[test]
fn another_thread_cancels_a_coroutine() {
    run(async {
        let endless = rondel::spawn(pending::<()>());
        let (remote, id) = (Remote::current(), endless.id());
        std::thread::spawn(move || remote.cancel(id));
        assert!(endless.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_thousand_spawns_tell_the_host_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let executor = Executor::builder()
        .on_wake(move || _ = counter.fetch_add(1, SeqCst))
        .build();
    let remote = executor.remote();
    let thread = std::thread::spawn(move || (0..1_000).try_for_each(|_| remote.spawn(|| async {})));
    thread.join().unwrap().unwrap();
    assert_eq!((calls.load(SeqCst), executor.tick().polls), (1, 1_000));
}

#[test]
fn a_remote_outlives_its_executor_and_reaches_no_later_one() {
    let (executor, value) = (simulation(), Arc::new(()));
    let (remote, copy) = (executor.remote(), value.clone());
    remote.spawn(move || async move { drop(copy) }).unwrap();
    drop(executor);
    assert_eq!(Arc::strong_count(&value), 1);

    let later = simulation();
    assert!(remote.is_closed() && remote.spawn(|| async {}).is_err());
    later.try_block_on(pending::<()>()).unwrap_err();
}

#[test]
fn a_panic_in_the_closure_is_reported_and_spares_the_next() {
    let (executor, failures) = recording();
    let remote = executor.remote();
    remote
        .spawn(|| -> std::future::Ready<()> { panic!("no future") })
        .unwrap();
    remote.spawn(|| async {}).unwrap();
    assert_eq!(executor.tick().polls, 1);
    assert_eq!(failures.borrow()[0].message(), Some("no future"));
}
