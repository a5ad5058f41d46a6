//! Wakers that panic or call back in, when they are cloned, woken or dropped.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use rondel::sync::Semaphore;
use rondel::{Event, Executor, channel, next_frame, sleep, wait_any};

use crate::support::{
    Boxed, Count, Moment, boxed, executor, explode, hold, on_drop, poll, scripted, unwinds, waiting,
};

/// One kind of wait: how to make one, and how to end all that have been made.
struct Kind {
    make: Box<dyn Fn() -> Boxed<'static>>,
    fire: Rc<dyn Fn()>,
}

fn kind<S: Clone + 'static>(
    source: S,
    wait: fn(S) -> Boxed<'static>,
    fire: impl Fn(&S) + 'static,
) -> Kind {
    let fired = source.clone();
    Kind {
        make: Box::new(move || wait(source.clone())),
        fire: Rc::new(move || fire(&fired)),
    }
}

/// Runs `test` on every kind of list, with an executor current.
fn for_each_kind(test: impl Fn(Kind)) {
    let executor = Rc::new(executor());
    let (tx, rx) = channel::unbounded::<()>();
    let step = |executor: &Rc<Executor>| {
        executor.advance(Duration::from_secs(1));
        executor.frame();
    };
    let kinds = [
        kind(
            Event::new(),
            |event| boxed(async move { event.wait().await }),
            Event::set,
        ),
        kind(
            Semaphore::new(0),
            |s| boxed(async move { s.acquire().await }),
            |s| s.add_permits(3),
        ),
        kind(
            rx,
            |rx| boxed(async move { rx.recv().await }),
            move |_| tx.close(),
        ),
        kind(
            executor.spawn(hold(())).task(),
            |task| boxed(task.exited()),
            {
                let executor = Rc::clone(&executor);
                move |task| {
                    task.cancel();
                    // A waker's panic at the end of a coroutine comes out of the next step.
                    executor.tick();
                }
            },
        ),
        kind(
            Rc::clone(&executor),
            |_| boxed(sleep(Duration::from_secs(1))),
            step,
        ),
        kind(Rc::clone(&executor), |_| boxed(next_frame()), step),
    ];
    executor.enter(|| kinds.into_iter().for_each(test));
}

#[test]
fn a_waker_that_panics_does_not_keep_the_next_from_waking() {
    for_each_kind(|kind| {
        let woken = Count::default();
        let wakers = [
            scripted(Moment::Wake, woken.adder()),
            scripted(Moment::Wake, explode),
            scripted(Moment::Wake, woken.adder()),
        ];
        let mut waits = wakers.map(|waker| waiting((kind.make)(), &waker));
        assert!(unwinds(&*kind.fire));
        assert_eq!(woken.get(), 2);
        assert!(
            waits
                .iter_mut()
                .all(|wait| poll(wait, Waker::noop()).is_ready())
        );
    });
}

#[test]
fn a_panic_payload_that_panics_when_dropped_does_not_keep_the_next_from_waking() {
    let (event, woken) = (Event::new(), Count::default());
    let wakers = [
        scripted(Moment::Wake, explode),
        scripted(Moment::Wake, || {
            std::panic::resume_unwind(Box::new(on_drop(explode)))
        }),
        scripted(Moment::Wake, woken.adder()),
    ];
    let _waits = wakers.map(|waker| waiting(event.wait(), &waker));
    assert!(unwinds(|| event.set()));
    assert_eq!(woken.get(), 1);
}

#[test]
fn a_waker_can_free_every_wait_of_its_list() {
    for_each_kind(|kind| {
        let (waits, woken) = (Rc::new(RefCell::new(Vec::new())), Count::default());
        let all = Rc::clone(&waits);
        for waker in [
            scripted(Moment::Wake, move || drop(all.take())),
            scripted(Moment::Wake, woken.adder()),
            scripted(Moment::Wake, woken.adder()),
        ] {
            waits.borrow_mut().push(waiting((kind.make)(), &waker));
        }
        (kind.fire)();
        assert_eq!((woken.get(), waits.borrow().len()), (2, 0));
    });
}

#[test]
fn a_source_that_fires_while_the_waker_is_cloned_loses_no_wake() {
    for_each_kind(|kind| {
        let fire = Rc::clone(&kind.fire);
        let mut wait = waiting((kind.make)(), &scripted(Moment::Clone, move || fire()));
        assert!(poll(&mut wait, Waker::noop()).is_ready());
    });
}

#[test]
fn a_source_that_fires_while_the_old_waker_is_dropped_wakes_the_new_one() {
    for_each_kind(|kind| {
        let (fire, woken) = (Rc::clone(&kind.fire), Count::default());
        let old = scripted(Moment::Drop, move || fire());
        let mut wait = waiting((kind.make)(), &old);
        assert!(poll(&mut wait, &scripted(Moment::Wake, woken.adder())).is_pending());
        assert_eq!(woken.get(), 1);
    });
}

#[test]
fn a_clone_that_panics_leaves_the_list_whole() {
    for_each_kind(|kind| {
        let woken = Count::default();
        let waker = scripted(Moment::Clone, explode);
        assert!(unwinds(|| drop(waiting((kind.make)(), &waker))));
        let _next = waiting((kind.make)(), &scripted(Moment::Wake, woken.adder()));
        (kind.fire)();
        assert_eq!(woken.get(), 1);
    });
}

#[test]
fn cloning_a_waker_can_free_the_coroutine_whose_exit_is_watched() {
    let executor = executor();
    let task = executor.spawn(hold(())).task();
    executor.tick();
    let mut wait = waiting(
        task.exited(),
        &scripted(Moment::Clone, move || task.cancel()),
    );
    assert!(poll(&mut wait, Waker::noop()).is_ready());
}

#[test]
fn passing_on_a_grant_can_free_the_source() {
    let semaphore = Semaphore::new(0);
    let acquire = |semaphore: Semaphore| async move { semaphore.acquire().await };
    let first = waiting(acquire(semaphore.clone()), Waker::noop());
    let second = Rc::new(RefCell::new(None));
    let slot = Rc::clone(&second);
    let waker = scripted(Moment::Wake, move || drop(slot.take()));
    second.replace(Some(waiting(acquire(semaphore.clone()), &waker)));
    semaphore.add_permits(1);
    drop(semaphore);
    drop(first);
    assert!(second.borrow().is_none());
}

#[test]
fn a_waker_that_panics_while_a_set_of_watches_is_dropped_leaves_none_linked() {
    let (tx, rx) = channel::unbounded();
    let events: Vec<_> = (0..20).map(|_| Event::new()).collect();
    let watches = [rx.readable()]
        .into_iter()
        .chain(events.iter().map(Event::wait));
    let woken = Count::default();
    let set = waiting(wait_any(watches), Waker::noop());
    let _behind = waiting(rx.recv(), &scripted(Moment::Wake, explode));
    let _last = waiting(events[19].wait(), &scripted(Moment::Wake, woken.adder()));
    tx.try_send(()).unwrap();
    assert!(unwinds(|| drop(set)));
    events.iter().for_each(Event::set);
    assert_eq!(woken.get(), 1);
}
