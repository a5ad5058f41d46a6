//! Every kind of wait survives leaks, and wakers that panic or call back in.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use crate::scenes::{Scene, for_every_wait};
use crate::support::{Boxed, Counter, Log, acting_waker, catch, hold, poll_once, poll_with};

/// Does what `mem::forget` does, but leaves the memory where a leak checker finds it.
fn forget<T>(value: T) {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    KEPT.lock()
        .unwrap()
        .push(Box::into_raw(Box::new(value)).expose_provenance());
}

fn begin(scene: &Scene, waker: &Waker) -> Boxed<'static> {
    let mut wait = scene.wait();
    assert!(
        scene
            .executor
            .enter(|| poll_with(wait.as_mut(), waker))
            .is_pending()
    );
    wait
}

#[test]
fn a_forgotten_wait_outlives_what_it_borrowed() {
    for_every_wait(
        |Scene {
             executor,
             half,
             fire,
             ..
         }| {
            let mut owner = executor.spawn(async move {
                let mut wait = half.wait();
                assert!(poll_once(wait.as_mut()).await.is_pending());
                forget(wait);
            });
            executor.tick();
            owner.try_take().unwrap().unwrap();
            fire();
            executor.frame();
            drop(fire);
            assert_eq!(executor.dump().tasks().len(), executor.live_tasks());
            assert_eq!(executor.block_on(async { 1 }), 1);
        },
    );
}

#[test]
fn a_forgotten_wait_strands_nobody() {
    for_every_wait(|scene| {
        forget(begin(&scene, Waker::noop()));
        let next = scene.executor.spawn(scene.wait());
        scene.executor.tick();
        scene.serve();
        assert!(next.is_finished());
    });
}

#[test]
fn a_begun_wait_outlives_its_executor() {
    for_every_wait(|scene| {
        let counter = Counter::new();
        let wait = begin(&scene, &counter.clone().into());
        drop(Rc::into_inner(scene.executor).unwrap());
        (scene.fire)();
        drop((wait, scene.half, scene.fire));
        assert_eq!(Arc::strong_count(&counter), 1);
    });
}

#[test]
fn dropping_the_executor_drops_every_waiter() {
    for fired in [false, true] {
        for_every_wait(|scene| {
            let log = Log::new();
            for number in 0..3 {
                let (wait, probe) = (scene.wait(), log.on_drop(number));
                scene
                    .executor
                    .spawn(async move { rondel::join!(wait, hold(probe)) });
            }
            scene.executor.tick();
            if fired {
                (scene.fire)();
            }
            drop(scene.executor);
            assert_eq!(log.take(), [0, 1, 2]);
        });
    }
}

/// Wakes four waits, of which the second runs `action` in its waker. The last must be woken and
/// must end. Returns how many panics reached the host.
fn wake_four(
    scene: &Scene,
    action: impl FnOnce(&RefCell<[Option<Boxed<'static>>; 3]>) + 'static,
) -> usize {
    let (waits, last) = (Rc::new(RefCell::new([None, None, None])), Counter::new());
    let shared = waits.clone();
    let acting = acting_waker(move || action(&shared));
    waits.replace([Waker::noop(), &acting, Waker::noop()].map(|waker| Some(begin(scene, waker))));
    let mut wait = begin(scene, &last.clone().into());
    let mut panics = 0;
    for _ in 0..4 {
        panics += usize::from(catch(|| (scene.fire)()).is_err());
    }
    for _ in 0..2 {
        panics += usize::from(catch(|| scene.executor.frame()).is_err());
    }
    assert_eq!(Rc::strong_count(&waits), 1, "the action has run");
    assert!(last.take() > 0);
    assert!(
        scene
            .executor
            .enter(|| poll_with(wait.as_mut(), Waker::noop()))
            .is_ready()
    );
    panics
}

#[test]
fn a_waker_that_panics_stops_no_other_wake() {
    for_every_wait(|scene| assert_eq!(wake_four(&scene, |_| panic!("in a waker")), 1));
}

#[test]
fn a_waker_may_drop_a_neighbour_or_its_own_wait() {
    for victim in 0..3 {
        for_every_wait(|scene| {
            let action = move |waits: &RefCell<[Option<Boxed<'static>>; 3]>| {
                let wait = waits.borrow_mut()[victim].take();
                drop(wait);
            };
            assert_eq!(wake_four(&scene, action), 0);
        });
    }
}

#[test]
fn a_waker_may_fire_the_source_again() {
    for_every_wait(|scene| {
        let fire = scene.fire.clone();
        assert_eq!(wake_four(&scene, move |_| fire()), 0);
    });
}

#[test]
fn a_waker_may_step_dump_and_begin_waits() {
    for_every_wait(|scene| {
        let (executor, mut wait) = (scene.executor.clone(), scene.wait());
        let action = move |_: &_| {
            executor.dump();
            executor.enter(|| {
                let mut fresh = Box::pin(rondel::sleep(crate::support::secs(5)));
                assert!(poll_with(fresh.as_mut(), Waker::noop()).is_pending());
                _ = poll_with(wait.as_mut(), Waker::noop());
            });
            drop(wait);
            executor.tick();
        };
        assert_eq!(wake_four(&scene, action), 0);
    });
}

/// A waker that runs `action` when its last clone is dropped. A thread has one at a time.
fn waker_that_acts_on_drop(action: impl FnOnce() + 'static) -> Waker {
    struct Relay(Waker);
    impl Wake for Relay {
        fn wake(self: Arc<Self>) {}
    }
    impl Drop for Relay {
        fn drop(&mut self) {
            self.0.wake_by_ref();
        }
    }
    Arc::new(Relay(acting_waker(action))).into()
}

#[test]
fn the_destructor_of_a_replaced_waker_may_fire_the_source() {
    for_every_wait(|scene| {
        let (fire, new) = (scene.fire.clone(), Counter::new());
        let mut wait = begin(&scene, &waker_that_acts_on_drop(move || fire()));
        let mut poll = || {
            scene
                .executor
                .enter(|| poll_with(wait.as_mut(), &new.clone().into()))
        };
        if poll().is_pending() {
            // `wait_all` leaves the old waker with its later watches.
            if Rc::strong_count(&scene.fire) > 1 {
                (scene.fire)();
            }
            scene.executor.frame();
            assert!(new.take() > 0);
            assert!(poll().is_ready());
        }
    });
}

#[test]
fn a_waker_whose_destructor_panics_leaves_the_list_whole() {
    for_every_wait(|scene| {
        let wait = begin(
            &scene,
            &waker_that_acts_on_drop(|| panic!("in a waker's drop")),
        );
        let mut next = begin(&scene, Waker::noop());
        assert!(catch(|| drop(wait)).is_err());
        scene.serve();
        assert!(scene.executor.block_on(poll_once(next.as_mut())).is_ready());
    });
}

#[test]
fn a_begun_wait_can_move_to_another_executor() {
    for origin_lives in [false, true] {
        for_every_wait(|scene| {
            let (origin, mut wait) = (crate::support::executor(), scene.wait());
            assert!(origin.block_on(poll_once(wait.as_mut())).is_pending());
            let origin = origin_lives.then_some(origin);
            let mut moved = scene.executor.spawn(wait);
            scene.executor.tick();
            (scene.fire)();
            origin.iter().for_each(|origin| _ = origin.tick());
            scene.executor.frame();
            moved.try_take().unwrap().unwrap();
        });
    }
}
