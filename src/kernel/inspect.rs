//! Finds out what each coroutine waits on, by walking the watch lists. Waiting records nothing for it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::panic::Location;
use std::time::Duration;

use super::clock::{Instant, NEVER};
use super::core::{self, Core};
use super::header::{CANCELLED, LENT, QUEUED, RUNNING};
use super::id::{TaskId, Word};
use super::{exit, registry, roster, source};

/// What a coroutine is doing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[non_exhaustive]
pub enum TaskState {
    /// It is being polled.
    Running,
    /// It is in the run queue.
    Ready,
    /// It is suspended until something wakes it.
    Waiting,
    /// It is cancelled, and is dropped when the enclosing `with` or poll returns.
    Cancelled,
}

/// One thing that a coroutine waits on.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct WaitInfo {
    /// The kind of wait, in words: `"an event"`, `"room in a full channel"`.
    pub what: &'static str,
    /// The source's label, or the name of the coroutine whose exit is awaited.
    pub label: Option<Cow<'static, str>>,
    /// Where the source was made, or that coroutine spawned.
    pub made_at: Option<&'static Location<'static>>,
    /// For a timer, the time until it fires.
    pub due_in: Option<Duration>,
}

/// One live coroutine.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct TaskInfo {
    /// Its id.
    pub id: TaskId,
    /// The name given to `spawn_named`.
    pub name: Option<Cow<'static, str>>,
    /// Where it was spawned.
    pub spawned_at: &'static Location<'static>,
    /// What it is doing.
    pub state: TaskState,
    /// What can wake it.
    pub waits: Vec<WaitInfo>,
    /// If the last step spent its budget: this coroutine's share, in percent, of the polls sampled
    /// towards its end. Otherwise zero.
    pub busy_percent: u8,
}

/// Names the coroutine that was polled at some moment.
#[derive(Clone, Copy)]
pub struct Sample(Word);

impl Sample {
    pub const NONE: Sample = Sample(Word::NONE);

    #[inline]
    pub fn last_polled(core: &Core) -> Sample {
        Sample(core.last_polled.get())
    }
}

fn plain(what: &'static str) -> WaitInfo {
    WaitInfo {
        what,
        label: None,
        made_at: None,
        due_in: None,
    }
}

/// The live coroutines, oldest first.
pub fn tasks(core: &Core, samples: &[Sample]) -> Vec<TaskInfo> {
    let find = |word| Some(core.scheduler.table(|table| table.find(word))?.task.id());
    let mut waits = BTreeMap::<TaskId, Vec<WaitInfo>>::new();
    visit_waits(core, |word, wait| {
        find(word)
            .into_iter()
            .for_each(|id| waits.entry(id).or_default().push(wait()))
    });
    let sampled: Vec<_> = samples.iter().filter_map(|sample| find(sample.0)).collect();

    let mut entries: Vec<_> = core.scheduler.table(|table| table.iter().collect());
    entries.sort_unstable_by_key(|entry| entry.task.id());
    let describe = |entry: super::table::Entry| {
        let (task, id) = (entry.task, entry.task.id());
        let states = [
            (CANCELLED, TaskState::Cancelled),
            (RUNNING, TaskState::Running),
            (QUEUED, TaskState::Ready),
        ];
        let state = states
            .into_iter()
            .find(|(flag, _)| task.is(*flag))
            .map_or(TaskState::Waiting, |(_, state)| state);
        let mut waits = waits.remove(&id).unwrap_or_default();
        if waits.is_empty() && state == TaskState::Waiting && task.is(LENT) {
            waits.push(plain("a waker that it gave to other code"));
        }
        let busy_percent = (100 * sampled.iter().filter(|&&sample| sample == id).count()
            / samples.len().max(1)) as u8;
        TaskInfo {
            id,
            name: task.name(),
            spawned_at: entry.site,
            state,
            waits,
            busy_percent,
        }
    };
    entries.into_iter().map(describe).collect()
}

/// Reports every wait on this thread that could be by one of the core's coroutines.
fn visit_waits(core: &Core, mut f: impl FnMut(Word, &dyn Fn() -> WaitInfo)) {
    source::visit_waiters(|head, what, word| {
        f(word, &|| WaitInfo {
            label: head.label.borrow().clone(),
            made_at: Some(head.made_at),
            ..plain(what)
        });
    });
    for entry in roster::entries() {
        let waiters = entry.source.upgrade().map(|source| source.waiters());
        for (id, what) in waiters.into_iter().flatten() {
            f(id.word, &|| WaitInfo {
                label: entry.label.clone(),
                made_at: Some(entry.made_at),
                ..plain(what)
            });
        }
    }
    for number in registry::numbers() {
        core::peek(Word::new(number, 0, 0), |other| {
            for entry in other
                .scheduler
                .table(|table| table.iter().collect::<Vec<_>>())
            {
                let wait = || WaitInfo {
                    label: entry.task.name(),
                    made_at: Some(entry.site),
                    ..plain("the exit of a coroutine")
                };
                exit::waiters(other, entry.task)
                    .into_iter()
                    .for_each(|word| f(word, &wait));
            }
        });
    }
    let now = core.clock.now();
    for node in core.timers.iter() {
        f(node.waiter.owner.get(), &|| match node.value.get() {
            NEVER => plain("a timer that never fires"),
            deadline => WaitInfo {
                due_in: Some(Instant(deadline) - now),
                ..plain("a timer")
            },
        });
    }
    for (list, what) in [
        (&core.frame_waiters, "the next frame"),
        (&core.conditions, "a condition"),
        (&core.idlers, "the executor to be idle"),
    ] {
        list.iter()
            .for_each(|node| f(node.waiter.owner.get(), &|| plain(what)));
    }
}
