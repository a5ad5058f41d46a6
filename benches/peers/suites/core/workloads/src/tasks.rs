//! Yielding, spawning, joining, and the memory of a task.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::Poll;
use std::{mem, thread, time::Instant};

use rondel_peers::{Sample, heap};

use crate::{Runtime, latch::Latch};

const AT_A_TIME: u64 = 1_000;
const YIELDS_EACH: u64 = 1_000;
pub(crate) const YIELDS: u64 = AT_A_TIME * YIELDS_EACH;
pub(crate) const SPAWNS: u64 = 100 * AT_A_TIME;
pub(crate) const PARKED: u64 = 100_000;

/// A yield that knows no runtime: it wakes its own waker, and is pending once.
#[inline]
pub fn self_wake() -> impl Future<Output = ()> {
    let mut woken = false;
    poll_fn(move |cx| {
        if mem::replace(&mut woken, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// 1,000 tasks yield 1,000 times each.
pub fn yields<R: Runtime, Y: Future>(yield_now: impl Fn() -> Y + Copy + 'static) -> Sample {
    R::run(false, async move |runtime: R| {
        let done = Latch::leak();
        done.expect(AT_A_TIME);
        let start = Instant::now();
        for task in 0..AT_A_TIME {
            runtime.detach(async move {
                let mut sum = 0;
                for number in task * YIELDS_EACH..(task + 1) * YIELDS_EACH {
                    yield_now().await;
                    sum += number;
                }
                done.arrive(sum);
            });
        }
        let sum = done.wait().await;
        Sample::new(start.elapsed(), sum)
    })
}

/// Spawns 1,000 detached tasks that end at their first poll, waits for them, and repeats.
pub fn spawn<R: Runtime>() -> Sample {
    R::run(false, async |runtime: R| {
        let done = Latch::leak();
        let mut sum = 0;
        let start = Instant::now();
        for first in (0..SPAWNS).step_by(AT_A_TIME as usize) {
            done.expect(AT_A_TIME);
            for number in first..first + AT_A_TIME {
                runtime.detach(async move { done.arrive(number) });
            }
            sum = done.wait().await;
        }
        Sample::new(start.elapsed(), sum)
    })
}

/// Spawns 1,000 tasks that each return a number, awaits their handles in order, and repeats.
pub fn join<R: Runtime>() -> Sample {
    R::run(false, async |runtime: R| {
        let mut handles = Vec::with_capacity(AT_A_TIME as usize);
        let mut sum = 0;
        let start = Instant::now();
        for first in (0..SPAWNS).step_by(AT_A_TIME as usize) {
            for number in first..first + AT_A_TIME {
                handles.push(runtime.spawn(async move { number }));
            }
            for handle in handles.drain(..) {
                sum += handle.await.into_iter().sum::<u64>();
            }
        }
        Sample::new(start.elapsed(), sum)
    })
}

/// The heap that 100,000 parked tasks hold, each with a future of 24 bytes.
///
/// It counts the bytes asked of the allocator, with the runtime's tables and queues. It runs on a
/// new thread, so that no memory kept from an earlier run is used uncounted.
pub fn heap<R: Runtime>() -> Sample {
    let measure = async |runtime: R| {
        let latch = Latch::leak();
        // Some runtimes free a task that no waker refers to, so each task leaves one here.
        let wakers = &*Box::leak(Box::new(RefCell::new(Vec::with_capacity(PARKED as usize))));
        latch.expect(PARKED);
        heap::start();
        for number in 0..PARKED {
            let mut unreported = number + 1;
            let future = poll_fn(move |cx| match mem::take(&mut unreported) {
                0 => {
                    latch.arrive(0);
                    Poll::Ready(())
                }
                next => {
                    wakers.borrow_mut().push(cx.waker().clone());
                    latch.arrive(next - 1);
                    Poll::Pending
                }
            });
            assert_eq!(size_of_val(&future), 24);
            runtime.detach(future);
        }
        latch.wait().await;
        let cost = heap::stop() as f64;
        latch.expect(PARKED);
        wakers.take().into_iter().for_each(|waker| waker.wake());
        let result = latch.wait().await;
        Sample { cost, result }
    };
    let thread = thread::spawn(move || R::run(false, measure));
    thread.join().expect("the workload panicked")
}
