//! Wakers and remotes on other threads, and the futures of other crates.

use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use futures_util::StreamExt;
use rondel::{Event, Executor, channel, select, sleep, spawn, yield_now};

use crate::support::{Log, elapsed, executor, hold, on_drop, own_waker, run, secs, spin};

#[test]
fn wakers_are_used_on_four_threads_while_the_executor_is_dropped() {
    for _ in 0..20 {
        let (executor, log, wakers) = (executor(), Log::new(), Log::new());
        let (record, slot) = (log.clone(), wakers.clone());
        executor.spawn(async move {
            slot.push(own_waker().await);
            hold(on_drop(move || record.push(thread::current().id()))).await;
        });
        executor.tick();
        let (waker, start) = (wakers.take().remove(0), Barrier::new(5));
        thread::scope(|scope| {
            for waker in vec![waker; 4] {
                let start = &start;
                scope.spawn(move || {
                    start.wait();
                    for _ in 0..100 {
                        let copies = [waker.clone(), waker.clone()];
                        waker.wake_by_ref();
                        copies.into_iter().take(1).for_each(std::task::Waker::wake);
                    }
                });
            }
            start.wait();
            executor.tick();
            drop(executor);
        });
        assert_eq!(log.take(), [thread::current().id()]);
    }
}

#[test]
fn a_stale_waker_wakes_nothing_in_its_executor_or_a_later_one() {
    let first = executor();
    let stale = first.block_on(own_waker());
    let check = |executor: &Executor| {
        executor.spawn(hold(()));
        executor.tick();
        stale.wake_by_ref();
        thread::scope(|scope| drop(scope.spawn(|| stale.wake_by_ref())));
        assert_eq!(executor.tick().polls, 0);
    };
    check(&first);
    drop(first);
    check(&executor());
}

#[test]
fn a_waker_outlives_the_thread_of_its_executor() {
    let waker = thread::spawn(|| run(own_waker())).join().unwrap();
    let copy = waker.clone();
    assert_eq!(run(async { (waker.wake(), copy.wake_by_ref(), 1).2 }), 1);
}

#[test]
fn user_code_may_eat_the_threads_park_token() {
    let (tx, rx) = async_channel::bounded(1);
    let feeder = thread::spawn(move || (0..200).for_each(|value| tx.send_blocking(value).unwrap()));
    let count = run(rx.inspect(|_| thread::park_timeout(secs(0))).count());
    feeder.join().unwrap();
    assert_eq!(count, 200);
}

#[test]
fn a_busy_executor_still_hears_other_threads() {
    let (tx, rx) = tokio::sync::oneshot::channel();
    run(async {
        spawn(spin());
        let sender = spawn(async { thread::spawn(|| tx.send(1)) });
        assert_eq!(rx.await, Ok(1));
        sender.await.unwrap().join().unwrap().unwrap();
    });
}

#[test]
fn a_remote_spawns_in_order_and_cancels_from_another_thread() {
    let (executor, log) = (executor(), Arc::new(Mutex::new(Vec::new())));
    let victim = executor.spawn(hold(()));
    let (remote, id, record) = (executor.remote(), victim.id(), log.clone());
    let sender = thread::spawn(move || {
        for number in 0..100 {
            let record = record.clone();
            remote
                .spawn(move || async move {
                    record
                        .lock()
                        .unwrap()
                        .push((number, thread::current().id()))
                })
                .unwrap();
        }
        remote.cancel(id).unwrap();
        remote
    });
    assert!(executor.block_on(victim).unwrap_err().is_cancelled());
    assert_eq!(
        *log.lock().unwrap(),
        Vec::from_iter((0..100).map(|number| (number, thread::current().id())))
    );
    let (remote, unrun) = (sender.join().unwrap(), log.clone());
    remote.spawn(move || hold(unrun)).unwrap();
    drop(executor);
    let _successor = Executor::new();
    assert!(remote.spawn(|| async {}).is_err() && remote.cancel(id).is_err());
    assert_eq!(Arc::strong_count(&log), 1);
}

#[test]
fn async_channel_carries_values_between_executors_on_two_threads() {
    let ((ping, pinged), (pong, ponged)) = (async_channel::bounded(1), async_channel::bounded(1));
    let echo = thread::spawn(move || {
        rondel::block_on(async {
            while let Ok(value) = pinged.recv().await {
                pong.send(value + 1).await.unwrap();
            }
        })
    });
    let count = run(async move {
        let mut value = 0;
        for _ in 0..1000 {
            ping.send(value).await.unwrap();
            value = ponged.recv().await.unwrap();
        }
        value
    });
    echo.join().unwrap();
    assert_eq!(count, 1000);
}

#[test]
fn tokio_sync_is_fed_from_four_threads() {
    use tokio::sync::{Mutex, Notify, mpsc, watch};
    let ((tx, mut rx), (stage, mut staged)) = (mpsc::channel(2), watch::channel(0));
    let (total, finished) = (Arc::new(Mutex::new(0)), Notify::new());
    thread::scope(|scope| {
        for tx in vec![tx; 4] {
            let (total, stage, finished) = (&total, &stage, &finished);
            scope.spawn(move || {
                for value in 1..=100 {
                    *total.blocking_lock() += value;
                    tx.blocking_send(value).unwrap();
                }
                stage.send_modify(|stage| *stage += 1);
                finished.notify_one();
            });
        }
        let total = total.clone();
        rondel::block_on(async {
            let drain = spawn(async move {
                while let Some(value) = rx.recv().await {
                    *total.lock().await -= value;
                }
                *total.lock().await
            });
            finished.notified().await;
            staged.wait_for(|stage| *stage == 4).await.unwrap();
            assert_eq!(drain.await.unwrap(), 0);
        });
    });
}

#[test]
fn futures_util_combinators_run_on_this_crates_timers() {
    run(async {
        let naps = futures_util::stream::iter([3, 1, 2, 1]).map(async |seconds| {
            sleep(secs(seconds)).await;
            seconds
        });
        assert_eq!(
            naps.buffer_unordered(2).collect::<Vec<_>>().await,
            [1, 3, 2, 1]
        );
        assert_eq!(elapsed(), secs(4));
        futures_util::future::join_all((1..=100).map(|seconds| sleep(secs(seconds)))).await;
        assert_eq!(elapsed(), secs(104));
        let (lock, (mut left, mut right)) =
            (futures_util::lock::Mutex::new(0), (Vec::new(), Vec::new()));
        let take_turns = async |seen: &mut Vec<u8>| {
            let mut turn = lock.lock().await;
            yield_now().await;
            *turn += 1;
            seen.push(*turn);
        };
        futures_util::future::join(take_turns(&mut left), take_turns(&mut right)).await;
        assert_eq!((left, right), (vec![1], vec![2]));
    });
}

#[test]
fn channels_events_and_select_work_under_other_executors() {
    async fn exchange() -> u32 {
        let ((tx, rx), done) = (channel::bounded(1), Event::new());
        let produce = async {
            for value in 1..=300 {
                tx.send(value).await.unwrap();
                yield_now().await;
            }
            done.set();
        };
        let consume = async {
            let mut sum = 0;
            loop {
                select! { biased; Some(value) = rx.recv() => sum += value, () = done.wait() => break sum }
            }
        };
        rondel::join!(produce, consume).1
    }
    assert_eq!(futures_executor::block_on(exchange()), 45_150);
    let tokio = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    assert_eq!(tokio.block_on(exchange()), 45_150);
}
