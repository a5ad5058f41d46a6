//! Threads that end with executors, handles and waits still in their thread-locals.

use std::any::Any;
use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use rondel::{Event, lend, sleep, with};

use crate::support::{executor, hold, on_drop, waiting};

thread_local! {
    static EARLY: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
    static LATE: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

#[test]
fn an_executor_and_its_handles_die_with_their_thread_in_either_order() {
    for (for_executor, for_handles) in [(&EARLY, &LATE), (&LATE, &EARLY)] {
        let dropped = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&dropped);
        let thread = thread::spawn(move || {
            EARLY.with(|_| ());
            let (executor, event) = (executor(), Event::new());
            let tied = executor.spawn(hold(on_drop(move || {
                let spawned = rondel::spawn(hold(()));
                lend(&mut 0u8, || with(|_: &mut u8| spawned.cancel()));
                counter.fetch_add(1, Ordering::Relaxed);
            })));
            let timer = executor.enter(|| waiting(sleep(Duration::from_secs(1)), Waker::noop()));
            let wait = waiting(async move { event.wait().await }, Waker::noop());
            executor.tick();
            for_executor.set(vec![Box::new(executor)]);
            for_handles.set(vec![Box::new((tied.cancel_on_drop(), timer, wait))]);
        });
        thread.join().unwrap();
        assert_eq!(dropped.load(Ordering::Relaxed), 1);
    }
}

#[test]
fn a_thread_local_destructor_can_run_a_whole_executor() {
    let (tx, rx) = mpsc::channel();
    let thread = thread::spawn(move || {
        EARLY.set(vec![Box::new(on_drop(move || {
            let answer = executor().block_on(async { rondel::spawn(async { 7 }).await });
            tx.send(answer.unwrap()).unwrap();
        }))]);
        executor().block_on(async {});
    });
    thread.join().unwrap();
    assert_eq!(rx.recv(), Ok(7));
}

#[test]
fn wakers_are_used_on_other_threads_while_executors_come_and_go() {
    let (tx, rx) = mpsc::channel::<Waker>();
    let waking = thread::spawn(move || {
        let mut count = 0;
        for waker in rx {
            let clone = waker.clone();
            waker.wake_by_ref();
            drop(waker);
            clone.wake();
            count += 1;
        }
        count
    });
    for _ in 0..200 {
        let (executor, tx) = (executor(), tx.clone());
        let mut tx = Some(tx);
        executor.spawn(poll_fn(move |cx| {
            tx.take().map(|tx| tx.send(cx.waker().clone()));
            Poll::<()>::Pending
        }));
        executor.tick();
    }
    drop(tx);
    assert_eq!(waking.join().unwrap(), 200);
}
