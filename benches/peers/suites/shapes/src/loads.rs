//! The loads, written once for the names that each runtime's module gives.

#![allow(unused_mut, reason = "one runtime receives through `&mut`")]

use std::cell::Cell;
use std::future::poll_fn;
use std::hint::black_box;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{mem, thread};

use futures_util::{StreamExt, stream::FuturesUnordered};
use rondel_peers::Sample;

use super::*;
use crate::OPERATIONS;

const HOUR: Duration = Duration::from_secs(3_600);

fn yield_now() -> impl Future<Output = ()> {
    let mut woken = false;
    poll_fn(move |cx| {
        if mem::replace(&mut woken, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Times `work` in a spawned coroutine, after `prepare`.
fn measure<P: 'static>(
    prepare: impl Future<Output = P> + 'static,
    work: impl AsyncFnOnce(&mut P) -> u64 + 'static,
) -> Sample {
    let timed = async {
        let mut prepared = prepare.await;
        yield_now().await;
        let start = Instant::now();
        let done = work(&mut prepared).await;
        Sample::new(start.elapsed(), done)
    };
    block_on(async { spawn(timed).await.expect("the load ends well") })
}

/// Times `round`, which makes `size` operations, as often as it takes to make them all.
fn rounds(size: u64, mut round: impl AsyncFnMut() -> u64 + 'static) -> Sample {
    measure(async {}, async move |()| {
        let mut done = 0;
        for _ in 0..OPERATIONS / size {
            done += round().await;
        }
        done
    })
}

async fn sum(handles: Vec<JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for handle in handles {
        sum += handle.await.expect("it ends well");
    }
    sum
}

pub fn large_futures(size: u64) -> Sample {
    let large = async || {
        let buffer = black_box([1u8; 4_096]);
        yield_now().await;
        u64::from(black_box(&buffer)[7])
    };
    rounds(size, async move || {
        sum((0..size).map(|_| spawn(large())).collect()).await
    })
}

pub fn large_messages(size: u64) -> Sample {
    measure(async {}, async move |()| {
        let (sender, mut receiver) = bounded(size as usize);
        spawn(async move {
            for _ in 0..OPERATIONS {
                _ = sender.send(black_box([1u8; 1_024])).await;
            }
        });
        let mut done = 0;
        while let Some(message) = receiver.recv().await {
            done += u64::from(black_box(&message)[7]);
        }
        done
    })
}

pub fn many_senders(size: u64) -> Sample {
    measure(async {}, async move |()| {
        let (sender, mut receiver) = bounded(8);
        for sender in vec![sender; size as usize] {
            spawn(async move {
                for _ in 0..OPERATIONS / size {
                    _ = sender.send(1).await;
                }
            });
        }
        let mut done = 0;
        while let Some(one) = receiver.recv().await {
            done += one;
        }
        done
    })
}

pub fn many_receivers(size: u64) -> Sample {
    measure(async {}, async move |()| {
        let (sender, receiver) = shared_channel(8);
        let workers = vec![receiver; size as usize].into_iter().map(|receiver| {
            spawn(async move {
                let mut done = 0;
                while let Some(one) = recv_shared(&receiver).await {
                    done += one;
                }
                done
            })
        });
        let workers = workers.collect();
        for _ in 0..OPERATIONS {
            _ = sender.send(1).await;
        }
        drop(sender);
        sum(workers).await
    })
}

pub fn mutex(size: u64) -> Sample {
    measure(async {}, async move |()| {
        let count = Rc::new(Mutex::new(0));
        let workers = vec![count.clone(); size as usize].into_iter().map(|count| {
            spawn(async move {
                for _ in 0..OPERATIONS / size {
                    let mut count = count.lock().await;
                    yield_now().await;
                    *count += 1;
                }
                0
            })
        });
        sum(workers.collect()).await + *count.lock().await
    })
}

pub fn broadcast(size: u64) -> Sample {
    let prepare = async move {
        let shared = Rc::new((Event::default(), Cell::new(0)));
        for shared in vec![shared.clone(); size as usize] {
            spawn(async move {
                loop {
                    shared.0.wait().await;
                    shared.1.set(shared.1.get() + 1);
                }
            });
        }
        shared
    };
    measure(prepare, async move |shared| {
        while shared.1.get() < OPERATIONS {
            shared.0.pulse();
            yield_now().await;
        }
        shared.1.get()
    })
}

pub fn wait_any(size: u64) -> Sample {
    let prepare = async move {
        (0..size)
            .map(|_| bounded(1))
            .unzip::<_, _, Vec<_>, Vec<_>>()
    };
    measure(prepare, async move |(senders, receivers)| {
        let mut done = 0;
        for round in 0..OPERATIONS / size {
            let sender = senders[(round * 7_919 % size) as usize].clone();
            spawn(async move { sender.send(size).await });
            done += recv_any(receivers).await.unwrap_or(0);
        }
        done
    })
}

pub fn wait_all(size: u64) -> Sample {
    rounds(size, async move || {
        let mut handles: Vec<_> = (0..size).map(|_| spawn(yield_now())).collect();
        all_exits(&mut handles).await;
        handles.iter().filter(|handle| handle.is_finished()).count() as u64
    })
}

pub fn cancel_sleepers(size: u64) -> Sample {
    rounds(size, async move || {
        let handles: Vec<_> = (0..size)
            .map(|_| spawn(async { sleep(HOUR).await }))
            .collect();
        yield_now().await;
        handles.iter().for_each(cancel);
        let mut done = 0;
        for handle in handles {
            done += u64::from(handle.await.is_err());
        }
        done
    })
}

pub fn channel_chain(size: u64) -> Sample {
    let prepare = async move {
        let (first, mut last) = bounded(1);
        for _ in 0..size {
            let (sender, receiver) = bounded(1);
            let mut receiver = mem::replace(&mut last, receiver);
            spawn(async move {
                while let Some(hops) = receiver.recv().await {
                    _ = sender.send(hops + 1).await;
                }
            });
        }
        (first, last)
    };
    measure(prepare, async move |(first, last)| {
        let mut hops = 0;
        while hops < OPERATIONS && first.send(hops).await.is_ok() {
            hops = last.recv().await.unwrap_or(u64::MAX);
        }
        hops
    })
}

pub fn join_chain(size: u64) -> Sample {
    fn link(left: u64) -> JoinHandle<u64> {
        spawn(async move {
            if left == 1 {
                1
            } else {
                1 + link(left - 1).await.unwrap_or(0)
            }
        })
    }
    rounds(size, async move || link(size).await.unwrap_or(0))
}

pub fn live_timers(size: u64) -> Sample {
    let prepare = async move {
        for number in 0..size {
            let scatter = Duration::from_micros(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32);
            spawn(async move { sleep(HOUR + scatter).await });
        }
    };
    measure(prepare, async |()| {
        let mut done = 0;
        for _ in 0..OPERATIONS {
            done += u64::from(timeout(HOUR, yield_now()).await.is_ok());
        }
        done
    })
}

pub fn foreign_wakers(size: u64) -> Sample {
    measure(async {}, async move |()| {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..size).map(|_| bounded(1)).unzip();
        spawn(async move {
            for sender in senders.iter().cycle().take(OPERATIONS as usize) {
                _ = sender.send(1).await;
            }
        });
        let drain = async |mut receiver: Receiver<u64>| {
            let mut done = 0;
            while let Some(one) = receiver.recv().await {
                done += one;
            }
            done
        };
        let all: FuturesUnordered<_> = receivers.into_iter().map(drain).collect();
        all.fold(0, async |sum, done| sum + done).await
    })
}

pub fn foreign_channel(size: u64) -> Sample {
    measure(async {}, async move |()| {
        let (sender, receiver) = async_channel::bounded(size as usize);
        spawn(async move {
            for _ in 0..OPERATIONS {
                _ = sender.send(1).await;
            }
        });
        receiver.fold(0, async |sum, one| sum + one).await
    })
}

pub fn oneshots(size: u64) -> Sample {
    rounds(size, async move || {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..size).map(|_| oneshot()).unzip();
        spawn(async { senders.into_iter().for_each(|sender| _ = sender.send(1)) });
        let mut done = 0;
        for receiver in receivers {
            done += receiver.await.unwrap_or(0);
        }
        done
    })
}

fn p99(mut delays: Vec<Duration>) -> Sample {
    delays.sort_unstable();
    Sample::new(delays[delays.len() * 99 / 100], delays.len() as u64)
}

pub fn timer_lateness(count: u64) -> Sample {
    const NAP: Duration = Duration::from_millis(1);
    block_on(async move {
        let mut delays = Vec::new();
        for _ in 0..count {
            let start = Instant::now();
            sleep(NAP).await;
            delays.push(start.elapsed().checked_sub(NAP).expect("no timer is early"));
        }
        p99(delays)
    })
}

/// The executor is asleep when each wake comes.
pub fn thread_wake(count: u64) -> Sample {
    let (sender, receiver) = async_channel::unbounded();
    let waking = thread::spawn(move || {
        for _ in 0..count {
            thread::sleep(Duration::from_micros(300));
            _ = sender.send_blocking(Instant::now());
        }
    });
    let sample = p99(block_on(
        receiver.map(|sent: Instant| sent.elapsed()).collect(),
    ));
    waking.join().expect("the thread ends well");
    sample
}
