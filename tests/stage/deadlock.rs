//! Dumps and deadlock reports name what blocks a stage.

use rondel::channel::bounded;
use rondel::stage::{self, Flow, Stage};
use rondel::{Clock, Executor};

use crate::support::*;

#[track_caller]
fn assert_waits(report: &str, coroutine: &str, on: &str) {
    let name = format!("{coroutine:?}");
    let waits = |line: &str| line.contains(&name) && line.contains(on);
    assert!(report.lines().any(waits), "{report}");
}

#[test]
fn fan_out_then_zip_reports_the_full_link_and_the_empty_one() {
    let deadlock = Executor::with_clock(Clock::Virtual).try_block_on(async {
        let [(all_tx, all), (some_tx, some), (rare_tx, rare)] = [(); 3].map(|()| bounded(2));
        let (pairs_tx, pairs) = bounded(2);
        stage::broadcast("split", filled(1..100), [all_tx, some_tx]).detach();
        let tenths = Flow::new("tenths", some, rare_tx).start(|number, out| {
            if number % 10 == 0 {
                out.push(number);
            }
        });
        tenths.detach();
        stage::zip("join", all, rare, pairs_tx).detach();
        collect(pairs).await
    });
    let report = deadlock.unwrap_err().to_string();
    assert_waits(&report, "split: in", "split: link in -> out0 is full");
    assert_waits(&report, "join: right", "a value from an empty channel");
    assert_waits(&report, "join: left", "stopper unpaired item holds left");
    assert_waits(&report, "tenths: out", "outlet out has nothing queued");
    assert!(!report.contains("src/stage"), "{report}");
}

#[test]
fn a_dump_names_the_link_that_blocks_now() {
    let (executor, stage) = (Executor::with_clock(Clock::Virtual), Stage::new("s", ()));
    let ((out1, rx1), (out2, _rx2)) = (outlet(&stage, "one"), outlet(&stage, "two"));
    let input = stage.input("in", filled(0..100));
    let links = [input.link(&out1), link(&input, &out2, TEN)];
    input.on_item(move |_, item| links.iter().for_each(|link| link.push(item)));
    executor.enter(|| stage.start().detach());
    executor.tick();
    assert_waits(
        &executor.dump().to_string(),
        "s: in",
        "link in -> one is full",
    );
    executor.block_on(drain(&rx1));
    assert_waits(
        &executor.dump().to_string(),
        "s: in",
        "link in -> two is full",
    );
}
