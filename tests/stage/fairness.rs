//! No handler starves another, and none that is idle costs the others a poll.

use rondel::channel::{bounded, unbounded};
use rondel::stage::{self, Overflow, Stage};
use rondel::{Clock, Executor, idle, spawn, yield_now};

use crate::support::*;

#[test]
fn a_blocked_input_does_not_block_others() {
    run(async {
        let stage = Stage::new("s", ());
        let ((full, _unread), (free, rx)) = (outlet(&stage, "full"), outlet(&stage, "free"));
        let (both, items) = unbounded();
        let input = stage.input("both", items);
        let (_, out) = (input.link(&free), input.link(&full));
        input.on_item(move |_, item| out.push(item));
        let (other, ..) = forward(&stage, "other", &free, None);
        stage.start().detach();
        offer(&both, 0..3).await;
        offer(&other, 0..3).await;
        assert_eq!((both.len(), drain(&rx).await), (2, vec![0, 1, 2]));
    });
}

#[test]
fn an_endless_input_with_no_links_lets_another_run() {
    run(async {
        let (stage, (tx, rx)) = (Stage::new("s", 0), unbounded());
        tx.try_send(()).unwrap();
        stage.input("busy", rx).on_item(move |cx, ()| {
            *cx.state += 1;
            tx.try_send(()).unwrap();
        });
        let quiet = stage.input("quiet", filled([()]));
        quiet.on_item(|cx, ()| cx.stage.complete());
        assert_eq!(stage.start().await, Ok(128));
    });
}

#[test]
fn a_busy_link_of_any_kind_leaves_a_plain_one_its_turn() {
    for buffer in [None, TEN, Some((10, Overflow::DropHead))] {
        run(async {
            let stage = Stage::new("s", ());
            let (out, rx) = outlet(&stage, "out");
            let busy = stage.repeat("busy");
            let noise = link(&busy, &out, buffer);
            busy.on_tick(move |_| noise.push("noise"));
            let (tx, ..) = forward(&stage, "quiet", &out, None);
            stage.start().detach();
            rx.recv().await;
            tx.try_send("signal").unwrap();
            for _ in 0..20 {
                if rx.recv().await == Some("signal") {
                    return;
                }
            }
            panic!("starved beside {buffer:?}");
        });
    }
}

#[test]
fn an_input_that_needs_two_busy_outlets_gets_its_turn() {
    run(async {
        let stage = Stage::new("s", ());
        let both = stage.input("both", filled([(); 3]));
        let readers = ["1", "2"].map(|name| {
            let (out, rx) = outlet(&stage, name);
            let busy = stage.repeat(name);
            let noise = busy.link(&out);
            busy.on_tick(move |_| noise.push(()));
            (both.link(&out), rx)
        });
        let links = readers.each_ref().map(|(link, _)| link.clone());
        both.on_item(move |_, ()| links.iter().for_each(|link| link.push(())));
        stage.start().detach();
        // The two outlets never have room at the same time.
        for (_, rx) in readers.iter().cycle().take(150) {
            idle().await;
            rx.try_recv().unwrap();
        }
        assert_eq!(readers[0].0.counters().pushed, 3);
    });
}

#[test]
fn busy_inputs_share_an_outlet_evenly() {
    for capacity in [1, 3, 64] {
        run(async {
            let (out, rx) = bounded(capacity);
            let inputs = (0..4).map(|input| filled([input; 4000]));
            stage::merge("merge", inputs, out).detach();
            let items = collect(rx).await;
            for input in 0..4 {
                let share = items[..4000].iter().filter(|&&item| item == input).count();
                assert!((800..1200).contains(&share), "{share} at {capacity}");
            }
        });
    }
}

#[test]
fn idle_inputs_and_links_are_never_polled() {
    let polls = |idle_count| {
        let (executor, stage) = (Executor::with_clock(Clock::Virtual), Stage::new("s", ()));
        let (out, rx) = outlet(&stage, "out");
        let (tx, _, busy) = forward(&stage, "busy", &out, None);
        let _idle = Vec::from_iter((0..idle_count).map(|_| {
            let (unused, rx) = outlet::<u8, _, _>(&stage, "unused");
            (busy.link(&unused), rx, forward(&stage, "idle", &out, None))
        }));
        executor.enter(|| {
            stage.start().detach();
            spawn(collect(rx));
        });
        executor.tick();
        executor.spawn(async move {
            for number in 0..500 {
                tx.try_send(number).unwrap();
                yield_now().await;
            }
            std::future::pending::<()>().await;
        });
        let polls = executor.tick().polls;
        assert_eq!(stage.counters()[0].sent, 500);
        polls
    };
    assert_eq!(polls(1000), polls(2));
}
