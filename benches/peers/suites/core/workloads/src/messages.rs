//! Two tasks that pass messages.

use std::time::{Duration, Instant};

use rondel_peers::Sample;

use crate::{Channel, Runtime, tasks::self_wake};

pub(crate) const PINGS_AND_PONGS: u64 = 100_000;
pub(crate) const STREAMED: u64 = 300_000;
pub(crate) const SELECTS: u64 = 30_000;

/// The timeout of each wait in [`select`]. It never fires.
pub const TIMEOUT: Duration = Duration::from_secs(10);

/// Reads what `recv` gave. A closed channel reads as 0, which makes the result wrong.
#[inline]
pub fn number(received: impl IntoIterator<Item = u64>) -> u64 {
    received.into_iter().next().unwrap_or(0)
}

/// One task sends a number through a channel of 1, and the other answers through a second.
pub fn ping_pong<R: Runtime, C: Channel>() -> Sample {
    R::run(false, async |runtime: R| {
        let (mut ping, mut pinged) = C::bounded(1);
        let (mut pong, mut ponged) = C::bounded(1);
        runtime.detach(async move {
            while let Some(value) = C::recv(&mut pinged).await.into_iter().next() {
                C::send(&mut pong, value + 1).await;
            }
        });
        let mut sum = 0;
        let start = Instant::now();
        for round in 0..PINGS_AND_PONGS / 2 {
            C::send(&mut ping, 2 * round).await;
            sum += 2 * round + number(C::recv(&mut ponged).await);
        }
        Sample::new(start.elapsed(), sum)
    })
}

/// One task sends as fast as a channel of 64 lets it, and the other receives one at a time.
pub fn stream<R: Runtime, C: Channel>() -> Sample {
    R::run(false, async |runtime: R| {
        let (mut sender, mut receiver) = C::bounded(64);
        runtime.detach(async move {
            for value in 0..STREAMED {
                C::send(&mut sender, value).await;
            }
        });
        let mut sum = 0;
        let start = Instant::now();
        for _ in 0..STREAMED {
            sum += number(C::recv(&mut receiver).await);
        }
        Sample::new(start.elapsed(), sum)
    })
}

/// One task sends to three channels of 1 in turn, and wakes itself twice between sends. The other
/// calls `wait` for each message, which waits fairly on all three and a new [`TIMEOUT`].
pub fn select<R: Runtime, C: Channel>(
    mut wait: impl AsyncFnMut(&mut [C::Receiver; 3]) -> u64 + 'static,
) -> Sample {
    R::run(true, async move |runtime: R| {
        let [a, b, c] = [1; 3].map(C::bounded);
        let (mut senders, mut receivers) = ([a.0, b.0, c.0], [a.1, b.1, c.1]);
        // The senders come back, so that no channel closes while another has a message.
        let sending = runtime.spawn(async move {
            for value in 0..SELECTS {
                C::send(&mut senders[value as usize % 3], value).await;
                self_wake().await;
                self_wake().await;
            }
            senders
        });
        let mut sum = 0;
        let start = Instant::now();
        for _ in 0..SELECTS {
            sum += wait(&mut receivers).await;
        }
        let sample = Sample::new(start.elapsed(), sum);
        sending.await;
        sample
    })
}
