//! The shorthands and the ready-made stages.

use std::cell::Cell;
use std::rc::Rc;

use rondel::channel::{bounded, unbounded};
use rondel::promise::Error;
use rondel::stage::{self, Flow};
use rondel::{Clock, Executor, idle, join, sleep, spawn};

use crate::support::*;

#[test]
fn source_flow_and_sink_make_a_pipeline() {
    run(async {
        let ((words_tx, words), (sums_tx, sums)) = (bounded(1), bounded(1));
        stage::source("numbers", (1..=4).map(Box::new), words_tx).detach();
        let total = Flow::new("scan", words, sums_tx).start_with(0, |sum, number, out| {
            *sum += *number;
            out.push(*sum);
        });
        let all = stage::sink("all", sums, Vec::new(), Vec::push);
        assert_eq!((all.await, total.await), (Ok(vec![1, 3, 6, 10]), Ok(10)));
    });
}

#[test]
fn an_endless_source_takes_only_what_has_room_and_ends_with_a_failing_sink() {
    run(async {
        let ((tx, rx), taken) = (bounded(3), Rc::new(Cell::new(0)));
        let counter = taken.clone();
        let source = stage::source("count", (1..).inspect(move |&n| counter.set(n)), tx);
        idle().await;
        assert_eq!(taken.get(), 3);
        let sink = stage::try_sink("picky", rx, (), |(), number| match number {
            100 => Err(Error::Rejected(number)),
            _ => Ok(()),
        });
        assert_eq!(
            (sink.await, source.await),
            (Err(Error::Rejected(100)), Ok(()))
        );
    });
}

#[test]
fn a_source_that_fits_its_channel_ends_unread() {
    for count in [0, 3] {
        let (tx, rx) = bounded(3);
        run(async { stage::source("few", 0..count, tx).await }).unwrap();
        assert_eq!(rx.len(), count);
    }
}

#[test]
fn broadcast_goes_on_without_a_reader_that_leaves() {
    run(async {
        let [(tx1, rx1), (tx2, rx2), (tx3, rx3)] = [1, 2, 3].map(bounded);
        stage::broadcast("all", filled(0..50), [tx1, tx2, tx3]).detach();
        assert_eq!(rx2.recv().await, Some(0));
        drop(rx2);
        let all = Vec::from_iter(0..50);
        assert_eq!(join!(collect(rx1), collect(rx3)), (all.clone(), all));
    });
}

#[test]
fn merge_keeps_each_inputs_order() {
    run(async {
        let (tx, rx) = bounded(2);
        stage::merge("all", [filled(0..50), filled(50..60)], tx).detach();
        let (low, high): (Vec<_>, Vec<_>) = collect(rx).await.into_iter().partition(|&n| n < 50);
        assert_eq!([low, high].concat(), Vec::from_iter(0..60));
    });
}

#[test]
fn zip_pairs_in_order_and_ends_with_the_shorter_under_any_schedule() {
    for seed in 0..60 {
        let builder = Executor::builder().clock(Clock::Virtual).shuffle(true);
        builder.seed(seed).build().block_on(async {
            let lengths = [(20, 30), (30, 20), (20, 20)][seed as usize % 3];
            let capacity = 1 + seed as usize % 4;
            let ((a_tx, a), (b_tx, b)) = (bounded(capacity), bounded(capacity));
            let (tx, rx) = bounded(capacity);
            stage::source("a", 0..lengths.0, a_tx).detach();
            stage::source("b", (0..lengths.1).map(|n| -n), b_tx).detach();
            let unpaired = stage::zip("zip", a, b, tx);
            assert_eq!(collect(rx).await, Vec::from_iter((0..20).map(|n| (n, -n))));
            let unpaired = unpaired.await.unwrap();
            assert!(matches!(
                unpaired,
                (None | Some(20), None) | (None, Some(-20))
            ));
        });
    }
}

#[test]
fn zip_gives_back_the_item_that_it_held() {
    run(async {
        let ((tx, right), (out, _pairs)) = (unbounded::<u8>(), bounded(1));
        let unpaired = stage::zip("zip", filled(["alone"]), right, out);
        idle().await;
        drop(tx);
        assert_eq!(unpaired.await, Ok((Some("alone"), None)));
    });
}

#[test]
fn balance_takes_turns_among_outlets_with_room() {
    run(async {
        let [(tx1, rx1), (tx2, rx2), (tx3, rx3)] = [8, 8, 1].map(bounded);
        stage::balance("deal", filled(0..9), [tx1, tx2, tx3]).detach();
        assert_eq!(collect(rx1).await, [0, 3, 5, 7]);
        assert_eq!(collect(rx2).await, [1, 4, 6, 8]);
        assert_eq!(collect(rx3).await, [2]);
    });
}

#[test]
fn balance_gives_nothing_to_an_outlet_that_has_closed() {
    run(async {
        let [(tx, input), (tx1, rx1), (tx2, rx2)] = [20; 3].map(bounded);
        stage::balance("deal", input, [tx1, tx2]).detach();
        idle().await;
        offer(&tx, 0..20).await;
        assert_eq!((rx1.len(), rx2.len()), (10, 10));
        (20..30).for_each(|number| tx.try_send(number).unwrap());
        drop((tx, rx1));
        assert_eq!(collect(rx2).await[10..], Vec::from_iter(20..30));
    });
}

#[test]
fn throttle_limits_every_stretch_of_time_and_ends_with_its_input() {
    run(async {
        let ((tx, input), (out, rx)) = (unbounded(), bounded(8));
        stage::throttle("slow", input, out, 2, secs(10)).detach();
        spawn(async move {
            tx.try_send(()).unwrap();
            sleep(secs(9)).await;
            (0..5).for_each(|_| tx.try_send(()).unwrap());
        });
        let times = stage::sink("times", rx, Vec::new(), |times, ()| {
            times.push(seconds_passed())
        });
        assert_eq!(times.await.unwrap(), [0, 9, 10, 19, 20, 29]);
        assert_eq!(seconds_passed(), 29);
    });
}
