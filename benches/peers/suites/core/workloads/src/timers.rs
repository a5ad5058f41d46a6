//! Timers on the real clock.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use rondel_peers::Sample;

use crate::{Timers, latch::Latch, messages::TIMEOUT};

pub(crate) const CANCELLED: u64 = 100_000;
pub(crate) const FIRED: u64 = 1_000_000;

/// Deadlines fall within this many microseconds: less than any runtime needs to fire them all, so
/// that none has to wait between two of them.
const WINDOW: u64 = 10_000;

/// Time enough to arm a million timers in a wheel.
pub const WHEEL_LEAD: Duration = Duration::from_millis(250);
/// Time enough to arm a million timers in a search tree.
pub const TREE_LEAD: Duration = Duration::from_millis(1_100);

/// Makes a sleep, polls it once so that it is armed, and drops it.
pub fn cancel<R: Timers>() -> Sample {
    R::run(true, |_| {
        poll_fn(|cx| {
            Poll::Ready(Sample::time(|| {
                let arms = |_: &u64| pin!(R::sleep(TIMEOUT)).poll(cx).is_pending();
                (0..CANCELLED).filter(arms).sum()
            }))
        })
    })
}

/// A million tasks each arm a timer, with scattered deadlines, and end when it fires.
///
/// All are armed before the first is due. The cost is the process's CPU time from the first poll
/// to the end of the last task, so neither spawning nor the wait for the first deadline counts.
/// `lead` is a guess at how long arming takes; a run that needs longer is repeated with more.
pub fn fire<R: Timers>(mut lead: Duration) -> impl FnMut() -> Sample {
    move || {
        loop {
            let (sample, arming) = fire_after::<R>(lead);
            if arming < lead {
                return sample;
            }
            lead = arming.mul_f64(1.25);
        }
    }
}

struct Firing<I> {
    first_deadline: Cell<I>,
    armed: Latch,
    fired: Latch,
}

/// Runs with the first deadline `lead` away, and also gives the time that arming took.
fn fire_after<R: Timers>(lead: Duration) -> (Sample, Duration) {
    R::run(true, async move |runtime: R| {
        let firing = &*Box::leak(Box::new(Firing {
            first_deadline: Cell::new(R::now()),
            armed: Latch::default(),
            fired: Latch::default(),
        }));
        firing.armed.expect(FIRED);
        firing.fired.expect(FIRED);
        for number in 0..FIRED {
            runtime.detach(async move {
                let offset = Duration::from_micros(scatter(number) % WINDOW);
                firing.armed.arrive(0);
                R::sleep_until(firing.first_deadline.get() + offset).await;
                firing.fired.arrive(number);
            });
        }
        let (start, cpu) = (Instant::now(), ProcessTime::now());
        firing.first_deadline.set(R::now() + lead);
        firing.armed.wait().await;
        let arming = start.elapsed();
        let sum = firing.fired.wait().await;
        assert!(start.elapsed() >= lead, "the timers fired early");
        (Sample::new(cpu.elapsed(), sum), arming)
    })
}

fn scatter(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
}
