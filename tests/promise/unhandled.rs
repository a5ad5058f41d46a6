//! Which failures are reported, and which harm nobody.

use rondel::promise::{self, Promise, any, pending, race, rejected, resolved};
use rondel::{idle, timeout};

use crate::support::{SECOND, boom, panic_of, run, unhandled, watched};

fn panicking() -> Promise<(), &'static str> {
    resolved(()).then(|()| boom())
}

#[track_caller]
fn assert_one_report(text: &str, future: impl Future<Output = ()>) {
    let reports = unhandled(future);
    let is_right = |report: &String| report.contains(text) && report.contains(file!());
    assert!(
        matches!(&reports[..], [report] if is_right(report)),
        "{reports:?}"
    );
}

#[test]
fn a_rejection_after_a_timeout_or_a_lost_race_harms_nobody() {
    run(async {
        let [(slow, late), (loser, lost)] = [pending::<(), _>(), pending()];
        assert!(timeout(SECOND, late.then(|()| ())).await.is_err());
        assert_eq!(race([lost, resolved(())]).await, Ok(()));
        slow.reject("late");
        loser.reject("lost");
    });
}

#[test]
fn a_failure_that_reaches_detach_is_reported_once() {
    assert_one_report("disk full", async {
        rejected::<(), _>("disk full").then(|()| ()).detach()
    });
    assert_one_report("boom", async { panicking().detach() });
    assert_one_report("abandoned", async { pending::<(), ()>().1.detach() });
}

#[test]
fn by_default_the_report_unwinds_out_of_block_on() {
    let message = panic_of(|| run(async { rejected::<(), _>("disk full").detach() }));
    assert!(message.contains("disk full"), "{message}");
}

#[test]
fn a_handled_failure_is_not_reported() {
    run(async {
        rejected("no").except(|_| ()).detach();
        panicking().except(|_| ()).detach();
        assert!(panicking().await.is_err());
    });
}

#[test]
fn a_panic_that_nobody_sees_is_reported_once() {
    assert_one_report("boom", async { drop(panicking()) });
    assert_one_report("boom", async {
        drop(panicking().then(|()| ()).finally(|| ()))
    });
    assert_one_report("boom", async { drop(panicking().try_except(Err)) });
    assert_one_report("boom", async {
        drop(promise::from_future(async { panicking().await }))
    });
    assert_one_report("boom", async {
        let settled = panicking();
        idle().await;
        drop(settled);
    });
}

#[test]
fn a_panic_that_another_outcome_hides_is_reported() {
    assert_one_report("boom", async {
        any([panicking(), resolved(())]).await.unwrap()
    });
    assert_one_report("boom", async {
        race([resolved(()), panicking()]).await.unwrap()
    });
    assert_one_report("boom", async {
        _ = panicking().try_finally(|| Err("cleanup")?).await
    });
    assert_one_report("boom", async {
        let stream = promise::produce::<_, (), _>(1, async |out| {
            out.write(()).await;
            boom()
        });
        _ = stream
            .stream(|()| Err::<(), _>("consumer".into()) as Result<(), promise::Error<&str>>)
            .await;
    });
}

#[test]
fn a_panic_dropped_by_host_code_goes_to_its_executor() {
    let (executor, reports) = watched();
    let promise = executor.enter(panicking);
    executor.tick();
    assert!(reports.take().is_empty());
    drop(promise);
    executor.tick();
    assert_eq!(reports.take().len(), 1);
}
