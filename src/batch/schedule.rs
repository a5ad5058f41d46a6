//! Which items form a batch, and when it starts.
//!
//! Items wait in one queue: first the sealed batches, then the open one. Each batch is *released*
//! once, which earns it one job. A job takes whichever batch is oldest, so batches start in order.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{VecDeque, vec_deque};
use std::fmt;
use std::ops::Deref;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use crate::promise::{self, Promise, Resolver};
use crate::task::{self, Spawner, Task};
use crate::time::sleep_until;

/// Collections give back what they hold beyond this many entries when they empty.
pub(super) const RETAINED: usize = 2048;

/// When a batch is sent, unless it fills up or is flushed first.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Flush {
    /// Once the coroutines that were queued at the first add have had their turn.
    InOrder,
    /// Once nothing else can run, so that callers many hops behind join too. It spends no clock
    /// time, and like [`idle`](crate::idle) it does not wait for an endless yielder.
    Idle,
    /// This long after the first add.
    After(Duration),
    /// Only on `flush`, or when the last handle is dropped.
    Manual,
}

pub(super) struct Schedule<T: 'static> {
    items: RefCell<VecDeque<T>>,
    /// How many items have left the queue.
    departed: Cell<u64>,
    /// The sizes of the batches that take no more items.
    sealed: RefCell<VecDeque<usize>>,
    /// The size of the open batch.
    open: Cell<usize>,
    open_is_released: Cell<bool>,
    /// Tells the open batch from those before it.
    open_number: Cell<u64>,
    /// The coroutine that will release the open batch.
    alarm: Cell<Option<Task>>,
    /// Jobs that have been spawned and have not ended.
    in_flight: Cell<usize>,
    /// Released batches that wait for a job to end.
    held_back: Cell<usize>,
    when: Cell<Flush>,
    max_batch: Cell<usize>,
    max_in_flight: Cell<usize>,
    spawn_job: Box<dyn Fn(Job<T>)>,
    pub spawner: Spawner,
    site: &'static Location<'static>,
}

/// What the clones of a dispatcher share. Jobs keep the schedule alive, but not this.
pub(super) struct Owner<T: 'static>(Rc<Schedule<T>>);

impl<T> Owner<T> {
    #[track_caller]
    pub fn new<F: Future<Output = ()> + 'static>(
        name: &'static str,
        when: Flush,
        run: impl Fn(Job<T>) -> F + 'static,
    ) -> Self {
        let site = Location::caller();
        let Some(spawner) = task::try_spawner() else {
            panic!(
                "a {name} needs a current executor: make it in a coroutine, or inside `Executor::enter`"
            );
        };
        Owner(Rc::new(Schedule {
            items: RefCell::default(),
            departed: Cell::new(0),
            sealed: RefCell::default(),
            open: Cell::new(0),
            open_is_released: Cell::new(false),
            open_number: Cell::new(0),
            alarm: Cell::new(None),
            in_flight: Cell::new(0),
            held_back: Cell::new(0),
            when: Cell::new(when),
            max_batch: Cell::new(usize::MAX),
            max_in_flight: Cell::new(usize::MAX),
            spawner: spawner.clone(),
            spawn_job: Box::new(move |job| drop(spawner.spawn_at(site, name, run(job)))),
            site,
        }))
    }
}

impl<T> Deref for Owner<T> {
    type Target = Rc<Schedule<T>>;

    #[inline]
    fn deref(&self) -> &Rc<Schedule<T>> {
        &self.0
    }
}

impl<T> Drop for Owner<T> {
    fn drop(&mut self) {
        self.flush();
    }
}

/// Each setter first sends what was gathered under the old rule.
impl<T> Schedule<T> {
    #[track_caller]
    pub fn set_max_batch(self: &Rc<Self>, size: usize) {
        assert!(size > 0, "`max_batch` must be at least 1");
        self.flush();
        self.max_batch.set(size);
    }

    #[track_caller]
    pub fn set_max_in_flight(self: &Rc<Self>, batches: usize) {
        assert!(batches > 0, "`max_in_flight` must be at least 1");
        self.flush();
        self.max_in_flight.set(batches);
        self.spawn_jobs();
    }

    pub fn set_flush(self: &Rc<Self>, when: Flush) {
        self.flush();
        self.when.set(when);
    }
}

impl<T> Schedule<T> {
    /// A promise for a caller.
    #[inline]
    #[track_caller]
    pub fn pending<R, E>(&self) -> (Resolver<R, E>, Promise<R, E>) {
        let (resolver, promise) = promise::pending();
        if self.when.get() == Flush::Manual {
            promise.label("a batch that needs flush()");
        }
        (resolver, promise)
    }

    /// The items that have not started, and how many came before them.
    #[inline]
    pub fn waiting(&self) -> (RefMut<'_, VecDeque<T>>, u64) {
        (self.items.borrow_mut(), self.departed.get())
    }

    #[inline]
    pub fn push(self: &Rc<Self>, item: T) {
        self.items.borrow_mut().push_back(item);
        let size = self.open.get() + 1;
        self.open.set(size);
        if size >= self.max_batch.get() {
            self.flush();
        } else if size == 1 {
            self.begin_batch();
        }
    }

    fn begin_batch(self: &Rc<Self>) {
        match self.when.get() {
            Flush::InOrder => self.release_open(),
            Flush::Idle => self.release_after(task::idle()),
            // The caller may be host code, or run on another clock.
            Flush::After(delay) => match self.spawner.now() {
                Some(now) => self.release_after(sleep_until(now + delay)),
                None => self.release_open(),
            },
            Flush::Manual => {}
        }
    }

    fn release_after(self: &Rc<Self>, wait: impl Future<Output = ()> + 'static) {
        let alarm = Alarm(self.clone(), self.open_number.get());
        let handle = self.spawner.spawn_at(self.site, "batch flush", async move {
            let _alarm = alarm;
            wait.await;
        });
        self.alarm.set(Some(handle.task()));
    }

    /// Seals the open batch, and releases it.
    pub fn flush(self: &Rc<Self>) {
        if self.open.get() == 0 {
            return;
        }
        let (was_released, alarm) = (self.open_is_released.get(), self.alarm.take());
        self.sealed.borrow_mut().push_back(self.close_open());
        if !was_released {
            alarm.inspect(Task::cancel);
            self.release();
        }
    }

    fn close_open(&self) -> usize {
        self.open_is_released.set(false);
        self.open_number.update(|number| number + 1);
        self.open.take()
    }

    /// The batch goes on growing until its job takes it.
    fn release_open(self: &Rc<Self>) {
        self.open_is_released.set(true);
        self.release();
    }

    fn release(self: &Rc<Self>) {
        self.held_back.update(|count| count + 1);
        self.spawn_jobs();
    }

    fn spawn_jobs(self: &Rc<Self>) {
        while self.held_back.get() > 0 && self.in_flight.get() < self.max_in_flight.get() {
            self.held_back.update(|count| count - 1);
            if self.spawner.is_closed() {
                self.abandon_oldest();
                continue;
            }
            self.in_flight.update(|count| count + 1);
            (self.spawn_job)(Job {
                schedule: self.clone(),
                has_begun: false,
            });
        }
    }

    #[inline]
    fn take_oldest<B>(&self, collect: impl FnOnce(vec_deque::Drain<'_, T>) -> B) -> B {
        let (mut items, mut sealed) = (self.items.borrow_mut(), self.sealed.borrow_mut());
        let size = sealed.pop_front().unwrap_or_else(|| self.close_open());
        self.departed.update(|count| count + size as u64);
        let batch = collect(items.drain(..size));
        if items.capacity() > RETAINED.max(8 * items.len()) {
            let room = RETAINED.max(2 * items.len());
            items.shrink_to(room);
            sealed.shrink_to(room);
        }
        batch
    }

    #[cold]
    fn abandon_oldest(&self) {
        drop(self.take_oldest(|items| Vec::from_iter(items)));
    }

    pub fn debug(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("waiting", &self.items.borrow().len())
            .field("in_flight", &self.in_flight.get())
            .field("flush_when", &self.when.get())
            .finish_non_exhaustive()
    }
}

/// Releases the open batch with this number when its coroutine ends, however that happens.
struct Alarm<T: 'static>(Rc<Schedule<T>>, u64);

impl<T> Drop for Alarm<T> {
    fn drop(&mut self) {
        if self.0.open_number.get() == self.1 {
            self.0.release_open();
        }
    }
}

/// The right to run one batch. It counts as in flight until it is dropped.
pub(super) struct Job<T: 'static> {
    schedule: Rc<Schedule<T>>,
    has_begun: bool,
}

impl<T> Job<T> {
    /// Takes the oldest batch. `collect` must only move the items.
    #[inline]
    pub fn begin<B>(&mut self, collect: impl FnOnce(vec_deque::Drain<'_, T>) -> B) -> B {
        self.has_begun = true;
        self.schedule.take_oldest(collect)
    }

    /// Whether any item has not started.
    pub fn others_wait(&self) -> bool {
        !self.schedule.items.borrow().is_empty()
    }

    /// Where the dispatcher was made.
    pub fn site(&self) -> &'static Location<'static> {
        self.schedule.site
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        if !self.has_begun {
            self.schedule.abandon_oldest();
        }
        self.schedule.in_flight.update(|count| count - 1);
        self.schedule.spawn_jobs();
    }
}

/// Settles each resolver with its own copy of `shared`. The last gets the original, so a lone
/// caller costs no clone, and no copy of a panic stays behind to count as seen.
#[inline]
pub(super) fn share<S: Clone, R, E>(
    resolvers: impl IntoIterator<Item = Resolver<R, E>>,
    shared: S,
    outcome: impl Fn(S) -> Result<R, promise::Error<E>>,
) {
    let last = resolvers.into_iter().reduce(|resolver, next| {
        resolver.settle(outcome(shared.clone()));
        next
    });
    if let Some(resolver) = last {
        resolver.settle(outcome(shared));
    }
}
