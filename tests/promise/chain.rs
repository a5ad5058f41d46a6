//! Promises, and the steps of a chain.

use std::num::ParseIntError;

use rondel::promise::{self, Error, Promise, pending, rejected, resolved};
use rondel::{idle, sleep, spawn, timeout, wait_any};

use crate::support::{Log, SECOND, boom, panic_of, run};

fn number(value: i32) -> Promise<i32, &'static str> {
    resolved(value)
}

#[test]
fn an_error_skips_steps_until_an_except() {
    run(async {
        let chain = number(1)
            .then(|n| n + 100)
            .try_then(|n| if n == 101 { Err("no")? } else { Ok(n) })
            .then(|_| -> i32 { unreachable!("skipped") })
            .except(|error| {
                assert_eq!(error, Error::Rejected("no"));
                69
            })
            .then(|n| n / 3);
        assert_eq!(chain.await, Ok(23));
    });
}

#[test]
fn a_chain_runs_unawaited_but_never_inside_resolve() {
    run(async {
        let (seen, log) = Log::pair();
        let (resolver, first) = pending::<_, ()>();
        drop(first.then(|n| n + 1).then(move |n| log.push(n)));
        idle().await;
        resolver.resolve(1);
        assert_eq!(seen.take(), []);
        idle().await;
        assert_eq!(seen.take(), [2]);
    });
}

#[test]
fn question_marks_work_in_every_callback_with_no_annotations() {
    fn parse(text: &str) -> Promise<i32, ParseIntError> {
        Promise::from(text.parse().map_err(Error::from))
    }
    run(async {
        let chain = parse("1")
            .try_then(|n| Ok(n + "2".parse::<i32>()?))
            .then_async(async |n| Ok(n + parse("3").await? + "4".parse::<i32>()?))
            .then_async(|n| parse(&format!("{n}x")))
            .try_except(|_| Ok("still bad".parse()?))
            .except_async(async |_| Ok(parse("20").await? + "1".parse::<i32>()?))
            .except_async(|_| parse("skipped"))
            .try_finally(|| {
                assert_eq!("5".parse::<i32>()?, 5);
                Ok(())
            })
            .finally_async(async || {
                assert_eq!(parse("6").await?, 6);
                Ok(())
            })
            .then(|n| n.pow(2));
        assert_eq!(chain.await, Ok(441));
    });
}

#[test]
fn finally_always_runs_and_passes_the_outcome_on() {
    run(async {
        let (ran, log) = Log::pair();
        for outcome in [Ok(1), Err(Error::Rejected("no")), Err(Error::Abandoned)] {
            let log = log.clone();
            let passed = Promise::from(outcome.clone()).finally(move || log.push(()));
            assert_eq!(passed.await, outcome);
            assert_eq!(ran.take().len(), 1);
        }
    });
}

#[test]
fn a_failing_finally_replaces_the_outcome() {
    run(async {
        let failed = number(1).try_finally(|| Err("cleanup")?);
        assert_eq!(failed.await, Err(Error::Rejected("cleanup")));
        let failed = rejected::<(), _>("first").finally_async(|| rejected("cleanup"));
        assert_eq!(failed.await, Err(Error::Rejected("cleanup")));
        assert!(number(1).finally(boom).await.unwrap_err().is_panic());
    });
}

#[test]
fn map_err_changes_only_rejections() {
    run(async {
        assert_eq!(
            rejected::<(), _>("four").map_err(str::len).await,
            Err(Error::Rejected(4))
        );
        assert_eq!(number(1).map_err(str::len).await, Ok(1));
        let (_, abandoned) = pending::<(), _>();
        assert_eq!(abandoned.map_err(str::len).await, Err(Error::Abandoned));
    });
}

#[test]
fn a_panicking_step_gives_its_message_and_place() {
    run(async {
        let (step, line) = (number(1).then(|_| boom::<i32>()), line!());
        let Err(Error::Panicked(panic)) = step.then(|n| n + 1).await else {
            panic!("the step panics");
        };
        assert_eq!(panic.message(), Some("boom"));
        assert_eq!(
            (panic.location().file(), panic.location().line()),
            (file!(), line)
        );
        assert_eq!(panic.clone(), panic);
        assert!(panic.to_string().ends_with("panicked: boom"));
    });
}

#[test]
fn a_future_that_panics_after_waiting_fails_its_promise() {
    run(async {
        let late = promise::from_future::<(), ()>(async {
            sleep(SECOND).await;
            boom()
        });
        assert!(late.await.unwrap_err().is_panic());
    });
}

#[test]
fn a_cancelled_resolver_abandons_the_whole_chain() {
    run(async {
        let (resolver, first) = pending::<i32, ()>();
        let holder = spawn(async move {
            sleep(SECOND).await;
            resolver.resolve(1);
        });
        let chain = first.then(|n| n + 1);
        holder.cancel();
        assert_eq!(chain.await, Err(Error::Abandoned));
    });
}

#[test]
fn a_dropped_executor_abandons_its_steps() {
    let executor = rondel::Executor::new();
    let mut chain = executor.enter(|| number(1).then(|n| n + 1));
    drop(executor);
    assert_eq!(chain.try_take(), Some(Err(Error::Abandoned)));
}

#[test]
fn host_code_settles_and_takes_with_no_executor() {
    let (resolver, mut promise) = pending::<i32, _>();
    assert!(promise.try_take().is_none() && !promise.is_settled() && !resolver.is_closed());
    resolver.reject("no");
    assert!(promise.is_settled());
    assert_eq!(promise.try_take(), Some(Err(Error::Rejected("no"))));
}

#[test]
fn a_wait_that_is_given_up_loses_nothing() {
    run(async {
        let (resolver, mut promise) = pending::<_, ()>();
        assert!(timeout(SECOND, &mut promise).await.is_err());
        spawn(async { resolver.resolve(7) });
        assert_eq!(
            wait_any([rondel::time::after(SECOND), promise.settled()]).await,
            1
        );
        assert_eq!(promise.await, Ok(7));
    });
}

#[test]
fn a_resolver_hears_that_nobody_is_interested() {
    run(async {
        let (resolver, promise) = pending::<(), ()>();
        spawn(timeout(SECOND, promise));
        resolver.closed().await;
        assert!(resolver.is_closed());
    });
}

#[test]
fn a_million_steps_run_and_drop_in_a_small_stack() {
    let chain =
        |first: Promise<u32, ()>, steps| (0..steps).fold(first, |step, _| step.then(|n| n + 1));
    let body = move || {
        assert_eq!(
            run(async { chain(resolved(0), 1_000_000).await }),
            Ok(1_000_000)
        );
        let (_resolver, never) = pending();
        run(async { drop(chain(never, 50_000)) });
    };
    let thread = std::thread::Builder::new()
        .stack_size(256 * 1024)
        .spawn(body);
    thread.unwrap().join().unwrap();
}

#[test]
fn a_step_with_no_executor_says_what_to_do() {
    let message = panic_of(|| number(1).then(|n| n));
    assert!(
        message.contains("`then`") && message.contains("Executor::enter"),
        "{message}"
    );
}

#[test]
fn a_deadlock_report_names_the_promise_and_the_step() {
    let (_resolver, stuck) = pending::<(), ()>();
    stuck.label("the reply");
    let deadlock = rondel::Executor::new().try_block_on(async { stuck.then(|()| ()).await });
    let report = deadlock.unwrap_err().to_string();
    assert!(
        report.contains("the reply") && report.contains("then"),
        "{report}"
    );
    assert!(!report.contains("src/promise"), "{report}");
}

#[test]
fn errors_convert_to_boxed_errors_and_keep_their_message() {
    let cause = "x".parse::<i32>().unwrap_err();
    let boxed: Box<dyn std::error::Error + Send + Sync> = Error::Rejected(cause.clone()).into();
    assert_eq!(boxed.to_string(), cause.to_string());
    let shared: Box<dyn std::error::Error> = Error::Rejected(std::rc::Rc::new(cause)).into();
    assert_eq!(shared.to_string(), boxed.to_string());
}
