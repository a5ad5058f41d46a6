//! A 32-bit waker has room for 16 generations and 63 executors, so both come round quickly.
//! That may cost a needless poll, but never a wake, and never the wrong coroutine.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use rondel::{Clock, Event, Executor, JoinHandle, Next, channel, sleep};

fn executor() -> Executor {
    Executor::with_clock(Clock::Virtual)
}

async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// The waker and the handle of a coroutine that has ended.
fn ended(executor: &Executor) -> (Waker, JoinHandle<Waker>) {
    let mut handle = executor.spawn(own_waker());
    executor.tick();
    (handle.try_take().unwrap().unwrap(), handle)
}

#[unsafe(no_mangle)]
extern "C" fn test_an_old_id_never_names_a_new_coroutine() {
    let executor = executor();
    let old: Vec<_> = (0..40).map(|_| ended(&executor).1.task()).collect();
    let mut ids: BTreeSet<_> = old.iter().map(|task| task.id()).collect();
    for number in 0..70_000 {
        let mut handle = executor.spawn(async move { number });
        assert!(ids.insert(handle.id()));
        for task in &old {
            executor.cancel(task.id());
            task.cancel();
            assert!(task.is_finished());
        }
        executor.tick();
        assert_eq!(handle.try_take().unwrap().unwrap(), number);
    }
}

#[unsafe(no_mangle)]
extern "C" fn test_a_stale_waker_costs_at_most_a_poll() {
    let executor = executor();
    let (stale, _) = ended(&executor);
    let mut needless_polls = 0;
    for number in 0..1000 {
        let (tx, rx) = channel::bounded(1);
        let mut handle = executor.spawn(async move {
            sleep(Duration::from_secs(1)).await;
            rx.recv().await
        });
        for _wait in ["for the timer", "for the channel"] {
            executor.tick();
            stale.wake_by_ref();
            needless_polls += executor.tick().polls;
            assert!(!handle.is_finished());
            executor.advance(Duration::from_secs(1));
        }
        tx.try_send(number).unwrap();
        executor.tick();
        assert_eq!(handle.try_take().unwrap().unwrap(), Some(number));
    }
    assert!(
        (1..=2000 / 8).contains(&needless_polls),
        "{needless_polls} needless polls"
    );
}

/// After each burst the table shrinks and moves the survivors, whose old wakers, waits and ids must
/// go on working while later bursts reuse their slots.
#[unsafe(no_mangle)]
extern "C" fn test_the_survivors_of_bursts_stay_reachable() {
    const BURST: usize = 20_000;
    let executor = executor();
    let finish = Event::new();
    let wakers = Rc::new(RefCell::new(Vec::new()));
    let polls = Rc::new(Cell::new(0));
    let mut survivors = Vec::new();
    for _ in 0..40 {
        for index in 0..BURST {
            if index % 4000 != 3999 {
                executor.spawn(async {});
                continue;
            }
            let (finish, wakers, polls) = (finish.clone(), wakers.clone(), polls.clone());
            survivors.push(executor.spawn(async move {
                let waker = own_waker().await;
                wakers.borrow_mut().push(waker);
                let count_polls = poll_fn(|_| {
                    polls.update(|polls| polls + 1);
                    Poll::<()>::Pending
                });
                rondel::select! { () = finish.wait() => {}, () = count_polls => {} }
            }));
        }
        assert_eq!(executor.tick().next, Next::Idle);
        assert_eq!(executor.live_tasks(), survivors.len());
        polls.set(0);
        wakers.borrow().iter().for_each(Waker::wake_by_ref);
        executor.tick();
        assert_eq!(polls.get(), survivors.len());
    }

    survivors
        .iter()
        .step_by(2)
        .for_each(|handle| executor.cancel(handle.id()));
    finish.set();
    executor.tick();
    for (index, mut handle) in survivors.into_iter().enumerate() {
        assert_eq!(handle.try_take().unwrap().is_ok(), index % 2 == 1);
    }
}

#[unsafe(no_mangle)]
extern "C" fn test_executors_come_and_go_while_their_wakers_stay() {
    let mut left_over = Vec::new();
    let mut ids = BTreeSet::new();
    for number in 0..500 {
        let executor = executor();
        let (tx, rx) = channel::bounded(1);
        let mut handle = executor.spawn(async move { rx.recv().await });
        assert!(ids.insert(handle.id()));
        executor.tick();
        for (waker, task, remote) in &left_over {
            Waker::wake_by_ref(waker);
            rondel::Task::cancel(task);
            executor.cancel(task.id());
            assert!(rondel::Remote::cancel(remote, handle.id()).is_err());
        }
        tx.try_send(number).unwrap();
        executor.tick();
        assert_eq!(handle.try_take().unwrap().unwrap(), Some(number));
        left_over.push((ended(&executor).0, handle.task(), executor.remote()));
    }

    // With the old wakers gone, every number is as good as new.
    drop(left_over);
    let executors: Vec<_> = (0..63).map(|_| executor()).collect();
    for executor in &executors {
        assert!(executor.try_block_on(Event::new().wait()).is_err());
    }
}

#[unsafe(no_mangle)]
extern "C" fn test_a_waker_finds_its_own_among_many_executors() {
    let executors: Vec<_> = (0..63).map(|_| executor()).collect();
    let (tx, wakers) = channel::unbounded();
    for executor in &executors {
        let tx = tx.clone();
        executor.spawn(async move {
            tx.try_send(own_waker().await).unwrap();
            std::future::pending::<()>().await;
        });
        executor.tick();
    }
    for woken in 0..executors.len() {
        wakers.try_recv().unwrap().wake();
        for (index, executor) in executors.iter().enumerate() {
            assert_eq!(executor.tick().polls, usize::from(index == woken));
        }
    }
}
