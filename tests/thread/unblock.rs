use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use rondel::thread::{Pool, unblock};
use rondel::{Executor, Next, sleep, spawn, time, timeout, wait_any, wait_until, yield_now};

use crate::support::*;

#[test]
fn virtual_time_does_not_jump_past_real_work() {
    run(async {
        let start = time::now();
        let work = unblock(|| {
            linger();
            42
        });
        assert_eq!(timeout(5 * SECOND, work).await.unwrap().unwrap(), 42);
        assert_eq!(time::now(), start);
        sleep(SECOND).await;
        assert_eq!(time::now() - start, SECOND);
    });
}

#[test]
fn detached_work_holds_the_clock_too() {
    let (tx, rx) = mpsc::channel();
    run(async {
        unblock(move || {
            linger();
            tx.send("done")
        });
        sleep(SECOND).await;
        assert_eq!(rx.try_recv(), Ok("done"));
    });
}

#[test]
fn cancelled_work_lets_go_of_the_clock() {
    let (_release, gate) = mpsc::channel::<()>();
    run(async {
        let start = time::now();
        unblock(move || gate.recv()).cancel();
        sleep(SECOND).await;
        assert_eq!(time::now() - start, SECOND);
    });
}

#[test]
fn coroutines_and_real_timers_go_on_meanwhile() {
    let (release, gate) = mpsc::channel();
    rondel::block_on(async {
        let work = unblock(move || gate.recv().unwrap());
        assert_eq!(
            wait_any([work.exited(), time::after(SECOND / 100)]).await,
            1
        );
        spawn(async move { release.send(7) });
        assert_eq!(work.await.unwrap(), 7);
    });
}

#[test]
fn a_pool_starts_lazily_and_keeps_to_its_limit() {
    let pool = Pool::new(3);
    assert_eq!(pool.threads(), 0);
    let shared = Arc::new((Barrier::new(3), AtomicUsize::new(0)));
    rondel::block_on(async {
        let start = |_| {
            let shared = shared.clone();
            pool.unblock(move || {
                let (barrier, running) = &*shared;
                let count = running.fetch_add(1, SeqCst) + 1;
                barrier.wait();
                running.fetch_sub(1, SeqCst);
                count
            })
        };
        let mut most = 0;
        for job in (0..60).map(start).collect::<Vec<_>>() {
            most = most.max(job.await.unwrap());
        }
        assert_eq!((most, pool.threads()), (3, 3));
    });
}

#[test]
fn jobs_begin_in_order_and_outlive_their_pool() {
    let order = Arc::new(Mutex::new(Vec::new()));
    run(async {
        let pool = Pool::new(1);
        for index in 0..500 {
            let order = order.clone();
            pool.unblock(move || order.lock().unwrap().push(index));
        }
        let last = pool.unblock(|| ());
        drop(pool);
        last.await.unwrap();
    });
    assert_eq!(*order.lock().unwrap(), Vec::from_iter(0..500));
}

#[test]
fn cancelling_withdraws_work_that_has_not_begun() {
    let (pool, (release, gate)) = (Pool::new(1), mpsc::channel());
    let (tx, rx) = mpsc::channel();
    run(async {
        pool.unblock(move || gate.recv());
        let queued = pool.unblock(move || tx.send("ran"));
        queued.cancel();
        assert_eq!(rx.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        assert!(queued.await.unwrap_err().is_cancelled());
        release.send(()).unwrap();
        assert_eq!(pool.unblock(|| 1).await.unwrap(), 1);
    });
}

#[test]
fn a_panic_reaches_the_handle_and_spares_the_pool() {
    let pool = Pool::new(1);
    run(async {
        let error = pool.unblock(|| panic!("no disk")).await.unwrap_err();
        assert_eq!(error.message(), Some("no disk"));
        assert_eq!(error.location().unwrap().file(), file!());
        assert_eq!(pool.unblock(|| 1).await.unwrap(), 1);
    });
}

#[test]
fn a_panic_that_no_handle_can_see_is_reported() {
    for cancel in [false, true] {
        let (executor, failures) = recording();
        let barrier = Arc::new(Barrier::new(2));
        let theirs = barrier.clone();
        executor.block_on(async {
            let work = unblock(move || {
                theirs.wait();
                theirs.wait();
                panic!("unseen")
            });
            barrier.wait();
            if cancel {
                work.cancel();
            }
            drop(work);
            barrier.wait();
            wait_until(|| !failures.borrow().is_empty()).await;
            yield_now().await;
        });
        assert_eq!(failures.borrow().len(), 1);
        assert_eq!(failures.borrow()[0].message(), Some("unseen"));
    }
}

#[test]
fn the_value_is_dropped_if_the_executor_is_gone() {
    let (value, barrier) = (Arc::new(()), Arc::new(Barrier::new(2)));
    let (copy, theirs) = (value.clone(), barrier.clone());
    run(async {
        unblock(move || {
            theirs.wait();
            theirs.wait();
            copy
        });
        barrier.wait();
    });
    barrier.wait();
    eventually(|| Arc::strong_count(&value) == 1);
}

#[test]
fn a_host_loop_is_told_when_work_ends() {
    let ((tell, told), (release, gate)) = (mpsc::channel(), mpsc::channel());
    let executor = Executor::builder()
        .on_wake(move || _ = tell.send(()))
        .build();
    let mut work = executor.enter(|| unblock(move || gate.recv().unwrap()));
    told.try_recv().unwrap();
    assert_eq!(executor.tick().next, Next::Idle);
    release.send(5).unwrap();
    told.recv().unwrap();
    executor.tick();
    assert_eq!(work.try_take().unwrap().unwrap(), 5);
}

#[test]
fn misuse_says_what_to_do() {
    assert!(panic_message(|| unblock(|| ())).contains("Executor::enter"));
    assert!(panic_message(|| Pool::new(0)).contains("use 1"));
}
