//! Named, anonymous and matched subscriptions under inline dispatch.

use std::cell::{Cell, OnceCell};
use std::hash::{BuildHasherDefault, Hasher};
use std::rc::Rc;

use rondel::topology::{Bus, Key, Subscription};

use crate::support::Log;

#[test]
fn named_subscription_publishes_to_another_key() {
    let bus = Bus::<str, u32>::new();
    bus.on("key1").map(|n| n + 1).publish("key2");
    let out = bus.on("key2").collect();
    bus.publish("key1", 1);
    bus.publish("key1", 1);
    assert_eq!(out.drain(), [2, 2]);
}

#[test]
fn anonymous_chain_has_no_inner_keys() {
    let bus = Bus::<str, u32>::new();
    let out = bus.on("n").map(|n| n + 1).map(|n| n * 2).collect();
    let everything = bus.matching(|_| true).collect();
    bus.publish("n", 1);
    bus.publish("n", 2);
    assert_eq!(out.drain(), [4, 6]);
    assert_eq!(everything.drain(), [1, 2]);
}

#[test]
fn matched_chain_gets_the_first_value_of_each_key() {
    let bus = Bus::<Key, u32>::new();
    let out = bus
        .matching(|key| key.part(0) == Some("source"))
        .map(|n| n + 1)
        .map(|n| n * 2)
        .collect();
    bus.publish(&["source", "first"].into(), 1);
    bus.publish(&["other", "first"].into(), 9);
    bus.publish(&["source", "second"].into(), 2);
    assert_eq!(out.drain(), [4, 6]);
}

#[test]
fn each_entity_has_its_own_atom() {
    let bus = Bus::<str, u32>::new();
    let out = bus
        .matching(|_| true)
        .map(|n| n + 1)
        .map_with(0, |sum, n| sum.swap(|sum| sum + n))
        .collect();
    (1..=3).for_each(|n| bus.publish("first", n));
    bus.publish("second", 1);
    assert_eq!(out.drain(), [2, 5, 9, 2]);
}

#[test]
fn subscribers_of_all_kinds_are_served_in_subscription_order() {
    let (bus, log) = (Bus::<str, ()>::new(), Log::new());
    let named = |name| {
        let write = log.writer();
        move |()| write(name)
    };
    let first = bus.on("a").consume(named(1));
    bus.matching(|_| true).consume(named(2));
    bus.publish("a", ());
    assert_eq!(log.take(), [1, 2]);
    first.cancel();
    bus.on("a").consume(named(3));
    bus.matching(|key| key == "a").consume(named(4));
    bus.publish("a", ());
    bus.publish("b", ());
    assert_eq!(log.take(), [2, 3, 4, 2]);
}

#[test]
fn counters_cover_in_out_dropped_and_failed() {
    let bus = Bus::<str, u32>::new();
    bus.on_error(|_, _| ());
    bus.on("n")
        .filter(|&n| n > 1)
        .try_map(|n| if n == 2 { Err("two") } else { Ok(n) })
        .publish("nobody");
    (1..=4).for_each(|n| bus.publish("n", n));
    let counts = bus.counters();
    assert_eq!(
        (
            counts.values_in,
            counts.values_out,
            counts.dropped,
            counts.failed,
            counts.entities
        ),
        (6, 2, 2, 1, 1)
    );
    bus.close();
    bus.publish("n", 5);
    assert_eq!((bus.counters().dropped, bus.counters().entities), (3, 0));
}

#[test]
fn predicates_are_asked_once_for_a_key_whatever_they_answer() {
    for matchers in [1, 50] {
        let (bus, asked) = (Bus::<u32, ()>::new(), Rc::new(Cell::new(0)));
        for wanted in 0..matchers {
            let asked = asked.clone();
            let is_wanted = move |key: &u32| {
                asked.update(|n| n + 1);
                *key == wanted
            };
            bus.matching(is_wanted).consume(drop);
        }
        (0..1000).for_each(|n| bus.publish(&(n % 100), ()));
        assert_eq!(asked.get(), matchers * 100);
        assert_eq!(bus.counters().values_out, u64::from(matchers) * 10);
    }
}

#[test]
fn a_late_subscriber_gets_keys_that_matched_nothing_before() {
    let bus = Bus::<str, u32>::new();
    bus.matching(|_| false).consume(drop);
    bus.publish("a", 1);
    bus.publish("b", 1);
    let named = bus.on("a").collect();
    bus.publish("a", 2);
    let matched = bus.matching(|key| key == "b").collect();
    bus.publish("b", 3);
    assert_eq!((named.drain(), matched.drain()), (vec![2], vec![3]));
}

#[test]
fn handlers_publish_first_in_first_out() {
    let (bus, log) = (Bus::<str, u32>::new(), Log::new());
    bus.on("n")
        .filter(|&n| n < 4)
        .flat_map(|n| [2 * n, 2 * n + 1])
        .publish("n");
    bus.on("n").consume(log.writer());
    bus.publish("n", 1);
    assert_eq!(log.take(), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_cycle_of_a_million_uses_constant_stack() {
    let bus = Bus::<str, u32>::new();
    bus.on("n").filter(|&n| n > 0).map(|n| n - 1).publish("n");
    bus.publish("n", 1_000_000);
    assert_eq!(bus.counters().values_in, 1_000_001);
}

#[test]
fn a_handler_can_cancel_itself_and_a_later_subscriber() {
    let (bus, log) = (Bus::<str, u32>::new(), Log::new());
    let doomed = Rc::new(OnceCell::<[Subscription; 2]>::new());
    let seen = doomed.clone();
    let first = bus
        .on("n")
        .consume(move |_| seen.get().unwrap().iter().for_each(Subscription::cancel));
    let second = bus.matching(|_| true).consume(log.writer());
    let third = bus.on("n").collect();
    doomed.set([first, second]).unwrap();
    bus.publish("n", 1);
    bus.publish("n", 2);
    assert_eq!((log.take(), third.drain()), (vec![], vec![1, 2]));
    assert_eq!(bus.counters().entities, 1);
}

#[test]
fn a_handler_can_subscribe_and_close() {
    let (bus, log) = (Rc::new(Bus::<str, u32>::new()), Log::new());
    let (weak, write) = (Rc::downgrade(&bus), log.writer());
    bus.on("setup").consume(move |n| {
        let bus = weak.upgrade().unwrap();
        bus.on("late")
            .fold(0, |sum, n| *sum += n)
            .consume(write.clone());
        bus.publish("late", n);
        bus.close();
    });
    bus.publish("setup", 7);
    assert_eq!(log.take(), [7]);
    assert!(bus.closed().is_ready());
}

#[test]
fn another_bus_takes_other_types_and_closes_with_the_last_that_feeds_it() {
    let words = Bus::<str, &str>::new();
    let totals = {
        let lengths = Bus::<usize, u32>::new();
        words
            .on("word")
            .map(|word| word.len() as u32)
            .divide_to(&lengths, |_, &len| len as usize);
        words.on("word").map(|_| 1).publish_to(&lengths, &0);
        lengths
            .matching(|_| true)
            .fold(0, |count, _| *count += 1)
            .with_key()
            .collect()
    };
    for word in ["to", "be", "not"] {
        words.publish("word", word);
    }
    drop(words);
    assert_eq!(totals.drain(), [(2, 2), (0, 3), (3, 1)]);
}

#[test]
fn closing_flushes_through_subscriptions_in_any_order() {
    let bus = Bus::<Key, u32>::new();
    let out = bus
        .on(&Key::default())
        .fold(0, |sum, n| *sum += n)
        .collect();
    let parent = |key: &Key, _: &u32| key.parts().take(key.parts().count() - 1).collect();
    bus.matching(|key| key.part(0).is_some())
        .fold(0, |sum, n| *sum += n)
        .divide(parent);
    bus.publish(&["a", "b", "c"].into(), 1);
    bus.publish(&["a", "d", "e"].into(), 2);
    bus.close();
    assert_eq!(out.drain(), [3]);
}

#[test]
#[should_panic(expected = "cannot finish closing")]
fn closing_that_would_never_end_is_reported() {
    let bus = Bus::<str, u32>::new();
    bus.on("n").fold(0, |sum, n| *sum += n).publish("n");
    bus.publish("n", 1);
    bus.close();
}

#[test]
fn results_do_not_depend_on_the_hasher() {
    #[derive(Default)]
    struct AllCollide;
    impl Hasher for AllCollide {
        fn write(&mut self, _: &[u8]) {}
        fn finish(&self) -> u64 {
            0
        }
    }
    let bus = Bus::<u32, u32, BuildHasherDefault<AllCollide>>::default();
    let out = bus
        .matching(|key| key % 2 == 0)
        .fold(0, |sum, n| *sum += n)
        .collect();
    (0..200).rev().for_each(|n| bus.publish(&n, n));
    bus.close();
    assert_eq!(
        out.drain(),
        (0..100).rev().map(|n| n * 2).collect::<Vec<_>>()
    );
}

#[test]
fn keys_keep_their_parts_apart() {
    assert_ne!(Key::from(["ab", "c"]), Key::from(["a", "bc"]));
    assert_ne!(Key::from([""]), Key::default());
    assert!(Key::from(["a", "z"]) < Key::from(["ab"]));
    assert!(!Key::from("sources").starts_with(["source"]));
    assert_eq!(format!("{:?}", Key::from(["ÿ", ""])), r#"["ÿ", ""]"#);
}

#[test]
fn diagram_joins_keys_and_keeps_text_as_text() {
    let bus = Bus::<str, u32>::new();
    bus.matching(|_| true)
        .map(|n| n)
        .slide(2)
        .map(|_| 0)
        .label("x\"] --> y\n<b>")
        .publish("out");
    bus.on("out").consume(drop);
    bus.on("gone").consume(drop).cancel();
    let expected = r##"flowchart LR
    m0{{"matching keys"}} --> c0["x#34;#93; #45;#45;#62; y#10;#60;b#62;<br>map, slide, map"] --> k0(["#34;out#34;"])
    k0(["#34;out#34;"]) --> e1[/"consume"/]
"##;
    assert_eq!(bus.mermaid(), expected);
}

#[test]
fn diagram_has_no_empty_label_and_none_that_reads_as_a_statement() {
    let bus = Bus::<u8, u32>::new();
    bus.on(&1).label("").publish(&2);
    bus.on(&2).label("direction TB").publish(&1);
    let expected = r#"flowchart LR
    k0(["1"]) --> c0[" "] --> k1(["2"])
    k1(["2"]) --> c1["direction#32;TB"] --> k0(["1"])
"#;
    assert_eq!(bus.mermaid(), expected);
}
