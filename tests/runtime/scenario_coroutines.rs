//! Small whole programs with known outcomes.

use rondel::time::after;
use rondel::{Event, channel, sleep, spawn, wait_all, wait_any};

use crate::support::{Log, elapsed, ms, on_drop, run, secs};

#[test]
fn a_writer_waits_on_the_fourth_value_of_a_channel_of_three() {
    let log = Log::new();
    run(async {
        let (tx, rx) = channel::bounded(3);
        let (reads, writes) = (log.clone(), log.clone());
        let reader = spawn(async move {
            while let Some(value) = rx.recv().await {
                reads.push(("got", value));
            }
        });
        spawn(async move {
            for value in 100..105 {
                tx.send(value).await.unwrap();
                writes.push(("sent", value));
            }
            tx.close();
        });
        reader.await.unwrap();
    });
    let trace = log.take();
    assert_eq!(
        trace[..4],
        [("sent", 100), ("sent", 101), ("sent", 102), ("got", 100)]
    );
    let got = trace
        .iter()
        .filter(|(what, _)| *what == "got")
        .map(|(_, value)| *value);
    assert_eq!(Vec::from_iter(got), [100, 101, 102, 103, 104]);
}

#[test]
fn three_readers_take_turns() {
    run(async {
        let (tx, rx) = channel::bounded(1);
        let readers = [rx.clone(), rx.clone(), rx].map(|rx| {
            spawn(async move {
                let mut got = Vec::new();
                while let Some(value) = rx.recv().await {
                    got.push(value);
                }
                got
            })
        });
        for prime in [2, 3, 5, 7, 11, 13] {
            sleep(secs(1)).await;
            tx.send(prime).await.unwrap();
        }
        drop(tx);
        for (reader, expected) in readers.into_iter().zip([[2, 7], [3, 11], [5, 13]]) {
            assert_eq!(reader.await.unwrap(), expected);
        }
    });
}

#[test]
fn waiting_for_all_timers_ends_with_the_longest() {
    run(async {
        wait_all([2500, 1000, 1500].map(|millis| after(ms(millis)))).await;
        assert_eq!(elapsed(), ms(2500));
    });
}

#[test]
fn a_timeout_and_then_an_exit_end_two_waits() {
    run(async {
        let (a, b) = (spawn(sleep(secs(13))), spawn(sleep(secs(8))));
        for expected in [(2, secs(6)), (1, secs(8))] {
            let index = wait_any([a.exited(), b.exited(), after(secs(6))]).await;
            assert_eq!((index, elapsed()), expected);
        }
    });
}

#[test]
fn two_events_end_an_any_waiter_and_an_all_waiter() {
    run(async {
        let events = [Event::new(), Event::new()];
        let (for_any, for_all) = (events.clone(), events.clone());
        let any =
            spawn(async move { (wait_any(for_any.iter().map(Event::wait)).await, elapsed()) });
        let all = spawn(async move {
            wait_all(for_all.iter().map(Event::wait)).await;
            elapsed()
        });
        for event in events.iter().rev() {
            sleep(secs(1)).await;
            event.set();
        }
        assert_eq!(any.await.unwrap(), (1, secs(1)));
        assert_eq!(all.await.unwrap(), secs(2));
    });
}

#[test]
fn a_cancelled_sleeper_ends_at_once() {
    run(async {
        let log = Log::new();
        let record = log.clone();
        let sleeper = spawn(async move {
            let _probe = on_drop(move || record.push(elapsed()));
            sleep(secs(2)).await;
        });
        let watchers = [sleeper.task(), sleeper.task()].map(|task| {
            spawn(async move {
                task.exited().await;
                elapsed()
            })
        });
        sleep(secs(1)).await;
        sleeper.cancel();
        assert_eq!(log.take(), [secs(1)]);
        for watcher in watchers {
            assert_eq!(watcher.await.unwrap(), secs(1));
        }
        assert!(sleeper.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_chain_of_a_thousand_channels_adds_up_and_closes() {
    run(async {
        let (first, mut last) = channel::bounded(1);
        let mut links = Vec::new();
        for _ in 0..999 {
            let (tx, rx) = channel::bounded(1);
            let input = std::mem::replace(&mut last, rx);
            links.push(spawn(async move {
                while let Some(value) = input.recv().await {
                    tx.send(value + 1).await.unwrap();
                }
            }));
        }
        first.send(1).await.unwrap();
        assert_eq!(last.recv().await, Some(1000));
        first.close();
        assert_eq!(last.recv().await, None);
        assert!(links.iter().all(|link| link.is_finished()));
    });
}
