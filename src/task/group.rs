//! Coroutines that end with their owner.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use smallvec::SmallVec;

use super::handle::JoinHandle;
use super::spawn::Spawner;
use crate::kernel::{self, Drive, Name, Signal, Source, State, TaskId, Wait, with_core};
use crate::watch::Watch;

/// Owns coroutines: dropping it cancels them all. It keeps no results.
///
/// ```
/// rondel::block_on(async {
///     let scripts = rondel::Group::new();
///     scripts.spawn(async { /* walk */ });
///     scripts.spawn(async { /* talk */ });
///     assert_eq!(scripts.len(), 2);
///     scripts.emptied().await;
/// });
/// ```
pub struct Group {
    spawner: Spawner,
    members: Source<Members>,
}

struct Members {
    live: Cell<usize>,
    /// In the order of spawning. Those that have ended stay until they are the greater part.
    ids: RefCell<SmallVec<[TaskId; 2]>>,
}

impl State for Members {
    type Lists = Signal;
    const WAITS: &'static [&'static str] = &["a group to empty"];
}

/// Counts one coroutine in the group until its future has been dropped.
struct Member(Source<Members>);

impl<F: Future> Drive<F> for Member {
    type Output = F::Output;

    #[inline]
    fn poll(&mut self, future: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<F::Output> {
        future.poll(cx)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let live = self.0.live.get() - 1;
        self.0.live.set(live);
        let mut ids = self.0.ids.borrow_mut();
        if ids.len() > 2 * live + 16 {
            ids.retain(|id| !kernel::is_finished(*id));
            if ids.capacity() > 1024.max(8 * ids.len()) {
                ids.shrink_to_fit();
            }
        }
        drop(ids);
        if live == 0 {
            self.0.lists().set_and_wake();
        }
    }
}

impl Group {
    /// An empty group on the current executor.
    ///
    /// # Panics
    ///
    /// With no current executor.
    #[track_caller]
    #[allow(clippy::new_without_default, reason = "it needs a current executor")]
    pub fn new() -> Group {
        let spawner = with_core("`Group::new`", Spawner::new);
        let members = Source::new(Members {
            live: Cell::new(0),
            ids: RefCell::default(),
        });
        members.lists().set_and_wake();
        Group { spawner, members }
    }

    /// Starts a coroutine in the group. Dropping the handle leaves it there.
    #[track_caller]
    pub fn spawn<F: IntoFuture<IntoFuture: 'static>>(&self, future: F) -> JoinHandle<F::Output> {
        self.spawn_as((), future.into_future())
    }

    /// Like [`spawn`](Group::spawn), with a name for dumps, deadlock reports and errors.
    #[track_caller]
    pub fn spawn_named<F: IntoFuture<IntoFuture: 'static>>(
        &self,
        name: impl Into<Cow<'static, str>>,
        future: F,
    ) -> JoinHandle<F::Output> {
        self.spawn_as(name.into(), future.into_future())
    }

    #[track_caller]
    fn spawn_as<F: Future + 'static>(&self, name: impl Name, future: F) -> JoinHandle<F::Output> {
        self.members.live.set(self.len() + 1);
        self.members.lists().reset();
        let handle = self
            .spawner
            .spawn_as(name, Wait::new(Member(self.members.clone()), future));
        self.members.ids.borrow_mut().push(handle.id());
        handle
    }

    /// How many of its coroutines have not ended.
    pub fn len(&self) -> usize {
        self.members.live.get()
    }

    /// Whether all of its coroutines have ended.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// [Cancels](super::Task::cancel) the coroutines that are in the group now, oldest first. The
    /// group can be used again.
    pub fn cancel_all(&self) {
        self.members.ids.take().into_iter().for_each(kernel::cancel);
    }

    /// A watch that is ready while the group is empty.
    pub fn emptied(&self) -> Watch<'_> {
        Watch::signal(self.members.lists())
    }

    /// Names the group in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.members.set_label(label.into());
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.cancel_all();
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("len", &self.len()).finish()
    }
}
