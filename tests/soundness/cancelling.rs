//! Cancels and executor drops, from the places where they are hardest to get right.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rondel::{Executor, JoinHandle, lend, task, with, yield_now};

use crate::support::{Count, executor, explode, hold, on_drop, unwinds};

struct World;
struct Audio;

/// Quadratic work would not end within any test run at this size.
#[test]
fn an_inner_with_does_not_revisit_the_cancels_that_an_outer_one_holds_up() {
    let (executor, dropped) = (executor(), Count::default());
    let handles: Vec<_> = (0..50_000)
        .map(|_| executor.spawn(hold(on_drop(dropped.adder()))))
        .collect();
    lend(&mut World, || {
        lend(&mut Audio, || {
            with(|_: &mut World| {
                for handle in &handles {
                    handle.cancel();
                    with(|_: &mut Audio| ());
                }
                assert_eq!(dropped.get(), 0);
            });
        });
    });
    assert_eq!(dropped.get(), handles.len());
}

#[test]
fn a_cancel_held_up_inside_a_step_does_not_release_one_from_around_the_step() {
    let (executor, dropped) = (executor(), Count::default());
    let add = dropped.adder();
    let outer = executor.spawn(hold(on_drop(move || with(|_: &mut World| add()))));
    let inner = executor.spawn(hold(()));
    executor.spawn(async move {
        with(|_: &mut Audio| inner.cancel());
        assert!(inner.is_finished());
    });
    lend(&mut World, || {
        with(|_: &mut World| {
            outer.cancel();
            lend(&mut Audio, || executor.tick());
            assert!(!outer.is_finished());
        });
    });
    assert_eq!(dropped.get(), 1);
}

#[test]
fn an_executor_run_by_a_destructor_finishes_the_cancels_made_inside_with() {
    let host = executor();
    let mut handle = host.spawn(hold(on_drop(|| {
        let outcome = lend(&mut World, || {
            executor().try_block_on(async {
                let child = rondel::spawn(hold(()));
                with(|_: &mut World| child.cancel());
                child.await.unwrap_err().is_cancelled()
            })
        });
        assert!(outcome.unwrap());
    })));
    handle.cancel();
    assert!(handle.try_take().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_destructor_can_drop_its_own_executor() {
    let (executor, dropped) = (Rc::new(executor()), Count::default());
    let owner = executor.spawn(hold(Rc::clone(&executor)));
    executor.spawn(hold(on_drop(dropped.adder())));
    let spawner = executor.spawner();
    executor.tick();
    drop(executor);
    owner.cancel();
    assert_eq!(dropped.get(), 1);
    assert!(owner.is_finished() && spawner.is_closed());
}

#[test]
fn a_destructor_can_step_its_own_executor_after_waking_itself() {
    let executor = Rc::new(executor());
    let polls = Rc::new(Cell::new(usize::MAX));
    let (inner, seen) = (Rc::clone(&executor), Rc::clone(&polls));
    let handle = executor.spawn(async move {
        let waker = std::future::poll_fn(|cx| std::task::Poll::Ready(cx.waker().clone())).await;
        hold(on_drop(move || {
            waker.wake();
            inner.spawn(async {});
            seen.set(inner.tick().polls);
        }))
        .await;
    });
    executor.tick();
    handle.cancel();
    assert_eq!((polls.get(), executor.live_tasks()), (1, 0));
}

#[test]
fn a_coroutine_can_drop_its_own_tied_handle() {
    let (executor, dropped) = (executor(), Count::default());
    let slot = Rc::new(RefCell::new(None::<JoinHandle<_>>));
    let (own, output) = (Rc::clone(&slot), on_drop(dropped.adder()));
    let handle = executor.spawn(async move {
        drop(own.take());
        output
    });
    slot.replace(Some(handle.cancel_on_drop()));
    executor.tick();
    assert_eq!((dropped.get(), executor.live_tasks()), (1, 0));
}

#[test]
fn an_inner_executor_can_cancel_the_coroutine_that_runs_it() {
    let (outer, after) = (executor(), Count::default());
    let add = after.adder();
    let handle = outer.spawn(async move {
        let me = task::current();
        executor().block_on(async { me.cancel() });
        add();
        yield_now().await;
        add();
    });
    outer.tick();
    assert!(handle.is_finished());
    assert_eq!(after.get(), 1);
}

/// The future borrows from the caller's frame, so it must be gone however `block_on` is left.
#[test]
fn the_future_of_block_on_is_dropped_before_block_on_unwinds() {
    let ways_out: [fn(); 4] = [
        || drop(rondel::spawn(async { explode() })),
        || task::current().cancel(),
        || {
            let root = task::current();
            rondel::spawn(async move { lend(&mut World, || with(|_: &mut World| root.cancel())) });
        },
        || (),
    ];
    for way_out in ways_out {
        let executor = executor();
        let mut borrowed = Box::new(0);
        assert!(unwinds(|| executor.block_on(async {
            let guard = on_drop(|| *borrowed += 1);
            way_out();
            hold(guard).await;
        })));
        assert_eq!(*borrowed, 1);
        drop(borrowed);
        executor.tick();
        assert_eq!(executor.live_tasks(), 0);
    }
}

#[test]
fn a_panic_in_the_destructor_of_a_finished_future_drops_its_output_once() {
    let (executor, dropped) = (executor(), Count::default());
    let (bomb, mut output) = (on_drop(explode), Some(on_drop(dropped.adder())));
    let mut handle = executor.spawn(std::future::poll_fn(move |_| {
        let _captured = &bomb;
        std::task::Poll::Ready(output.take())
    }));
    executor.tick();
    assert!(handle.try_take().unwrap().is_err_and(|e| e.is_panic()));
    assert_eq!(dropped.get(), 1);
}

#[test]
fn a_panic_payload_that_panics_when_dropped_leaves_the_executor_usable() {
    let executor = Executor::builder().on_unhandled(drop).build();
    executor.spawn(async { std::panic::resume_unwind(Box::new(on_drop(explode))) });
    let other = executor.spawn(async {});
    assert!(unwinds(|| _ = executor.tick()));
    executor.tick();
    assert!(other.is_finished());
}
