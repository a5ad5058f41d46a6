//! The kinds of load. Each does `size` operations, checks their results, and leaves nothing running.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use rondel::batch::{BatchDispatcher, Loader};
use rondel::channel::{self, Receiver, Sender};
use rondel::stage::{self, Flow, Overflow};
use rondel::sync::Semaphore;
use rondel::{Event, Group, idle, promise, select, sleep, spawn, thread, timeout, wait_any};

const HOUR: Duration = Duration::from_secs(3600);

type Pipe = (Sender<u64>, Receiver<u64>);

/// What lasts for the whole run, so that whatever it fails to give back adds up.
pub struct Loads {
    pipe: Pipe,
    never: Event,
    permits: Semaphore,
    group: Group,
    doubler: BatchDispatcher<u64, u64, ()>,
    loader: Loader<u64, u64, ()>,
    next_key: Cell<u64>,
    /// The two ends of a running stage.
    flow: Pipe,
    far_waking: thread::Sender<Waker>,
}

fn sum_below(size: u64) -> u64 {
    (0..size).sum()
}

async fn fill_then_drain((tx, rx): &Pipe, size: u64) {
    (0..size).for_each(|value| tx.try_send(value).unwrap());
    for value in 0..size {
        assert_eq!(rx.recv().await, Some(value));
    }
}

impl Loads {
    pub fn new() -> Loads {
        let ((into_flow, input), (outlet, out_of_flow)) =
            (channel::unbounded(), channel::bounded(8));
        Flow::new("relay", input, outlet)
            .buffered(1000, Overflow::Backpressure)
            .start(|value, out| out.push(value))
            .detach();
        let (far_waking, mut wakers) = thread::channel::<Waker>(256);
        std::thread::spawn(move || {
            while let Some(waker) = wakers.blocking_recv() {
                waker.wake();
            }
        });
        let fetch = async |keys: Vec<u64>| Ok(keys.into_iter().map(|key| (key, !key)).collect());
        Loads {
            pipe: channel::unbounded(),
            never: Event::new(),
            permits: Semaphore::new(16),
            group: Group::new(),
            doubler: BatchDispatcher::new(async |values| {
                Ok(values.iter().map(|n| 2 * n).collect())
            }),
            loader: Loader::new(fetch).cache(256),
            next_key: Cell::new(0),
            flow: (into_flow, out_of_flow),
            far_waking,
        }
    }

    /// Runs every kind at once, each at a size of its own.
    pub async fn mix(&self, mut size: impl FnMut() -> u64) {
        rondel::join!(
            self.tasks(size()),
            fill_then_drain(&self.pipe, size()),
            self.selects(size()),
            self.timers(size()),
            self.cancels(size()),
            self.foreign_wakers(size()),
            self.threads(size()),
            self.promises(size()),
            self.batches(size()),
            self.stages(size()),
        );
    }

    async fn tasks(&self, size: u64) {
        let start = |value| {
            let permits = self.permits.clone();
            spawn(async move {
                let _permit = permits.acquire().await;
                rondel::yield_now().await;
                value
            })
        };
        let mut sum = 0;
        for handle in (0..size).map(start).collect::<Vec<_>>() {
            sum += handle.await.unwrap();
        }
        assert_eq!(sum, sum_below(size));
    }

    async fn selects(&self, size: u64) {
        let (tx, rx) = channel::bounded(1);
        spawn(async move {
            for value in 0..size {
                tx.send(value).await.unwrap();
            }
        });
        for expected in 0..size {
            wait_any([rx.readable(), self.never.wait()]).await;
            select! {
                value = rx.recv() => assert_eq!(value, Some(expected)),
                () = sleep(HOUR) => unreachable!("a value is ready"),
            }
        }
    }

    async fn timers(&self, size: u64) {
        let group = Group::new();
        for index in 0..size {
            let span = Duration::from_micros(index * 7919 % (size + 1));
            group.spawn(timeout(HOUR, sleep(span)));
        }
        group.emptied().await;
    }

    async fn cancels(&self, size: u64) {
        for index in 0..size {
            let never = self.never.clone();
            self.group
                .spawn_named(format!("script {index}"), async move {
                    let _child = spawn(pending::<()>()).cancel_on_drop();
                    _ = timeout(HOUR, never.wait()).await;
                });
        }
        idle().await;
        self.group.cancel_all();
        assert!(self.group.is_empty());
    }

    async fn foreign_wakers(&self, size: u64) {
        let (tx, rx) = channel::bounded(4);
        let sends: FuturesUnordered<_> = (0..size).map(|value| tx.send(value)).collect();
        let receiving = async {
            for _ in 0..size {
                rx.recv().await.unwrap();
            }
        };
        assert_eq!(rondel::join!(sends.count(), receiving).0 as u64, size);
    }

    async fn threads(&self, size: u64) {
        let group = Group::new();
        for _ in 0..size / 8 {
            let far_waking = self.far_waking.clone();
            group.spawn(async move {
                let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
                far_waking.send(waker).await.unwrap();
            });
        }
        assert_eq!(thread::unblock(move || size).await.unwrap(), size);
        group.emptied().await;
    }

    async fn promises(&self, size: u64) {
        let (resolver, mut chain) = promise::pending::<u64, ()>();
        for _ in 0..size {
            chain = chain.then(|count| count + 1);
        }
        resolver.resolve(0);
        assert_eq!(chain.await, Ok(size));
        let values = promise::produce::<_, _, ()>(64, async move |out| {
            for value in 0..size {
                out.write(value).await;
            }
            Ok(())
        });
        let sum = values.stream_with(0, |sum, value| *sum += value);
        assert_eq!(sum.await, Ok((sum_below(size), ())));
    }

    async fn batches(&self, size: u64) {
        let first = self.next_key.replace(self.next_key.get() + size);
        let call = |key| (key, self.doubler.add(key), self.loader.load(key));
        // A third of the callers give up.
        let calls = (first..first + size)
            .map(call)
            .filter(|call| call.0 % 3 > 0);
        for (key, doubled, loaded) in calls.collect::<Vec<_>>() {
            assert_eq!((doubled.await, loaded.await), (Ok(2 * key), Ok(Some(!key))));
        }
    }

    async fn stages(&self, size: u64) {
        fill_then_drain(&self.flow, size).await;
        let (tx, rx) = channel::bounded(16);
        let source = stage::source("numbers", 0..size, tx);
        let sum = stage::sink("sum", rx, 0, |sum, value| *sum += value);
        assert_eq!(sum.await.unwrap(), sum_below(size));
        source.await.unwrap();
    }
}
