//! Join handles, cancelling, and dropping the executor.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use rondel::{
    Event, JoinHandle, Task, channel, lend, select, sleep, spawn, task, timeout, with, yield_now,
};

use crate::support::{Log, executor, hold, on_drop, run, secs};

#[test]
fn a_handle_gives_its_result_once() {
    let executor = executor();
    let mut handle = executor.spawn(async { 7 });
    assert!(!handle.is_finished() && !handle.exited().is_ready() && handle.try_take().is_none());
    executor.tick();
    assert!(handle.is_finished() && handle.task().is_finished() && handle.exited().is_ready());
    handle.cancel();
    assert_eq!(handle.try_take().unwrap().unwrap(), 7);
    assert!(handle.try_take().is_none());
}

#[test]
fn dropping_a_handle_detaches_and_the_output_is_dropped_once() {
    let (executor, log) = (executor(), Log::new());
    let [early, late] = ["early", "late"].map(|name| {
        let log = log.clone();
        executor.spawn(async move { log.on_drop(name) })
    });
    drop(early);
    executor.tick();
    assert_eq!(log.take(), ["early"]);
    drop(executor);
    assert!(log.take().is_empty());
    drop(late);
    assert_eq!(log.take(), ["late"]);
}

#[test]
fn a_join_can_be_given_up_and_taken_up_again() {
    run(async {
        let mut handle = spawn(async {
            sleep(secs(2)).await;
            5
        });
        assert!(timeout(secs(1), &mut handle).await.is_err());
        assert_eq!(handle.await.unwrap(), 5);
    });
}

#[test]
fn a_joiner_and_exit_watchers_are_all_woken() {
    for joiner_first in [false, true] {
        let (executor, log) = (executor(), Log::new());
        let target = executor.spawn(sleep(secs(1)));
        let task = target.task();
        if !joiner_first {
            executor.spawn(log.after(task.exited(), ()));
        }
        executor.spawn(log.after(target, ()));
        executor.spawn(log.after(task.exited(), ()));
        executor.tick();
        executor.advance(secs(1));
        executor.tick();
        assert_eq!(log.take().len(), if joiner_first { 2 } else { 3 });
    }
}

#[test]
fn each_way_to_cancel_drops_the_future_at_once() {
    let ways: [fn(&rondel::Executor, JoinHandle<()>); 4] = [
        |_, handle| handle.cancel(),
        |_, handle| handle.task().cancel(),
        |executor, handle| executor.cancel(handle.id()),
        |_, handle| drop(handle.cancel_on_drop()),
    ];
    for (cancel, started) in ways.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let (executor, log) = (executor(), Log::new());
        let handle = executor.spawn(hold(log.on_drop(())));
        let task = handle.task();
        if started {
            executor.tick();
        }
        cancel(&executor, handle);
        assert_eq!(log.take(), [()]);
        assert!(task.is_finished());
        task.cancel();
        assert_eq!((executor.live_tasks(), executor.tick().polls), (0, 0));
    }
}

#[test]
fn a_coroutine_that_cancels_itself_is_dropped_right_after_its_poll() {
    let (executor, log) = (executor(), Log::new());
    let record = log.clone();
    let mut handle = executor.spawn(async move {
        let _probe = record.on_drop("dropped");
        task::current().cancel();
        record.push("still running");
        yield_now().await;
        record.push("polled again");
    });
    executor.spawn(log.on_poll("next"));
    executor.tick();
    assert_eq!(log.take(), ["still running", "dropped", "next"]);
    assert!(handle.try_take().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_cancel_inside_with_waits_so_that_destructors_can_use_with() {
    let executor = executor();
    let victim = executor.spawn(hold(on_drop(|| {
        with(|world: &mut Vec<&str>| world.push("destructor"))
    })));
    executor.spawn(async move {
        with(|world: &mut Vec<&str>| {
            victim.cancel();
            world.push("inside");
        });
        with(|world: &mut Vec<&str>| world.push("after"));
    });
    let mut world: Vec<&str> = Vec::new();
    lend(&mut world, || executor.tick());
    assert_eq!(world, ["inside", "destructor", "after"]);
}

#[test]
fn a_cancel_waits_for_the_outermost_with() {
    let executor = executor();
    let victim = executor.spawn(hold(on_drop(|| with(|count: &mut u32| *count += 1))));
    let mut count = 0u32;
    lend(&mut count, || {
        lend(&mut 'x', || {
            with(|_: &mut u32| {
                with(|_: &mut char| victim.cancel());
                assert_eq!(executor.tick().polls, 0);
            })
        })
    });
    assert_eq!((count, victim.is_finished()), (1, true));
}

#[test]
fn a_long_chain_of_cancels_does_not_overflow_the_stack() {
    let executor = executor();
    let mut head = executor.spawn(hold(()));
    for _ in 0..50_000 {
        head = executor.spawn(hold(head.cancel_on_drop()));
    }
    head.cancel();
    assert_eq!(executor.live_tasks(), 0);
}

#[test]
fn destructors_may_cancel_each_other() {
    let (executor, log) = (executor(), Log::new());
    let tasks = Rc::new(RefCell::new(Vec::<Task>::new()));
    for number in 0..3 {
        let (all, log) = (tasks.clone(), log.clone());
        let probe = on_drop(move || {
            log.push(number);
            all.borrow().iter().for_each(Task::cancel);
        });
        tasks.borrow_mut().push(executor.spawn(hold(probe)).task());
    }
    tasks.borrow()[1].cancel();
    assert_eq!(log.take(), [1, 0, 2]);
}

#[test]
fn ids_are_never_reused_and_a_stale_one_cancels_nothing() {
    let mut ids = HashSet::new();
    for _ in 0..3 {
        let executor = executor();
        let stale: Vec<_> = ids.iter().copied().take(100).collect();
        let first = executor.spawn(async {}).task();
        executor.tick();
        for _ in 0..if ids.is_empty() { 70_000 } else { 10 } {
            let handle = executor.spawn(hold(()));
            assert!(ids.insert(handle.id()));
            first.cancel();
            assert!(first.is_finished() && !handle.is_finished());
            handle.cancel();
        }
        let survivor = executor.spawn(hold(()));
        stale.into_iter().for_each(|id| executor.cancel(id));
        assert!(!survivor.is_finished());
    }
}

#[test]
fn a_coroutine_knows_its_own_task() {
    let executor = executor();
    let mut handle = executor.spawn(async { task::current().id() });
    executor.tick();
    assert_eq!(handle.try_take().unwrap().unwrap(), handle.id());
    assert!(executor.enter(task::try_current).is_none());
}

#[test]
fn dropping_the_executor_drops_coroutines_oldest_first() {
    let (executor, log) = (executor(), Log::new());
    let mut handles: Vec<_> = (0..4)
        .map(|number| executor.spawn(hold(log.on_drop(number))))
        .collect();
    executor.tick();
    handles[0].cancel();
    handles.push(executor.spawn(hold(log.on_drop(4))));
    drop(executor);
    assert_eq!(log.take(), [0, 1, 2, 3, 4]);
    for mut handle in handles {
        assert!(handle.try_take().unwrap().unwrap_err().is_cancelled());
    }
}

#[test]
fn no_handle_keeps_the_executor_alive() {
    let (executor, log) = (executor(), Log::new());
    let (spawner, remote, probe) = (executor.spawner(), executor.remote(), log.on_drop("parked"));
    let owned = (spawner.clone(), remote.clone(), probe);
    let handle = executor.spawn(async move {
        let _owned = (owned, task::current(), rondel::Group::new());
        sleep(secs(1)).await;
    });
    executor.tick();
    drop(executor);
    assert_eq!(log.take(), ["parked"]);
    assert!(handle.is_finished() && spawner.is_closed() && remote.is_closed());
    let mut late = spawner.spawn(hold(log.on_drop("late")));
    assert_eq!(log.take(), ["late"]);
    assert!(late.exited().is_ready());
    assert!(late.try_take().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_destructor_may_spawn_send_and_cancel_at_shutdown() {
    let (executor, log) = (executor(), Log::new());
    let (tx, rx) = channel::unbounded();
    let sibling = Rc::new(Cell::new(None::<Task>));
    let (slot, record, spawner, listener) =
        (sibling.clone(), log.clone(), executor.spawner(), rx.clone());
    executor.spawn(hold(on_drop(move || {
        let probe = record.on_drop("spawn dropped");
        spawn(record.after(async { drop(probe) }, "spawn polled"));
        spawner.spawn(hold(record.on_drop("second spawn dropped")));
        tx.try_send(1).unwrap();
        slot.take().unwrap().cancel();
        record.push("destructor done");
    })));
    executor.spawn(log.after(async move { listener.recv().await }, "listener polled"));
    sibling.set(Some(
        executor.spawn(hold(log.on_drop("sibling dropped"))).task(),
    ));
    executor.tick();
    drop(executor);
    assert_eq!(
        log.take(),
        [
            "sibling dropped",
            "destructor done",
            "spawn dropped",
            "second spawn dropped"
        ]
    );
    assert_eq!(rx.try_recv(), Ok(1));
}

#[test]
fn a_destructor_may_drop_the_executor() {
    let (executor, log) = (Rc::new(executor()), Log::new());
    let owner = executor.spawn(hold(executor.clone()));
    executor.spawn(hold(log.on_drop(())));
    executor.tick();
    drop(executor);
    owner.cancel();
    assert_eq!(log.take(), [()]);
}

#[test]
fn an_executor_in_a_thread_local_is_dropped_with_its_thread() {
    thread_local!(static EXECUTOR: rondel::Executor = executor());
    let (done, finished) = std::sync::mpsc::channel();
    let thread = std::thread::spawn(|| {
        EXECUTOR.with(|executor| {
            executor.spawn(async move {
                let _child = spawn(hold(())).cancel_on_drop();
                let _probe = on_drop(move || done.send(spawn(async {}).is_finished()).unwrap());
                let event = Event::new();
                select! { () = event.wait() => {} () = sleep(secs(1)) => {} }
            });
            executor.tick();
        });
    });
    thread.join().unwrap();
    assert_eq!(finished.try_recv(), Ok(false));
}
