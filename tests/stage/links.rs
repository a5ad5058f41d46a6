//! When links are ready, what they keep, and in what order it comes out.

use rondel::channel::{Receiver, bounded, unbounded};
use rondel::idle;
use rondel::promise::Error;
use rondel::stage::{Flow, Link, Overflow, Stage};

use crate::support::*;

/// Pushes `1..=count` through a buffer of 100, to an outlet that a 0 has filled.
async fn overfill(overflow: Overflow, count: u32) -> (Receiver<u32>, Link<u32>, Done) {
    let stage = Stage::new("s", ());
    let (out, rx) = outlet(&stage, "out");
    let (tx, link, _) = forward(&stage, "in", &out, Some((100, overflow)));
    let done = stage.start();
    (0..=count).for_each(|number| tx.try_send(number).unwrap());
    idle().await;
    (rx, link, done)
}

#[test]
fn each_dropping_strategy_keeps_its_items_and_counts_the_rest() {
    for (overflow, count, kept) in [
        (Overflow::DropHead, 200, (101..=200).collect::<Vec<_>>()),
        (Overflow::DropTail, 200, (1..=99).chain([200]).collect()),
        (Overflow::DropBuffer, 150, (101..=150).collect()),
        (Overflow::DropNew, 150, (1..=100).collect()),
    ] {
        run(async {
            let (rx, link, done) = overfill(overflow, count).await;
            assert_eq!(collect(rx).await[1..], kept, "{overflow:?}");
            assert_eq!(
                link.counters().dropped,
                u64::from(count) - kept.len() as u64
            );
            done.await.unwrap();
        });
    }
}

#[test]
fn fail_names_the_link_and_its_size() {
    run(async {
        let (rx, _, done) = overfill(Overflow::Fail, 100).await;
        assert_eq!(collect(rx).await.len(), 101);
        done.await.unwrap();

        let (rx, link, done) = overfill(Overflow::Fail, 101).await;
        let error = done.await.unwrap_err();
        assert!(matches!(&error, Error::Overflow(overflowed) if overflowed.size == 100));
        let text = r#"the link "s: in -> out" overflowed its buffer of 100"#;
        assert_eq!(error.to_string(), text);
        assert_eq!(collect(rx).await, [0]);
        assert_eq!(link.counters().dropped, 101);
    });
}

#[test]
fn backpressure_handles_only_what_it_can_hold() {
    run(async {
        let (rx, link, done) = overfill(Overflow::Backpressure, 1000).await;
        assert_eq!((link.counters().pushed, link.counters().queued), (101, 100));
        assert_eq!(drain(&rx).await, Vec::from_iter(0..=1000));
        done.await.unwrap();
    });
}

#[test]
fn a_strategy_drops_nothing_that_the_channel_has_room_for() {
    run(async {
        let ((tx, input), (out, rx)) = (unbounded(), bounded(4));
        let flow = Flow::new("f", input, out).buffered(2, Overflow::DropNew);
        flow.start(|number, out| out.push(number)).detach();
        offer(&tx, 0..6).await;
        // The handler is queued ahead of the coroutine that empties the buffer.
        tx.try_send(6).unwrap();
        rx.recv_many(&mut Vec::new(), 4).await;
        assert_eq!(drain(&rx).await, [4, 5, 6]);
    });
}

#[test]
fn fan_out_waits_for_every_plain_link() {
    run(async {
        let (stage, (tx, rx)) = (Stage::new("s", ()), unbounded());
        let ((out1, rx1), (out2, rx2)) = (outlet(&stage, "1"), outlet(&stage, "2"));
        let input = stage.input("in", rx);
        let links = [input.link(&out1), input.link(&out2)];
        input.on_item(move |_, item| links.iter().for_each(|link| link.push(item)));
        stage.start().detach();
        offer(&tx, ["d1", "d2"]).await;
        assert_eq!(drain(&rx1).await, ["d1"]);
        assert_eq!(tx.len(), 1);
        assert_eq!(drain(&rx2).await, ["d1", "d2"]);
    });
}

async fn fan_in(first: Option<(usize, Overflow)>, items: &[&'static str]) -> Vec<&'static str> {
    let stage = Stage::new("s", ());
    let (out, rx) = outlet(&stage, "out");
    let (a, ..) = forward(&stage, "in1", &out, first);
    let (b, ..) = forward(&stage, "in2", &out, TEN);
    stage.start().detach();
    for &item in items {
        offer(if item.starts_with('a') { &a } else { &b }, [item]).await;
    }
    drain(&rx).await
}

#[test]
fn a_buffered_input_overtakes_a_blocked_plain_one() {
    let order = run(fan_in(None, &["a1", "a2", "b1", "b2", "b3"]));
    assert_eq!(order, ["a1", "b1", "b2", "b3", "a2"]);
}

#[test]
fn an_outlet_keeps_the_order_of_pushes_across_links() {
    let items = ["a1", "b1", "b2", "a2", "a3", "b3"];
    assert_eq!(run(fan_in(TEN, &items)), items);
}

#[test]
fn pushes_past_the_limit_are_kept() {
    for buffer in [None, Some((2, Overflow::Backpressure))] {
        run(async {
            let stage = Stage::new("s", ());
            let (out, rx) = outlet(&stage, "out");
            let input = stage.input("in", filled([0, 5]));
            let out = link(&input, &out, buffer);
            input.on_item(move |_, from| (from..from + 5).for_each(|number| out.push(number)));
            stage.start().detach();
            idle().await;
            assert_eq!(stage.counters()[0].queued, 4);
            assert_eq!(collect(rx).await, Vec::from_iter(0..10));
        });
    }
}

#[test]
fn a_link_is_added_and_removed_from_outside() {
    run(async {
        let (stage, (tx, rx)) = (Stage::new("s", ()), unbounded());
        let ((out1, rx1), (out2, rx2)) = (outlet(&stage, "1"), outlet(&stage, "2"));
        let input = stage.input("in", rx);
        let (first, optional) = (link(&input, &out1, TEN), out2.clone());
        let input = input.on_item(move |cx, item| {
            first.push(item);
            if let Some(second) = cx.handler.link_to(&optional) {
                second.push(item);
            }
        });
        stage.start().detach();
        offer(&tx, [1]).await;
        let second = link(&input, &out2, TEN);
        offer(&tx, 2..=5).await;
        second.remove();
        offer(&tx, [6]).await;
        assert_eq!(drain(&rx1).await, [1, 2, 3, 4, 5, 6]);
        assert_eq!(drain(&rx2).await, [2, 3, 4, 5]);
    });
}

#[test]
fn handlers_add_outlets_and_links() {
    run(async {
        let (stage, (tx, rx)) = (Stage::new("hub", Vec::<Link<u8>>::new()), unbounded());
        let news = stage.input("news", rx);
        let news = news.on_item(|cx, item| cx.state.iter().for_each(|link| link.push(item)));
        let subscribe = stage.callback("subscribe").on_call(move |cx, sender| {
            cx.state.push(news.link(&cx.stage.outlet("reader", sender)));
        });
        stage.start().detach();
        let ((early_tx, early), (late_tx, late)) = (bounded(4), bounded(4));
        for (sender, item) in [(early_tx, 1), (late_tx, 2)] {
            subscribe.call(sender).unwrap();
            idle().await;
            offer(&tx, [item]).await;
        }
        drop((tx, subscribe));
        assert_eq!(collect(early).await, [1, 2]);
        assert_eq!(collect(late).await, [2]);
    });
}

#[test]
fn a_removed_link_stops_gating_at_once() {
    for buffer in [None, Some((1, Overflow::Backpressure))] {
        run(async {
            let (stage, (tx, rx)) = (Stage::new("s", ()), unbounded());
            let (out, _unread) = outlet(&stage, "out");
            let input = stage.input("in", rx);
            let out = link(&input, &out, buffer);
            let outside = out.clone();
            input.on_item(move |_, item| {
                if out.is_linked() {
                    out.push(item);
                }
            });
            stage.start().detach();
            offer(&tx, 0..5).await;
            assert!(tx.len() >= 3);
            outside.remove();
            idle().await;
            assert_eq!(tx.len(), 0);
        });
    }
}

#[test]
fn a_link_that_was_long_ready_notices_when_others_fill_its_outlet() {
    for from_outside in [false, true] {
        run(async {
            let (stage, (out_tx, rx)) = (Stage::new("s", ()), bounded(21));
            let outside = from_outside.then(|| out_tx.clone());
            let out = stage.outlet("out", out_tx);
            let (tx, ..) = forward(&stage, "in", &out, None);
            let (sibling, ..) = forward(&stage, "sibling", &out, None);
            stage.start().detach();
            offer(&tx, 0..20).await;
            offer(outside.as_ref().unwrap_or(&sibling), [20]).await;
            offer(&tx, [21]).await;
            assert_eq!(tx.len(), 1);
            assert_eq!(drain(&rx).await, Vec::from_iter(0..=21));
        });
    }
}

#[test]
fn a_handler_lifts_and_sets_a_stopper() {
    run(async {
        let (stage, (valve, switches)) = (Stage::new("s", ()), unbounded());
        let (out, rx) = outlet(&stage, "out");
        let (tx, _, in1) = forward(&stage, "in1", &out, None);
        let stopper = in1.stopper("valve");
        let in2 = stage.input("in2", switches);
        in2.on_item(move |_, open| if open { stopper.lift() } else { stopper.set() });
        stage.start().detach();
        for round in [[1, 2], [3, 4]] {
            offer(&tx, round).await;
            assert_eq!(drain(&rx).await, []);
            offer(&valve, [true]).await;
            assert_eq!(drain(&rx).await, round);
            offer(&valve, [false]).await;
        }
    });
}

#[test]
fn every_stopper_must_be_lifted() {
    run(async {
        let stage = Stage::new("s", ());
        let (out, rx) = outlet(&stage, "out");
        let (tx, _, input) = forward(&stage, "in", &out, None);
        let (a, b) = (input.stopper("a"), input.stopper("b"));
        stage.start().detach();
        offer(&tx, [1]).await;
        a.lift();
        a.lift();
        assert_eq!(drain(&rx).await, []);
        b.lift();
        assert_eq!(drain(&rx).await, [1]);
    });
}

#[test]
fn a_callback_runs_however_full_its_outlet_is() {
    run(async {
        let stage = Stage::new("s", 0);
        let (out, rx) = outlet(&stage, "out");
        let callback = stage.callback("call");
        let out = callback.buffered(&out, 2, Overflow::DropHead);
        let callback = callback.on_call(move |cx, number| {
            *cx.state += 1;
            out.push(number);
        });
        let calls = stage.start();
        (0..1000).for_each(|number| callback.call(number).unwrap());
        rondel::yield_now().await;
        assert_eq!(stage.counters()[0].pushed, 1000);
        drop(callback);
        assert_eq!(collect(rx).await, [0, 998, 999]);
        assert_eq!(calls.await, Ok(1000));
    });
}

#[test]
fn the_diagram_shows_every_part_and_keeps_names_as_text() {
    let stage = Stage::new("a\"]\nend", ());
    let (out, _rx) = outlet::<u8, _, _>(&stage, "<b>#1;");
    let (_tx, _, input) = forward(&stage, "in", &out, None);
    input.link(&out).remove();
    let timer = stage.every("", secs(1));
    link(&timer, &out, TEN);
    let callback = stage.callback("`direction TB`");
    callback.buffered(&out, 3, Overflow::DropNew);
    let expected = r##"flowchart LR
  subgraph stage ["a#34;#93;#10;end"]
    n1["in"]
    n4((" "))
    n6{{"#96;direction#32;TB#96;"}}
    n0(["#60;b#62;#35;1#59;"])
    n1 --> n0
    n4 -->|"Backpressure 10"| n0
    n6 -.->|"DropNew 3"| n0
  end
"##;
    assert_eq!(stage.mermaid(), expected);
}
