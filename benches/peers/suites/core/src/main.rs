//! rondel's scheduler, channels and timers beside other single-threaded runtimes.
//!
//! `workloads` holds the work, which is the same for all, and `rivals` the peers' set-ups. This
//! file is rondel's side: its public API, with default settings.
//!
//! From `benches/peers`:
//!
//! ```sh
//! cargo run --release                                      # everything
//! cargo run --release -- --svg ../../docs/benchmarks.svg   # and the chart
//! cargo run --release -- yield --runtime rondel --runtime compio-executor
//! cargo build --release --no-default-features              # rondel's side alone, to profile it
//! valgrind --tool=callgrind target/release/core-suite select --runtime wait_any --once
//! ```

use std::{process::ExitCode, time::Duration};

use core_workloads::messages::{self, TIMEOUT, number};
use core_workloads::tasks::{self, self_wake};
use core_workloads::{Channel, Runtime, Timers, Workloads, timers};
use rondel::channel::{self, Receiver, Sender};
use rondel::time;
use rondel_peers::heap::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() -> ExitCode {
    let all = enter(Workloads::default());
    #[cfg(feature = "rivals")]
    let all = core_rivals::enter(all);
    rondel_peers::run("Scheduler, channels and timers", all.into_vec())
}

fn enter(all: Workloads) -> Workloads {
    Workloads {
        yields: (all.yields)
            .rondel("yield_now", || {
                tasks::yields::<Rondel, _>(rondel::yield_now)
            })
            .rondel("self-wake", || tasks::yields::<Rondel, _>(self_wake)),
        spawn: all.spawn.rondel("", tasks::spawn::<Rondel>),
        join: all.join.rondel("", tasks::join::<Rondel>),
        ping_pong: (all.ping_pong).rondel("", messages::ping_pong::<Rondel, Rondel>),
        stream: all.stream.rondel("", messages::stream::<Rondel, Rondel>),
        select: (all.select)
            .rondel("select!", || messages::select::<Rondel, Rondel>(select))
            .rondel("wait_any", || messages::select::<Rondel, Rondel>(wait_any)),
        cancel: all.cancel.rondel("", timers::cancel::<Rondel>),
        heap: all.heap.rondel("", tasks::heap::<Rondel>),
        fire: all
            .fire
            .rondel("", timers::fire::<Rondel>(timers::WHEEL_LEAD)),
    }
}

async fn select([a, b, c]: &mut [Receiver<u64>; 3]) -> u64 {
    rondel::select! {
        value = a.recv() => number(value),
        value = b.recv() => number(value),
        value = c.recv() => number(value),
        _ = time::sleep(TIMEOUT) => panic!("the sender stalled"),
    }
}

async fn wait_any(receivers: &mut [Receiver<u64>; 3]) -> u64 {
    let [a, b, c] = &*receivers;
    let watches = [
        a.readable(),
        b.readable(),
        c.readable(),
        time::after(TIMEOUT),
    ];
    let ready = rondel::wait_any(watches).await;
    number(receivers.get(ready).expect("the sender stalled").try_recv())
}

#[derive(Clone)]
struct Rondel;

impl Runtime for Rondel {
    fn block_on<F: Future + 'static>(_: bool, main: impl FnOnce(Self) -> F) -> F::Output {
        rondel::block_on(main(Self))
    }

    fn detach(&self, future: impl Future<Output = ()> + 'static) {
        drop(rondel::spawn(future));
    }

    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>> {
        rondel::spawn(future)
    }
}

impl Timers for Rondel {
    type Instant = time::Instant;

    fn now() -> time::Instant {
        time::now()
    }

    #[inline]
    fn sleep(duration: Duration) -> impl Future + 'static {
        time::sleep(duration)
    }

    #[inline]
    fn sleep_until(deadline: time::Instant) -> impl Future + 'static {
        time::sleep_until(deadline)
    }
}

impl Channel for Rondel {
    type Sender = Sender<u64>;
    type Receiver = Receiver<u64>;

    fn bounded(capacity: usize) -> (Sender<u64>, Receiver<u64>) {
        channel::bounded(capacity)
    }

    #[inline]
    fn send(sender: &mut Sender<u64>, value: u64) -> impl Future {
        sender.send(value)
    }

    #[inline]
    fn recv(receiver: &mut Receiver<u64>) -> impl Future<Output: IntoIterator<Item = u64>> {
        receiver.recv()
    }
}
