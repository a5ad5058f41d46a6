//! One busy input and link, beside 2 or 1,000 idle ones.

use std::time::Instant;

use rondel::channel::bounded;
use rondel::stage::Stage;
use rondel::{block_on, idle, spawn};
use rondel_peers::{Floor, Sample, Workload};

use crate::tasks::by_hand::produce;

const ITEMS: u64 = 1_000_000;

pub fn workloads() -> [Workload; 2] {
    let workload = |what: &str, run: fn(usize) -> Sample| {
        let (name, title) = (format!("idle-{what}"), format!("Beside idle {what}"));
        Workload::new(&name, &title, ITEMS, crate::sum_below(ITEMS))
            .floor(Floor::Against("with 2", 0.9))
            .rondel("with 1,000", move || run(1_000))
            .reference("with 2", move || run(2))
    };
    [
        workload("inputs", |count| run(count, 0)),
        workload("links", |count| run(0, count)),
    ]
}

/// The idle inputs link to the busy outlet, and the idle links hold back the busy input.
fn run(idle_inputs: usize, idle_links: usize) -> Sample {
    block_on(async {
        let ((first, input), (out, last)) = (bounded(64), bounded(64));
        let stage = Stage::new("stage", ());
        let (input, outlet) = (stage.input("in", input), stage.outlet("out", out));
        let (mut senders, mut receivers) = (Vec::new(), Vec::new());
        for _ in 0..idle_inputs {
            let (sender, receiver) = bounded(64);
            let input = stage.input("idle", receiver);
            let out = input.link(&outlet);
            input.on_item(move |_, number| out.push(number));
            senders.push(sender);
        }
        for _ in 0..idle_links {
            let (sender, receiver) = bounded::<u64>(64);
            input.link(&stage.outlet("idle", sender));
            receivers.push(receiver);
        }
        let out = input.link(&outlet);
        input.on_item(move |_, number| out.push(number));
        stage.start().detach();
        idle().await;

        let (start, mut sum) = (Instant::now(), 0);
        spawn(produce(first, ITEMS));
        for _ in 0..ITEMS {
            sum += last.recv().await.expect("every item arrives");
        }
        Sample::new(start.elapsed(), sum)
    })
}
