//! The graphs as stages.

use rondel::channel::bounded;
use rondel::stage::{self, Flow};
use rondel::{block_on, spawn};

use crate::WIDTH;
use crate::tasks::by_hand::{produce, sum};

pub fn chain(capacity: usize, items: u64) -> u64 {
    block_on(async {
        let (first, mut last) = bounded(capacity);
        spawn(produce(first, items));
        for _ in 0..WIDTH {
            let (out, next) = bounded(capacity);
            let flow = Flow::new("add", std::mem::replace(&mut last, next), out);
            flow.start(|number, out| out.push(number + 1)).detach();
        }
        spawn(sum(last)).await.expect("it ends")
    })
}

pub fn fan_out(capacity: usize, items: u64) -> u64 {
    block_on(async {
        let (first, input) = bounded(capacity);
        spawn(produce(first, items));
        let (outs, sums): (Vec<_>, Vec<_>) = (0..WIDTH)
            .map(|_| bounded(capacity))
            .map(|(out, numbers)| (out, spawn(sum(numbers))))
            .unzip();
        stage::broadcast("fan-out", input, outs).detach();
        let mut total = 0;
        for sum in sums {
            total += sum.await.expect("it ends");
        }
        total
    })
}

pub fn fan_in(capacity: usize, items: u64) -> u64 {
    block_on(async {
        let (out, last) = bounded(capacity);
        let inputs = (0..WIDTH).map(|_| {
            let (first, input) = bounded(capacity);
            spawn(produce(first, items / WIDTH));
            input
        });
        stage::merge("fan-in", inputs, out).detach();
        spawn(sum(last)).await.expect("it ends")
    })
}
