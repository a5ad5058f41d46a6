//! What a coroutine reaches without being handed it: loans and task-local values.

use rondel::{
    WithError, lend, lend_ref, next_frame, spawn, task_local, try_with, try_with_ref, with,
    with_ref, yield_now,
};

use crate::support::{Log, catch, executor, hold, on_drop, run};

task_local! {
    static NUMBER: u32;
    /// Keys take attributes and a visibility.
    pub static NAME: String;
}

#[test]
fn each_frame_can_lend_another_value() {
    let executor = executor();
    executor.spawn(async {
        loop {
            with(|total: &mut u32| *total += with_ref(|step: &u8| u32::from(*step)));
            next_frame().await;
        }
    });
    for (mut total, step, expected) in [(10u32, 1u8, 11), (20, 2, 22)] {
        lend(&mut total, || lend_ref(&step, || executor.frame()));
        assert_eq!(total, expected);
    }
}

#[test]
fn the_innermost_loan_of_a_type_wins() {
    let read = || with(|number: &mut u32| *number);
    lend(&mut 1u32, || {
        assert_eq!(lend(&mut 2u32, read), 2);
        assert_eq!(read(), 1);
        with(|number: &mut u32| lend(number, || with(|again: &mut u32| *again = 3)));
        assert_eq!(read(), 3);
    });
}

#[test]
fn try_with_says_why_it_failed() {
    let write = || try_with(|_: &mut u32| ());
    let read = || try_with_ref(|_: &u32| ());
    assert_eq!(write(), Err(WithError::NotLent));
    assert_eq!(lend_ref(&1u32, write), Err(WithError::ReadOnly));
    lend(&mut 1u32, || {
        assert_eq!(
            with(|_: &mut u32| (write(), read())),
            (Err(WithError::InUse), Err(WithError::InUse))
        );
        assert_eq!(
            with_ref(|_: &u32| (write(), read())),
            (Err(WithError::InUse), Ok(()))
        );
        assert_eq!(
            std::thread::spawn(write).join().unwrap(),
            Err(WithError::NotLent)
        );
    });
}

#[test]
fn a_panic_ends_the_borrow_and_the_loan() {
    let outcome = catch(|| {
        lend(&mut 1u32, || {
            assert!(catch(|| with(|_: &mut u32| panic!("inner"))).is_err());
            with(|number: &mut u32| panic!("outer {number}"))
        })
    });
    assert_eq!(outcome.unwrap_err().message, "outer 1");
    assert_eq!(try_with(|_: &mut u32| ()), Err(WithError::NotLent));
}

#[test]
fn a_cancel_inside_a_with_that_panics_still_happens() {
    let executor = executor();
    let victim = executor.spawn(hold(()));
    let cancel_and_panic = |_: &mut u32| {
        victim.cancel();
        panic!("inside")
    };
    assert!(catch(|| lend(&mut 1u32, || with(cancel_and_panic))).is_err());
    assert!(victim.is_finished());
}

#[test]
fn task_locals_stay_with_their_futures() {
    run(async {
        let check = |number| {
            NUMBER.scope(number, async move {
                for _ in 0..3 {
                    yield_now().await;
                    assert_eq!(NUMBER.get(), number);
                }
                spawn(async { NUMBER.try_get().is_err() }).await.unwrap()
            })
        };
        let (a, b, c) = rondel::join!(spawn(check(1)), check(2), check(3));
        assert!(a.unwrap() && b && c);
        assert!(NUMBER.try_get().is_err());
    });
}

#[test]
fn task_local_scopes_nest_and_unwind() {
    run(NUMBER.scope(1, async {
        let inner = NAME.scope("a".to_owned(), async {
            (NUMBER.get(), NAME.with(String::len))
        });
        assert_eq!(NUMBER.scope(2, inner).await, (2, 1));
        assert!(catch(|| NUMBER.sync_scope(3, || panic!("inside"))).is_err());
        assert_eq!(NUMBER.get(), 1);
    }));
}

#[test]
fn the_destructors_of_a_cancelled_coroutine_see_its_task_locals() {
    let log = Log::new();
    let record = log.clone();
    run(NUMBER.scope(1, async {
        let handle = spawn(NUMBER.scope(2, hold(on_drop(move || record.push(NUMBER.get())))));
        yield_now().await;
        handle.cancel();
        assert_eq!((log.take(), NUMBER.get()), (vec![2], 1));
    }));
}

#[test]
fn the_destructors_of_a_cancelled_coroutine_do_not_see_the_cancellers_task_locals() {
    let log = Log::new();
    let record = log.clone();
    run(async {
        let handle = spawn(hold(on_drop(move || record.push(NUMBER.try_get().ok()))));
        NUMBER.sync_scope(1, || handle.cancel());
    });
    assert_eq!(log.take(), [None]);
}
