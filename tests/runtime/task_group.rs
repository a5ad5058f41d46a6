//! A `Group` ends its coroutines with their owner.

use std::cell::Cell;
use std::rc::Rc;

use rondel::{Executor, Group, lend, next_frame, sleep, with, yield_now};

use crate::support::{Log, elapsed, executor, hold, on_drop, panic_message, run, secs};

type Owner = Rc<Cell<Option<Group>>>;

/// A group of three scripts, which call `act` with their number in every frame.
fn scripted(executor: &Executor, log: &Log<(&'static str, u8)>, act: fn(u8, &Owner)) -> Owner {
    let (owner, group) = (Owner::default(), executor.enter(Group::new));
    for number in 0..3 {
        let (log, owner) = (log.clone(), owner.clone());
        group.spawn(async move {
            let _probe = log.on_drop(("dropped", number));
            loop {
                next_frame().await;
                log.push(("ran", number));
                act(number, &owner);
            }
        });
    }
    owner.set(Some(group));
    executor.tick();
    owner
}

const ALL_DROPPED: [(&str, u8); 3] = [("dropped", 0), ("dropped", 1), ("dropped", 2)];

#[test]
fn a_group_dropped_mid_frame_polls_no_script_again() {
    let (executor, log) = (executor(), Log::new());
    let owner = scripted(&executor, &log, |_, _| {});
    executor.spawn(async move { drop(owner.take()) });
    executor.frame();
    assert_eq!(log.take(), ALL_DROPPED);
}

#[test]
fn a_group_dropped_inside_with_ends_when_that_returns() {
    let (executor, log) = (executor(), Log::new());
    let (mut owner, record) = (scripted(&executor, &log, |_, _| {}), log.clone());
    executor.spawn(async move {
        with(|owner: &mut Owner| {
            drop(owner.take());
            assert_eq!(record.take(), []);
        });
    });
    lend(&mut owner, || executor.frame());
    assert_eq!(log.take(), ALL_DROPPED);
}

#[test]
fn a_group_can_be_dropped_by_its_own_coroutine() {
    let (executor, log) = (executor(), Log::new());
    scripted(&executor, &log, |number, owner| {
        if number == 1 {
            drop(owner.take());
        }
    });
    executor.frame();
    executor.frame();
    assert_eq!(
        log.take(),
        [
            ("ran", 0),
            ("ran", 1),
            ("dropped", 0),
            ("dropped", 2),
            ("dropped", 1)
        ]
    );
}

#[test]
fn a_group_counts_its_coroutines_and_keeps_no_results() {
    run(async {
        let (group, log) = (Group::new(), Log::new());
        assert!(group.emptied().is_ready());
        for seconds in 1..=3 {
            let log = log.clone();
            group.spawn(async move {
                sleep(secs(seconds)).await;
                log.on_drop(seconds)
            });
        }
        let named = group.spawn_named("quick", async { 4 });
        assert_eq!((group.len(), group.emptied().is_ready()), (4, false));
        assert_eq!((named.await.unwrap(), group.len()), (4, 3));
        group.emptied().await;
        assert_eq!(
            (elapsed(), log.take(), group.len()),
            (secs(3), vec![1, 2, 3], 0)
        );
    });
}

#[test]
fn a_group_can_be_used_again_after_cancel_all() {
    run(async {
        let group = Group::new();
        let old = group.spawn(hold(()));
        group.cancel_all();
        assert!(old.await.unwrap_err().is_cancelled() && group.is_empty());
        assert_eq!(group.spawn(async { 1 }).await.unwrap(), 1);
    });
}

#[test]
fn a_group_still_owns_its_oldest_after_many_have_ended() {
    run(async {
        let group = Group::new();
        let mut stayers = Vec::new();
        for number in 0..2000 {
            group.spawn(async {});
            if number % 500 == 0 {
                stayers.push(group.spawn(hold(())));
            }
            yield_now().await;
        }
        drop(group);
        assert!(stayers.iter().all(|stayer| stayer.is_finished()));
    });
}

#[test]
fn a_destructor_may_spawn_into_the_group_that_cancels_it() {
    run(async {
        let group = Rc::new(Group::new());
        let (same, log) = (Rc::downgrade(&group), Log::new());
        let probe = log.on_drop(());
        group.spawn(hold(on_drop(move || {
            drop(same.upgrade().unwrap().spawn(hold(probe)))
        })));
        group.cancel_all();
        assert_eq!((group.len(), group.emptied().is_ready()), (1, false));
        drop(group);
        assert_eq!(log.take(), [()]);
    });
}

#[test]
fn a_members_panic_is_reported_and_spares_the_others() {
    let executor = executor();
    let group = executor.enter(Group::new);
    group.spawn(async { panic!("member") });
    group.spawn(hold(()));
    assert_eq!(panic_message(|| executor.tick()), "member");
    assert_eq!(group.len(), 1);
}

#[test]
fn a_group_outlives_its_executor() {
    let executor = executor();
    let group = executor.enter(Group::new);
    group.spawn(hold(()));
    drop(executor);
    assert!(group.spawn(hold(())).is_finished());
    assert!(group.is_empty() && group.emptied().is_ready());
}
