//! The graphs as plain tasks and channels, written once for both runtimes.

/// Expects `channel`, `spawn`, `block_on`, `Sender`, `Receiver` and `each!` in scope.
macro_rules! graphs {
    () => {
        pub async fn produce(numbers: Sender<u64>, count: u64) {
            for number in 0..count {
                numbers.send(number).await.expect("it is read");
            }
        }

        pub async fn sum(numbers: Receiver<u64>) -> u64 {
            let mut sum = 0;
            each!(number in numbers => sum += number);
            sum
        }

        async fn forward(input: Receiver<u64>, out: Sender<u64>, add: u64) {
            each!(number in input => out.send(number + add).await.expect("it is read"));
        }

        pub fn chain(capacity: usize, items: u64) -> u64 {
            block_on(async {
                let (first, mut last) = channel(capacity);
                spawn(produce(first, items));
                for _ in 0..crate::WIDTH {
                    let (out, next) = channel(capacity);
                    spawn(forward(std::mem::replace(&mut last, next), out, 1));
                }
                spawn(sum(last)).await.expect("it ends")
            })
        }

        pub fn fan_out(capacity: usize, items: u64) -> u64 {
            block_on(async {
                let (first, input) = channel(capacity);
                spawn(produce(first, items));
                let (outs, sums): (Vec<_>, Vec<_>) = (0..crate::WIDTH)
                    .map(|_| channel(capacity))
                    .map(|(out, numbers)| (out, spawn(sum(numbers))))
                    .unzip();
                spawn(async move {
                    each!(number in input => for out in &outs {
                        out.send(number).await.expect("it is read");
                    });
                });
                let mut total = 0;
                for sum in sums {
                    total += sum.await.expect("it ends");
                }
                total
            })
        }

        pub fn fan_in(capacity: usize, items: u64) -> u64 {
            block_on(async {
                let (out, last) = channel(capacity);
                for _ in 0..crate::WIDTH {
                    let (first, input) = channel(capacity);
                    spawn(produce(first, items / crate::WIDTH));
                    spawn(forward(input, out.clone(), 0));
                }
                drop(out);
                spawn(sum(last)).await.expect("it ends")
            })
        }
    };
}

macro_rules! each {
    ($item:ident in $input:ident => $body:expr) => {
        #[allow(unused_mut, reason = "only tokio's receivers need it")]
        let mut input = $input;
        while let Some($item) = input.recv().await {
            $body
        }
    };
}

pub mod by_hand {
    use rondel::channel::{Receiver, Sender, bounded as channel};
    use rondel::{block_on, spawn};

    graphs!();
}

pub mod on_tokio {
    use tokio::sync::mpsc::{Receiver, Sender, channel};
    use tokio::task::spawn_local as spawn;

    pub fn block_on<F: Future>(future: F) -> F::Output {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.build_local(Default::default());
        runtime.expect("tokio starts").block_on(future)
    }

    graphs!();
}

/// Tokio at its best: each task takes all that its channel holds at once.
pub mod on_tokio_batched {
    use tokio::sync::mpsc::{Receiver, Sender, channel};
    use tokio::task::spawn_local as spawn;

    use super::on_tokio::block_on;

    macro_rules! each {
        ($item:ident in $input:ident => $body:expr) => {
            let (mut input, mut batch) = ($input, Vec::new());
            while input.recv_many(&mut batch, 64).await > 0 {
                for $item in batch.drain(..) {
                    $body
                }
            }
        };
    }

    graphs!();
}
