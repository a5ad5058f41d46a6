//! Everything that one program works on. No cell stays borrowed while the runtime is called.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::Waker;

use rondel::channel::{self, Receiver, Sender};
use rondel::sync::Semaphore;
use rondel::time::Instant;
use rondel::{Event, Executor, Group, JoinHandle, Spawner, Task};

use crate::model::{Life, Permits, Queue, raise};
use crate::program::{Op, Settings};

pub type Boxed = Pin<Box<dyn Future<Output = ()>>>;

/// An executor, and what its host knows about it.
pub struct Host {
    pub group: Group,
    pub executor: Executor,
    pub members: RefCell<Vec<Rc<Life>>>,
    /// Set by `on_wake`.
    pub told: std::sync::Arc<std::sync::atomic::AtomicBool>,
    /// When the last step asked for the next.
    pub due: Cell<Instant>,
    pub steps_open: Cell<usize>,
    pub spawned: Cell<u64>,
    pub last_started: Cell<u64>,
}

/// Who polls a wait.
#[derive(Clone)]
pub struct Poller {
    pub host: Weak<Host>,
    pub spawner: Spawner,
    pub kind: PollerKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PollerKind {
    Coroutine,
    Host,
    Nobody,
}

/// Lives as long as one wait does.
pub struct Probe {
    pub what: &'static str,
    pub poller: Poller,
    pub could_end: Box<dyn Fn() -> bool>,
}

#[derive(Clone)]
pub struct Channel(pub Sender<Token>, pub Receiver<Token>, pub Rc<Queue>);

#[derive(Clone)]
pub struct Coroutine {
    pub task: Task,
    pub host: Weak<Host>,
    pub life: Rc<Life>,
    pub handle: Rc<Cell<Option<JoinHandle<Token>>>>,
}

pub struct HostWait {
    pub future: Boxed,
    pub host: Weak<Host>,
    pub woken: Rc<Cell<bool>>,
}

/// What is dropped at the end, before the leaks are counted.
#[derive(Default)]
pub struct Things {
    pub hosts: RefCell<Vec<Rc<Host>>>,
    pub channels: RefCell<Vec<Channel>>,
    /// Each with the number of its sets and pulses.
    pub events: RefCell<Vec<(Event, Rc<Cell<usize>>)>>,
    pub semaphores: RefCell<Vec<(Semaphore, Rc<Permits>)>>,
    pub coroutines: RefCell<Vec<Coroutine>>,
    pub host_waits: [Cell<Option<HostWait>>; 4],
    pub abandoned: RefCell<Vec<Boxed>>,
    pub stash: RefCell<Vec<(Waker, Rc<Cell<bool>>)>>,
    pub crowd: RefCell<Vec<JoinHandle<()>>>,
}

pub struct World {
    pub settings: Settings,
    pub things: Things,
    /// Given from outside, since operations start waits and waits perform operations.
    pub perform: fn(&World, Op, Option<&Poller>),
    pub counts: Counts,
    pub on_wake: Cell<Vec<Op>>,
    pub queues: RefCell<Vec<Rc<Queue>>>,
    pub probes: RefCell<Vec<Weak<Probe>>>,
    pub forgotten: RefCell<Vec<(*mut u8, Layout)>>,
    /// Once set, callbacks do nothing.
    pub ending: Cell<bool>,
}

#[derive(Default)]
pub struct Counts {
    pub tokens_made: Cell<u64>,
    pub tokens_live: Cell<usize>,
    pub wakers_live: Cell<usize>,
    pub callbacks_made: Cell<usize>,
    pub callbacks_open: Cell<usize>,
    pub ops_open: Cell<usize>,
    pub withs_open: Cell<usize>,
    pub panics: Cell<usize>,
    pub crowds: Cell<usize>,
}

thread_local! {
    pub static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

pub fn world() -> Rc<World> {
    WORLD
        .with_borrow(Clone::clone)
        .expect("a program is running")
}

pub fn try_pick<T: Clone>(list: &RefCell<Vec<T>>, number: u8) -> Option<T> {
    let list = list.borrow();
    Some(list[usize::from(number).checked_rem(list.len())?].clone())
}

pub fn pick<T: Clone>(list: &RefCell<Vec<T>>, number: u8) -> T {
    try_pick(list, number).expect("the list is filled at the start")
}

impl World {
    /// Runs the operations of a waker, a destructor or `on_wake`.
    pub fn call_back(&self, ops: Vec<Op>, poller: Option<&Poller>) {
        if !self.ending.get() && !ops.is_empty() {
            self.counts.callbacks_made.update(|count| count + 1);
            let _open = raise(&self.counts.callbacks_open, 1);
            ops.into_iter()
                .for_each(|op| (self.perform)(self, op, poller));
        }
    }

    pub fn channel(&self, index: usize) -> Channel {
        let capacity = [1, 2, usize::MAX][index];
        let (tx, rx) = match capacity {
            usize::MAX => channel::unbounded(),
            _ => channel::bounded(capacity),
        };
        let queue = Rc::new(Queue::new(capacity));
        self.queues.borrow_mut().push(Rc::clone(&queue));
        Channel(tx, rx, queue)
    }
}

impl Host {
    pub fn poller(self: &Rc<Self>, kind: PollerKind) -> Poller {
        Poller {
            host: Rc::downgrade(self),
            spawner: self.executor.spawner(),
            kind,
        }
    }
}

/// A value that is counted until it is dropped, and then runs operations.
pub struct Token {
    pub id: u64,
    on_drop: Vec<Op>,
    poller: Option<Poller>,
}

impl Token {
    pub fn new(on_drop: Vec<Op>, poller: Option<Poller>) -> Token {
        let counts = &world().counts;
        counts.tokens_live.update(|count| count + 1);
        let id = counts.tokens_made.replace(counts.tokens_made.get() + 1);
        Token {
            id,
            on_drop,
            poller,
        }
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        let world = world();
        world.counts.tokens_live.update(|count| count - 1);
        world.call_back(std::mem::take(&mut self.on_drop), self.poller.as_ref());
    }
}
