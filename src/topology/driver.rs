//! The coroutine that fires a bus's timers and works off its queue.

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;

use super::key::BusKey;
use super::pump::{Core, STRETCH};
use super::shared::{NEVER, flag};
use crate::time::{self, Instant};
use crate::{JoinError, task};

/// Binds the bus to the current executor, unless it has one.
#[track_caller]
pub(super) fn bind<K, V, S>(core: &Rc<Core<K, V, S>>, site: &'static Location<'static>)
where
    K: ?Sized + BusKey,
    V: Clone + 'static,
    S: BuildHasher + Clone + 'static,
{
    if let Some(executor) = core.shared.executor.get() {
        return assert!(
            !executor.is_closed(),
            "this bus's executor has been dropped: make a new bus"
        );
    }
    let Some(executor) = task::try_spawner() else {
        panic!(
            "a bus needs an executor for timers, async maps and queues: build it in a coroutine or in `Executor::enter`"
        )
    };
    let driver = Driver(core.clone());
    core.shared
        .executor
        .get_or_init(|| executor)
        .spawn_at(site, "bus", driver.run());
}

struct Driver<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static>(
    Rc<Core<K, V, S>>,
);

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Driver<K, V, S> {
    async fn run(self) {
        let (core, shared) = (&self.0, &self.0.shared);
        while !shared.has(flag::CLOSED) {
            // An awake driver needs no signal for new timers: it looks at them before it sleeps.
            shared.alarm.set(0);
            let now = (!shared.has(flag::BUSY) && self.next_timer() != NEVER).then(|| shared.now());
            // Handlers are guarded one by one. This is for a key's `Hash` or a value's `Clone`.
            let more = catch_unwind(AssertUnwindSafe(|| core.pump(STRETCH, now))).unwrap_or_else(
                |payload| {
                    task::report(JoinError::from_panic(payload));
                    true
                },
            );
            // The bus is busy here if one of its handlers is stepping the executor.
            if more || shared.has(flag::BUSY) {
                task::yield_now().await;
                continue;
            }
            if shared.has(flag::CLOSED) {
                break;
            }
            shared.signal.reset();
            let alarm = self.next_timer();
            shared.alarm.set(alarm);
            if alarm == NEVER {
                shared.signal.wait().await;
            } else if alarm > shared.now() {
                let deadline = Instant::from_nanos(alarm.wrapping_sub(shared.shift.get()));
                _ = time::timeout_at(deadline, shared.signal.wait()).await;
            } else {
                task::yield_now().await;
            }
        }
    }

    fn next_timer(&self) -> u64 {
        let held = self.0.timers_stopped.get() || self.0.shared.has(flag::STALLED);
        if held {
            NEVER
        } else {
            self.0.engine.borrow().env.next_timer()
        }
    }
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Drop
    for Driver<K, V, S>
{
    /// If the executor goes while the bus is closing, nobody else would finish that.
    fn drop(&mut self) {
        self.0.bound.get().inspect(|bound| bound.room.close());
        if self.0.is_closing() {
            self.0.close();
            self.0.halt();
        }
    }
}
