//! Waiting on a set of watches.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use smallvec::SmallVec;

use super::one::Watch;
use crate::kernel::{self, Drive, Nodes, Wait, budget};

type Watches<'a> = SmallVec<[Watch<'a>; 8]>;

/// Waits until one of the watches is ready, and gives its index.
///
/// That watch is ready at that moment: a `try_recv` or `try_send` straight after it does not say
/// empty or full. If several are ready, each is equally likely, by the executor's seed. Up to eight
/// watches need no allocation.
///
/// # Cancel safety
///
/// Nothing is consumed, so nothing is lost.
///
/// # Panics
///
/// If there are no watches.
#[inline(always)]
#[track_caller]
pub fn wait_any<'a>(watches: impl IntoIterator<Item = Watch<'a>>) -> impl Future<Output = usize> {
    // Pushing, unlike collecting, lets the compiler build an array's watches in place.
    let (given, mut watches) = (watches, Watches::new());
    for watch in given {
        watches.push(watch);
    }
    assert!(
        !watches.is_empty(),
        "`wait_any` with no watches would never end: give it at least one"
    );
    Wait::new(Any(watches), Nodes::new())
}

struct Any<'a>(Watches<'a>);

impl Drive<Nodes> for Any<'_> {
    type Output = usize;

    fn poll(&mut self, nodes: Pin<&mut Nodes>, cx: &mut Context<'_>) -> Poll<usize> {
        budget::metered(cx, |cx| {
            let watches = &mut *self.0;
            let nodes = nodes.get(watches.len());
            let (mut ready, mut first) = (0, 0);
            for (index, watch) in watches.iter_mut().enumerate() {
                if watch.is_ready_for(&nodes.at(index)) {
                    ready += 1;
                    // The nth ready watch takes the place with chance 1/n, so all are equally likely.
                    if ready == 1 || kernel::pick(ready) == 0 {
                        first = index;
                    }
                }
            }
            // A watch that is ready is polled first, and wins. If none is, all of them wait.
            for index in first..watches.len() {
                if watches[index].poll(nodes.at(index), cx).is_ready() {
                    (0..watches.len()).for_each(|index| nodes.at(index).leave());
                    return Poll::Ready(index);
                }
            }
            Poll::Pending
        })
    }
}

/// Waits until each of the watches has been ready, not necessarily at the same time.
///
/// With no watches it is ready at once. Up to eight need no allocation.
///
/// ```
/// rondel::block_on(async {
///     let workers = [rondel::spawn(async { 1 }), rondel::spawn(async { 2 })];
///     rondel::wait_all(workers.iter().map(|worker| worker.exited())).await;
///     assert!(workers.iter().all(|worker| worker.is_finished()));
/// });
/// ```
///
/// # Cancel safety
///
/// Nothing is consumed, so nothing is lost but the record of which watches have been ready.
pub fn wait_all<'a>(watches: impl IntoIterator<Item = Watch<'a>>) -> impl Future<Output = ()> {
    Wait::new(
        All {
            watches: watches.into_iter().map(Some).collect(),
            next: None,
        },
        Nodes::new(),
    )
}

struct All<'a> {
    /// `None` once it has been ready.
    watches: SmallVec<[Option<Watch<'a>>; 8]>,
    /// The first that has not. The later ones' nodes record what happens until their turn comes.
    next: Option<usize>,
}

impl Drive<Nodes> for All<'_> {
    type Output = ();

    fn poll(&mut self, nodes: Pin<&mut Nodes>, cx: &mut Context<'_>) -> Poll<()> {
        budget::metered(cx, |cx| {
            let count = self.watches.len();
            let nodes = nodes.get(count);
            let mut poll = |index: usize| {
                let watch = &mut self.watches[index];
                watch.take_if(|watch| watch.poll_seen(nodes.at(index), cx).is_ready());
                if watch.is_none() {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            };
            let next = self.next.get_or_insert_with(|| {
                (0..count).for_each(|index| _ = poll(index));
                0
            });
            while *next < count {
                ready!(poll(*next));
                *next += 1;
            }
            Poll::Ready(())
        })
    }
}
