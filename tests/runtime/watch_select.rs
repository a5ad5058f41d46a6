//! `select!`, `join!` and `try_join!`.

use std::future::{pending, ready};
use std::pin::pin;

use rondel::{Event, channel, join, select, sleep, spawn, try_join, yield_now};

use crate::support::{Log, builder, elapsed, hold, run, secs};

#[test]
fn ready_arms_win_equally_often_wherever_they_stand() {
    let mut wins = [0; 3];
    run(async {
        for _ in 0..3000 {
            wins[select! {
                () = ready(()) => 0,
                () = ready(()) => 1,
                () = pending() => unreachable!(),
                () = pending() => unreachable!(),
                () = ready(()), if false => unreachable!(),
                () = ready(()) => 2,
            }] += 1;
        }
    });
    assert!(
        wins.iter().all(|count| (880..1120).contains(count)),
        "{wins:?}"
    );
}

#[test]
fn the_seed_decides_between_ready_arms() {
    async fn choices() -> Vec<bool> {
        let mut choices = Vec::new();
        for _ in 0..64 {
            choices.push(select! { () = ready(()) => true, () = ready(()) => false });
        }
        choices
    }
    let seeded = |seed| builder().seed(seed).build().block_on(choices());
    assert_eq!(run(choices()), rondel::block_on(choices()));
    assert_eq!(seeded(1), seeded(1));
    assert_ne!(seeded(1), seeded(2));
}

#[test]
fn biased_takes_the_first_ready_arm() {
    run(async {
        for _ in 0..100 {
            let winner =
                select! { biased; () = pending() => 0, () = ready(()) => 1, () = ready(()) => 2 };
            assert_eq!(winner, 1);
        }
    });
}

#[test]
fn guards_and_patterns_disable_arms() {
    run(async {
        let log = Log::new();
        let winner = select! {
            () = log.on_poll("polled"), if false => 0,
            Some(value) = ready(None) => value,
            () = sleep(secs(1)) => 2,
            else => 3,
        };
        assert_eq!((winner, log.take()), (2, vec![]));
        let late_mismatch = async {
            sleep(secs(1)).await;
            Err::<u8, ()>(())
        };
        let winner = select! { Ok(value) = late_mismatch => value, () = ready(()), if 1 > 2 => 1, else => 3 };
        assert_eq!((winner, elapsed()), (3, secs(2)));
        assert_eq!(select! { else => 4 }, 4);
    });
}

#[test]
fn patterns_bind_as_in_a_match() {
    struct Point {
        x: u8,
        name: String,
    }
    run(async {
        let text = select! {
            Some(mut text) = ready(Some("a".to_owned())) => {
                text.push('b');
                text
            }
        };
        let point = Point { x: 3, name: text };
        assert_eq!(
            select! { Point { x: x @ 1..=5, ref name } = ready(point) => (x, name.len()) },
            (3, 2)
        );
        assert_eq!(
            select! { Ok(value) | Err(value) = ready(Err(4)) => value },
            4
        );
        assert_eq!(select! { &(a, [_, b]) = ready(&(1, [2, 3])) => a + b }, 4);
        assert_eq!(select! { Some(&value) = ready(Some(&5)) => value }, 5);
        let mut number = 1;
        select! { Some(place) = ready(Some(&mut number)) => *place += 1 }
        assert_eq!(number, 2);
    });
}

#[test]
fn all_arms_are_dropped_before_the_body_runs() {
    run(async {
        let (log, mut borrowed) = (Log::new(), Vec::new());
        select! {
            () = hold((log.on_drop("loser"), &mut borrowed)) => {}
            () = yield_now() => {
                borrowed.push(1);
                log.push("body");
            }
        }
        assert_eq!((log.take(), borrowed), (vec!["loser", "body"], vec![1]));
    });
}

#[test]
fn bodies_can_break_continue_await_and_return() {
    async fn sum(texts: &[&'static str]) -> Result<u32, std::num::ParseIntError> {
        let (tx, rx) = channel::unbounded();
        texts.iter().for_each(|text| tx.try_send(*text).unwrap());
        let mut total = 0;
        loop {
            select! {
                Some(text) = rx.recv() => match text {
                    "skip" => continue,
                    "stop" => return Ok(0),
                    _ => total += ready(text.parse::<u32>()?).await,
                },
                () = sleep(secs(1)) => break,
            }
        }
        Ok(total)
    }
    assert_eq!(run(sum(&["1", "skip", "2"])), Ok(3));
    assert_eq!(run(sum(&["1", "stop"])), Ok(0));
    assert!(run(sum(&["x"])).is_err());
}

#[test]
fn each_of_many_arms_can_win() {
    macro_rules! first_of {
        ($events:ident: $($index:literal)*) => { select! { $(() = $events[$index].wait() => $index,)* } };
    }
    run(async {
        for index in 0..64 {
            let events: Vec<_> = (0..64).map(|_| Event::new()).collect();
            let event = events[index].clone();
            spawn(async move { event.set() });
            let winner = first_of!(events:
                0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
                32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63);
            assert_eq!(winner, index);
        }
    });
}

#[test]
fn a_pinned_arm_carries_on_from_one_select_to_the_next() {
    run(async {
        let (mut deadline, mut laps) = (pin!(sleep(secs(7))), 0);
        while select! { () = &mut deadline => false, () = sleep(secs(2)) => true } {
            laps += 1;
        }
        assert_eq!((laps, elapsed()), (3, secs(7)));
    });
}

#[test]
fn the_macros_nest_and_leave_the_callers_names_alone() {
    run(async {
        let (future, output, winner, disabled, cx, index) = (1, 2, 3, 4, 5, 6);
        let sum = select! {
            (a, b) = async { join!(ready(future + output), async { select! { c = ready(cx) => c } }) }, if disabled == 4 => {
                select! { d = ready(index) => a + b + d + winner }
            }
        };
        assert_eq!(sum, 17);
    });
}

#[test]
fn join_runs_its_branches_side_by_side() {
    run(async {
        let log = Log::new();
        let outputs = join!(
            log.after(sleep(secs(3)), 3),
            ready("ready"),
            log.after(sleep(secs(1)), 1),
            spawn(ready(4)),
        );
        assert_eq!((outputs.1, outputs.3.unwrap()), ("ready", 4));
        assert_eq!((log.take(), elapsed()), (vec![1, 3], secs(3)));
        assert_eq!(join!(ready(1)), (1,));
    });
}

#[test]
fn try_join_stops_at_the_first_error_and_drops_the_rest() {
    run(async {
        assert_eq!(
            try_join!(ready(Ok::<_, ()>(1)), ready(Ok('a'))),
            Ok((1, 'a'))
        );
        let log = Log::new();
        let endless = async {
            hold(log.on_drop(())).await;
            Ok(())
        };
        let failing = async {
            sleep(secs(1)).await;
            Err::<(), _>("failed")
        };
        assert_eq!(try_join!(endless, failing), Err("failed"));
        assert_eq!(log.take(), [()]);
    });
}
