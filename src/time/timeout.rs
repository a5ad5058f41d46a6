//! A limit on how long a future may take.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use crate::kernel::{Deadline, Drive, Instant, Node, Wait, budget, split};

/// The time ran out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Elapsed;

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the deadline has passed")
    }
}

impl std::error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(elapsed: Elapsed) -> io::Error {
        io::Error::new(io::ErrorKind::TimedOut, elapsed)
    }
}

/// Runs `future` for at most `duration`. If both are ready, the value wins.
///
/// # Cancel safety
///
/// That of `future`, which is dropped as soon as the time runs out.
#[inline]
pub fn timeout<F: IntoFuture>(
    duration: Duration,
    future: F,
) -> impl Future<Output = Result<F::Output, Elapsed>> {
    limit(Deadline::after(duration), future)
}

/// Runs `future` until `deadline` at the latest. If both are ready, the value wins.
///
/// # Cancel safety
///
/// That of `future`, which is dropped as soon as the time runs out.
#[inline]
pub fn timeout_at<F: IntoFuture>(
    deadline: Instant,
    future: F,
) -> impl Future<Output = Result<F::Output, Elapsed>> {
    limit(Deadline::at(deadline), future)
}

#[inline]
fn limit<F: IntoFuture>(
    deadline: Deadline,
    future: F,
) -> Wait<Limit, (Option<F::IntoFuture>, Node)> {
    Wait::new(Limit(deadline), (Some(future.into_future()), Node::new()))
}

struct Limit(Deadline);

impl<F: Future> Drive<(Option<F>, Node)> for Limit {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    fn poll(
        &mut self,
        pinned: Pin<&mut (Option<F>, Node)>,
        cx: &mut Context<'_>,
    ) -> Poll<Self::Output> {
        let (mut slot, node) = split(pinned);
        // The budget is looked at before the future is, so that a yield which is already owed does
        // not hide its value. One that the future earns does not hide the deadline.
        budget::metered(cx, |cx| {
            self.0.fix_if_entered();
            let future = slot
                .as_mut()
                .as_pin_mut()
                .expect("a `timeout` was polled after it had run out");
            if let Poll::Ready(output) = future.poll(cx) {
                node.leave();
                return Poll::Ready(Ok(output));
            }
            self.0.poll(node.into_ref(), cx).map(|()| {
                slot.set(None);
                Err(Elapsed)
            })
        })
    }
}
