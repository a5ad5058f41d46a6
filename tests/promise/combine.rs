//! `all`, `any` and `race`.

use rondel::promise::{self, Error, Promise, all, any, pending, race, resolved};
use rondel::time::now;
use rondel::{Executor, idle, sleep};

use crate::support::{SECOND, run};

fn after<T: 'static>(seconds: u32, outcome: Result<T, &'static str>) -> Promise<T, &'static str> {
    promise::from_future(async move {
        sleep(seconds * SECOND).await;
        Ok(outcome?)
    })
}

/// The outcome, and how many seconds it took.
fn timed<T, E>(make: impl FnOnce() -> Promise<T, E>) -> (Result<T, Error<E>>, u64) {
    run(async {
        let start = now();
        (make().await, (now() - start).as_secs())
    })
}

#[test]
fn all_keeps_argument_order() {
    let list = || all([after(3, Ok('a')), after(1, Ok('b')), after(2, Ok('c'))]);
    assert_eq!(timed(list), (Ok(vec!['a', 'b', 'c']), 3));
    let tuple = || {
        all((
            after(2, Ok(1)),
            after(1, Ok("two")),
            resolved(Box::new(3.0)),
        ))
    };
    assert_eq!(timed(tuple), (Ok((1, "two", Box::new(3.0))), 2));
}

#[test]
fn all_fails_on_the_first_failure() {
    let list = || {
        all(vec![
            after(9, Ok(())),
            after(3, Err("late")),
            after(1, Err("early")),
        ])
    };
    assert_eq!(timed(list), (Err(Error::Rejected("early")), 1));
    let tuple = || all((after(9, Ok(1)), after::<()>(2, Err("no"))));
    assert_eq!(timed(tuple), (Err(Error::Rejected("no")), 2));
}

#[test]
fn all_of_nothing_is_ready_at_once() {
    assert_eq!(
        all(Vec::<Promise<u8, ()>>::new()).try_take(),
        Some(Ok(vec![]))
    );
}

#[test]
fn any_gives_the_first_value_or_the_last_failure() {
    let one_good = || any([after(1, Err("no")), after(3, Ok(3)), after(2, Ok(2))]);
    assert_eq!(timed(one_good), (Ok(2), 2));
    let all_bad = || any([after::<()>(2, Err("last")), after(1, Err("first"))]);
    assert_eq!(timed(all_bad), (Err(Error::Rejected("last")), 2));
}

#[test]
fn race_gives_the_first_outcome() {
    assert_eq!(
        timed(|| race([after(2, Ok(2)), after(1, Err("no"))])),
        (Err(Error::Rejected("no")), 1)
    );
    assert_eq!(
        timed(|| race([after(2, Err("no")), after(1, Ok(1))])),
        (Ok(1), 1)
    );
    assert_eq!(
        timed(|| race([resolved::<_, ()>('a'), resolved('b')])),
        (Ok('a'), 0)
    );
}

#[test]
fn race_goes_by_the_order_of_settling_within_one_turn() {
    run(async {
        let [(first, a), (second, b)] = [pending::<_, ()>(), pending()];
        let winner = race([a, b]);
        idle().await;
        second.resolve('b');
        first.resolve('a');
        assert_eq!(winner.await, Ok('b'));
    });
}

#[test]
fn any_and_race_of_nothing_do_not_hang() {
    assert_eq!(timed(|| any::<(), ()>([])), (Err(Error::Abandoned), 0));
    assert_eq!(timed(|| race::<(), ()>([])), (Err(Error::Abandoned), 0));
}

#[test]
fn losers_are_dropped_and_leave_no_coroutine() {
    let executor = Executor::new();
    let (resolver, endless) = pending::<_, ()>();
    let mut winner = executor.enter(|| race([endless, resolved(1)]));
    executor.tick();
    assert_eq!(winner.try_take(), Some(Ok(1)));
    assert!(resolver.is_closed());
    assert_eq!(executor.live_tasks(), 0);
}

#[test]
fn each_outcome_costs_one_poll_however_many_wait() {
    let executor = Executor::new();
    let (resolvers, promises): (Vec<_>, Vec<_>) = (0..1000).map(|_| pending::<_, ()>()).unzip();
    let mut values = executor.enter(|| all(promises));
    executor.tick();
    for (index, resolver) in resolvers.into_iter().enumerate().rev() {
        resolver.resolve(index);
        assert_eq!(executor.tick().polls, 1);
    }
    assert_eq!(values.try_take(), Some(Ok((0..1000).collect())));
}
