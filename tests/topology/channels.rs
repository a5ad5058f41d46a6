//! One-way and two-way channels.

use rondel::topology::{Bus, Channel};
use rondel::{sleep, spawn, yield_now};

use crate::support::{ms, simulate};

#[test]
fn get_gives_what_was_told_and_then_none() {
    let channel = Channel::new();
    channel.tell(1).unwrap();
    channel.tell(2).unwrap();
    assert_eq!(
        [channel.get(), channel.get(), channel.get()],
        [Some(1), Some(2), None]
    );
}

#[test]
fn halves_can_be_awaited_and_see_each_other_go() {
    simulate(async {
        let (teller, getter) = Channel::new().split();
        spawn(async move {
            sleep(ms(5)).await;
            teller.tell(1)
        });
        assert_eq!([getter.recv().await, getter.recv().await], [Some(1), None]);
        let (teller, _) = Channel::new().split();
        assert_eq!(teller.tell(7).unwrap_err().0, 7);
    });
}

#[test]
fn a_pair_carries_a_question_through_a_topology_and_the_answer_back() {
    simulate(async {
        let (client, server) = Channel::<u32, String>::pair();
        let (answers, questions) = server.split();
        let bus = Bus::<str, u32>::new();
        client.tell(1).unwrap();
        questions.into_stream(&bus, "question");
        bus.on("question").map(|n| format!("got {n}")).tell(answers);
        client.tell(2).unwrap();
        assert_eq!(
            [client.recv().await.unwrap(), client.recv().await.unwrap()],
            ["got 1", "got 2"]
        );
    });
}

#[test]
fn a_closing_bus_takes_what_its_streams_were_told() {
    simulate(async {
        let ((teller, getter), bus) = (Channel::new().split(), Bus::<str, u32>::new());
        let out = bus.on("n").partition(9).collect();
        let stream = getter.into_stream(&bus, "n");
        yield_now().await;
        (1..=3).for_each(|n| teller.tell(n).unwrap());
        bus.close();
        assert_eq!(out.drain(), [[1, 2, 3]]);
        assert!(teller.tell(4).is_err());
        stream.await.unwrap();
    });
}
