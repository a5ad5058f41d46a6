//! Which items form a batch, and when it starts.
//!
//! Items wait in one queue: first the sealed batches, then the open one. Each batch is *released*
//! once, which earns it one job. A job takes whichever batch is oldest, so batches start in order.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::fmt;
use std::iter;
use std::mem;
use std::ops::Deref;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use crate::promise::{self, Promise, Resolver};
use crate::task::{self, Spawner, Task};
use crate::time::{Instant, sleep_until};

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
    /// The emptied storage of a finished batch.
    spare: Cell<VecDeque<T>>,
    /// How many items have left the queue.
    departed: Cell<u64>,
    /// The sizes of the batches that take no more items.
    sealed: RefCell<VecDeque<usize>>,
    /// The size of the open batch.
    open: Cell<usize>,
    open_is_released: Cell<bool>,
    /// Tells the open batch from those before it.
    open_number: Cell<u64>,
    /// The job that will release the open batch.
    alarm: Cell<Option<Task>>,
    /// When that is, with `Flush::After`.
    due: Cell<Instant>,
    /// Jobs that have been given a batch, or the right to one, and have not ended.
    in_flight: Cell<usize>,
    /// Released batches that wait for a job to end.
    held_back: Cell<usize>,
    when: Cell<Flush>,
    max_batch: Cell<usize>,
    max_in_flight: Cell<usize>,
    spawn_job: Box<SpawnJob<T>>,
    pub spawner: Spawner,
    site: &'static Location<'static>,
}

/// It takes the parts of a ticket, which fit in registers.
type SpawnJob<T> = dyn Fn(Rc<Schedule<T>>, Turn) -> Task;

/// What the clones of a dispatcher share. Jobs keep the schedule alive, but not this.
pub(super) struct Owner<T: 'static>(Rc<Schedule<T>>);

impl<T> Owner<T> {
    #[track_caller]
    pub fn new<F: Future<Output = ()> + 'static>(
        name: &'static str,
        when: Flush,
        run: impl Fn(Ticket<T>) -> F + 'static,
    ) -> Self {
        let site = Location::caller();
        let Some(spawner) = task::try_spawner() else {
            panic!(
                "a {name} needs a current executor: make it in a coroutine, or inside `Executor::enter`"
            );
        };
        Owner(Rc::new(Schedule {
            items: RefCell::default(),
            spare: Cell::default(),
            departed: Cell::new(0),
            sealed: RefCell::default(),
            open: Cell::new(0),
            open_is_released: Cell::new(false),
            open_number: Cell::new(0),
            alarm: Cell::new(None),
            due: Cell::new(Instant::ZERO),
            in_flight: Cell::new(0),
            held_back: Cell::new(0),
            when: Cell::new(when),
            max_batch: Cell::new(usize::MAX),
            max_in_flight: Cell::new(usize::MAX),
            spawner: spawner.clone(),
            spawn_job: Box::new(move |schedule, turn| {
                let job = run(Ticket { schedule, turn });
                spawner.spawn_at(site, name, job).task()
            }),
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

    /// `item` is called once there is room, so that it is built in place.
    #[inline]
    pub fn push(self: &Rc<Self>, item: impl FnOnce() -> T) {
        self.items.borrow_mut().extend(iter::once_with(item));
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
            Flush::Idle => self.set_alarm(Turn::Idle(self.open_number.get())),
            // The caller may be host code, or run on another clock.
            Flush::After(delay) => match self.spawner.now() {
                Some(now) => {
                    self.due.set(now + delay);
                    self.set_alarm(Turn::Due(self.open_number.get()));
                }
                None => self.release_open(),
            },
            Flush::Manual => {}
        }
    }

    fn set_alarm(self: &Rc<Self>, turn: Turn) {
        self.alarm.set(Some(self.spawn(turn)));
    }

    #[inline]
    fn spawn(self: &Rc<Self>, turn: Turn) -> Task {
        (self.spawn_job)(self.clone(), turn)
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

    #[inline]
    fn has_room(&self) -> bool {
        self.in_flight.get() < self.max_in_flight.get()
    }

    #[inline]
    fn spawn_jobs(self: &Rc<Self>) {
        while self.held_back.get() > 0 && self.has_room() {
            self.held_back.update(|count| count - 1);
            if self.spawner.is_closed() {
                self.take_oldest();
            } else {
                self.in_flight.update(|count| count + 1);
                self.spawn(Turn::Now);
            }
        }
    }

    #[inline]
    fn take_oldest(&self) -> VecDeque<T> {
        let (mut items, mut sealed) = (self.items.borrow_mut(), self.sealed.borrow_mut());
        let size = sealed.pop_front().unwrap_or_else(|| self.close_open());
        self.departed.update(|count| count + size as u64);
        let mut batch = self.spare.take();
        if size == items.len() && items.capacity() <= RETAINED {
            return mem::replace(&mut items, batch);
        }
        batch.extend(items.drain(..size));
        if items.capacity() > RETAINED.max(8 * items.len()) {
            let room = RETAINED.max(2 * items.len());
            items.shrink_to(room);
            sealed.shrink_to(room);
        }
        batch
    }

    pub fn debug(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("waiting", &self.items.borrow().len())
            .field("in_flight", &self.in_flight.get())
            .field("flush_when", &self.when.get())
            .finish_non_exhaustive()
    }
}

/// What a job is spawned with: its claim on a batch. It counts as in flight from its turn until it
/// is dropped, and however it is dropped, no caller is left waiting.
pub(super) struct Ticket<T: 'static> {
    schedule: Rc<Schedule<T>>,
    turn: Turn,
}

#[derive(Clone, Copy)]
enum Turn {
    /// When the executor is idle, if the batch with this number is still open.
    Idle(u64),
    /// When the batch with this number is due, if it is still open.
    Due(u64),
    Now,
    Taken,
}

impl<T> Ticket<T> {
    /// Whether [`wait`](Self::wait) must come before [`take`](Self::take).
    #[inline]
    pub fn is_early(&self) -> bool {
        !matches!(self.turn, Turn::Now)
    }

    /// Waits for the job's turn. False if it gets none, and must end.
    pub async fn wait(&mut self) -> bool {
        match self.turn {
            Turn::Due(_) => sleep_until(self.schedule.due.get()).await,
            _ => task::idle().await,
        }
        let schedule = &self.schedule;
        if !self.is_for_open_batch() || !schedule.has_room() {
            return false;
        }
        schedule.open_is_released.set(true);
        schedule.in_flight.update(|count| count + 1);
        self.turn = Turn::Now;
        true
    }

    #[inline]
    fn is_for_open_batch(&self) -> bool {
        let open = self.schedule.open_number.get();
        matches!(self.turn, Turn::Idle(number) | Turn::Due(number) if number == open)
    }

    /// Takes the oldest batch.
    #[inline]
    pub fn take(&mut self) -> VecDeque<T> {
        self.turn = Turn::Taken;
        self.schedule.take_oldest()
    }

    /// Keeps the storage of a batch that has been emptied.
    #[inline]
    pub fn recycle(&self, batch: VecDeque<T>) {
        if batch.is_empty() && batch.capacity() <= RETAINED {
            self.schedule.spare.set(batch);
        }
    }

    /// Whether any item has not started.
    #[inline]
    pub fn others_wait(&self) -> bool {
        !self.schedule.items.borrow().is_empty()
    }

    /// Where the dispatcher was made.
    #[inline]
    pub fn site(&self) -> &'static Location<'static> {
        self.schedule.site
    }
}

impl<T> Drop for Ticket<T> {
    #[inline]
    fn drop(&mut self) {
        let _abandoned = match self.turn {
            Turn::Taken => None,
            Turn::Now => Some(self.take()),
            _ if self.is_for_open_batch() => return self.schedule.release_open(),
            _ => return,
        };
        self.schedule.in_flight.update(|count| count - 1);
        self.schedule.spawn_jobs();
    }
}

/// Fails each resolver. The last gets the original, so that no copy of a panic stays behind to
/// count as seen.
#[cold]
pub(super) fn fail_all<R, E: Clone>(
    resolvers: impl Iterator<Item = Resolver<R, E>>,
    error: promise::Error<E>,
) {
    let last = resolvers.reduce(|resolver, next| {
        resolver.settle(Err(error.clone()));
        next
    });
    if let Some(resolver) = last {
        resolver.settle(Err(error));
    }
}
