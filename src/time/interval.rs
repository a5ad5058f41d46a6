//! A timer that repeats.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::kernel::{Deadline, Instant, Node, nanos, wait, with_core};

/// Ticks every `period`, starting one period from now.
///
/// ```
/// use std::time::Duration;
/// use rondel::{Clock, Executor, time};
///
/// Executor::with_clock(Clock::Virtual).block_on(async {
///     let mut ticks = time::interval(Duration::from_secs(10));
///     time::sleep(Duration::from_secs(35)).await;
///     // The ticks at 10, 20 and 30 s fold into one, and the grid is kept.
///     assert_eq!(ticks.tick().await - time::Instant::ZERO, Duration::from_secs(30));
///     assert_eq!(ticks.tick().await - time::Instant::ZERO, Duration::from_secs(40));
/// });
/// ```
///
/// # Panics
///
/// If `period` is zero.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    Interval::new(Deadline::after(period), period)
}

/// Ticks at `start`, and every `period` from then on.
///
/// # Panics
///
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    Interval::new(Deadline::at(start), period)
}

/// Ticks on a fixed grid, which lateness does not shift. Missed ticks fold into one, unless it is
/// made to [`catch_up`](Interval::catch_up).
///
/// With the `futures` feature it is a `Stream` of the ticks.
pub struct Interval {
    grid: Grid,
    /// The `futures` feature must not change whether this is `Send`.
    _local: PhantomData<*const ()>,
    #[cfg(feature = "futures")]
    stream_node: Option<Pin<Box<Node>>>,
}

struct Grid {
    next: Deadline,
    period: Duration,
    catch_up: bool,
}

impl Grid {
    #[inline]
    fn poll(&mut self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<Instant> {
        // A reset outside any executor has left a stream's node on the old grid.
        if self.next.instant().is_none() {
            node.leave();
        }
        ready!(self.next.poll(node, cx));
        node.leave();
        let mut tick = self
            .next
            .instant()
            .expect("a deadline that has passed is fixed");
        if !self.catch_up {
            let (late, period) = (
                nanos(with_core("an interval", |core| core.clock.now()) - tick),
                nanos(self.period),
            );
            if late >= period {
                tick += Duration::from_nanos(late - late % period);
            }
        }
        self.next = Deadline::at(tick + self.period);
        Poll::Ready(tick)
    }
}

impl Interval {
    #[track_caller]
    fn new(next: Deadline, period: Duration) -> Interval {
        assert!(
            !period.is_zero(),
            "an interval's period must be above zero: use `yield_now` to run as often as possible"
        );
        Interval {
            grid: Grid {
                next,
                period,
                catch_up: false,
            },
            _local: PhantomData,
            #[cfg(feature = "futures")]
            stream_node: None,
        }
    }

    /// Delivers every missed tick, one after another, as a fixed-step simulation needs.
    #[must_use]
    pub fn catch_up(mut self) -> Interval {
        self.grid.catch_up = true;
        self
    }

    /// Waits for the next tick, and gives its place on the grid: the latest one, if several fold.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has used no tick.
    #[inline]
    pub fn tick(&mut self) -> impl Future<Output = Instant> {
        #[cfg(feature = "futures")]
        self.stream_node.iter().for_each(|node| node.leave());
        wait(|node, cx| self.grid.poll(node, cx))
    }

    /// Starts a new grid, one period from now.
    pub fn reset(&mut self) {
        self.grid.next = Deadline::after(self.grid.period);
        #[cfg(feature = "futures")]
        if let (Some(node), Some(next)) = (&self.stream_node, self.grid.next.instant()) {
            self.grid.next.reset(node.as_ref(), next);
        }
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.grid.period
    }
}

#[cfg(feature = "futures")]
impl futures_core::Stream for Interval {
    type Item = Instant;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        let Interval {
            grid, stream_node, ..
        } = self.get_mut();
        let node = stream_node.get_or_insert_with(Pin::default).as_ref();
        crate::kernel::budget::metered(cx, |cx| grid.poll(node, cx)).map(Some)
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grid {
            next,
            period,
            catch_up,
        } = &self.grid;
        f.debug_struct("Interval")
            .field("next", &next.instant())
            .field("period", period)
            .field("catch_up", catch_up)
            .finish()
    }
}
