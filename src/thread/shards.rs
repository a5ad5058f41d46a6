//! One executor on each of several threads.

use std::error::Error;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, io, thread};

use super::blocking::forbid_in_coroutine;
use super::lock::lock;
use super::pair::channel;
use super::receiver::Receiver;
use super::router::Router;
use crate::executor::Executor;
use crate::kernel::{self, Core, Courier, JoinError, Latch, Listing, TaskId, Waiters, with_core};
use crate::task;
use crate::watch::Watch;

/// Threads that each run an executor of their own, and take messages of type `M` from an inbox.
///
/// Each shard runs one main coroutine, which ends with an `R`. What it spawns stays on its thread,
/// so need not be `Send`, and is dropped when it ends. Send through the methods of [`Router`].
///
/// When a shard fails, by a panic or a deadlock, every inbox closes, so that nobody waits for ever
/// on its part of the work. [`shutdown`](Self::shutdown) then returns the failure.
///
/// Dropping it without a shutdown cancels the main coroutines, drops what is in the inboxes, and waits
/// for the threads. A failure that nobody has seen is then [reported](task::report).
///
/// ```
/// use std::collections::HashMap;
/// use rondel::thread::{Shard, Shards};
///
/// let shards = Shards::new(2, 64, async |mut shard: Shard<&str>| {
///     let mut counts = HashMap::new();
///     while let Some(word) = shard.inbox.recv().await {
///         *counts.entry(word).or_insert(0) += 1;
///     }
///     counts
/// })?;
/// let counts = rondel::block_on(async {
///     for word in ["to", "be", "or", "not", "to", "be"] {
///         shards.by_key(word).send(word).await.unwrap();
///     }
///     shards.shutdown().await
/// })?;
/// let counts: HashMap<_, _> = counts.into_iter().flatten().collect();
/// assert_eq!((counts["to"], counts["or"]), (2, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping the shards cancels them"]
pub struct Shards<M, R = ()> {
    router: Router<M>,
    control: Arc<Control>,
    threads: Vec<thread::JoinHandle<Result<R, JoinError>>>,
}

/// What the main coroutine of one shard is given.
#[non_exhaustive]
pub struct Shard<M> {
    /// Which shard this is, from zero.
    pub index: usize,
    /// The messages for this shard. It ends, once drained, when the shards shut down.
    pub inbox: Receiver<M>,
    /// Reaches every shard, this one too. Shards that wait for room in each other's inboxes must
    /// keep reading their own meanwhile.
    pub router: Router<M>,
}

struct Control {
    state: Mutex<Mains>,
    failed: Arc<Latch>,
    exited: Arc<Latch>,
    _listing: Listing,
}

impl Waiters for Control {
    fn waiters(&self) -> Vec<(TaskId, &'static str)> {
        [
            self.failed.waiters("a shard to fail"),
            self.exited.waiters("every shard to end"),
        ]
        .concat()
    }
}

struct Mains {
    begun: Vec<(Courier, TaskId)>,
    cancelled: bool,
    running: usize,
}

impl Control {
    /// Lets `cancel` find a main coroutine of the current executor.
    fn enrol(&self, id: TaskId) {
        let courier = with_core("a shard", Core::courier);
        let mut mains = lock(&self.state);
        mains.begun.push((courier, id));
        if mains.cancelled {
            drop(mains);
            kernel::cancel(id);
        }
    }

    fn cancel(&self) {
        let mut mains = lock(&self.state);
        mains.cancelled = true;
        let begun = std::mem::take(&mut mains.begun);
        drop(mains);
        for (courier, id) in begun {
            _ = courier.post(Box::new(move || kernel::cancel(id)));
        }
    }

    fn note_exit(&self) {
        let mut mains = lock(&self.state);
        mains.running -= 1;
        if mains.running == 0 {
            drop(mains);
            self.exited.set();
        }
    }
}

impl<M: Send + 'static, R: Send + 'static> Shards<M, R> {
    /// Starts `count` threads. Each calls a clone of `main` inside its executor, with an inbox that
    /// holds up to `capacity` messages.
    ///
    /// # Errors
    ///
    /// If the system refuses a thread.
    ///
    /// # Panics
    ///
    /// If `count` or `capacity` is zero.
    #[track_caller]
    pub fn new<F: IntoFuture<Output = R> + 'static>(
        count: usize,
        capacity: usize,
        main: impl FnOnce(Shard<M>) -> F + Clone + Send + 'static,
    ) -> io::Result<Self> {
        Shards::with_executors(count, capacity, |_| Executor::new(), main)
    }

    /// Like [`new`](Self::new), but each thread first calls `executor` with its index. That is the
    /// place to choose a seed or [`on_unhandled`](crate::Builder::on_unhandled), or to pin the thread.
    #[track_caller]
    pub fn with_executors<F: IntoFuture<Output = R> + 'static>(
        count: usize,
        capacity: usize,
        executor: impl FnOnce(usize) -> Executor + Clone + Send + 'static,
        main: impl FnOnce(Shard<M>) -> F + Clone + Send + 'static,
    ) -> io::Result<Self> {
        assert!(count > 0, "0 shards could run nothing: use 1 or more");
        let site = Location::caller();
        let (mut senders, mut inboxes) = (Vec::new(), Vec::new());
        for index in 0..count {
            let (sender, inbox) = channel(capacity);
            sender.label(format!("inbox of shard {index}"));
            senders.push(sender);
            inboxes.push(inbox);
        }
        let mut shards = Shards {
            router: Router::new(senders),
            control: Arc::new_cyclic(|this: &Weak<Control>| Control {
                state: Mutex::new(Mains {
                    begun: Vec::new(),
                    cancelled: false,
                    running: count,
                }),
                failed: Latch::new(),
                exited: Latch::new(),
                _listing: Listing::new(this.clone(), site),
            }),
            threads: Vec::new(),
        };
        for (index, inbox) in inboxes.into_iter().enumerate() {
            let shard = Shard {
                index,
                inbox,
                router: shards.router(),
            };
            let (executor, main, control) =
                (executor.clone(), main.clone(), shards.control.clone());
            let thread = thread::Builder::new().name(format!("rondel-shard-{index}"));
            shards
                .threads
                .push(thread.spawn(move || run(shard, &control, site, executor, main))?);
        }
        Ok(shards)
    }
}

/// The life of one shard's thread.
fn run<M: 'static, F: IntoFuture + 'static>(
    shard: Shard<M>,
    control: &Control,
    site: &'static Location<'static>,
    executor: impl FnOnce(usize) -> Executor,
    main: impl FnOnce(Shard<M>) -> F + 'static,
) -> Result<F::Output, JoinError> {
    let router = shard.router.clone();
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let executor = executor(shard.index);
        let name = format!("shard {}", shard.index);
        let main = executor
            .spawner()
            .spawn_at(site, name, async move { main(shard).await });
        executor.enter(|| control.enrol(main.id()));
        executor.block_on(main)
    }))
    .unwrap_or_else(|payload| Err(JoinError::from_panic(payload).at(site)));
    if outcome.is_err() {
        control.failed.set();
        router.close();
    }
    control.note_exit();
    outcome
}

impl<M, R> Shards<M, R> {
    /// A router that can go to other threads.
    pub fn router(&self) -> Router<M> {
        self.router.clone()
    }

    /// A watch that is ready once a shard has failed.
    pub fn failed(&self) -> Watch<'_> {
        Watch::latch(&self.control.failed)
    }

    /// A watch that is ready once every shard has ended.
    pub fn exited(&self) -> Watch<'_> {
        Watch::latch(&self.control.exited)
    }

    /// Closes the inboxes, and waits for every shard to drain its own and end. Gives their results by index.
    ///
    /// Sends are refused from this call on, also those between shards, and give their values back.
    ///
    /// # Cancel safety
    ///
    /// Dropping the wait drops the shards, which cancels them. So under a [`timeout`](crate::timeout)
    /// it is a clean shutdown with a limit.
    pub fn shutdown(mut self) -> impl Future<Output = Result<Vec<R>, ShardError>> {
        self.router.close();
        async move {
            self.exited().await;
            self.join()
        }
    }

    /// Like [`shutdown`](Self::shutdown), but blocks the thread.
    ///
    /// # Panics
    ///
    /// Inside a coroutine.
    #[track_caller]
    pub fn blocking_shutdown(mut self) -> Result<Vec<R>, ShardError> {
        forbid_in_coroutine("blocking_shutdown", "shutdown");
        self.router.close();
        self.join()
    }

    fn join(&mut self) -> Result<Vec<R>, ShardError> {
        let (mut results, mut failures) = (Vec::new(), Vec::new());
        for (index, thread) in self.threads.drain(..).enumerate() {
            match thread.join().map_err(JoinError::from_panic).flatten() {
                Ok(result) => results.push(result),
                Err(error) => failures.push((index, error)),
            }
        }
        match failures.is_empty() {
            true => Ok(results),
            false => Err(ShardError { failures }),
        }
    }
}

impl<M, R> Deref for Shards<M, R> {
    type Target = Router<M>;

    #[inline]
    fn deref(&self) -> &Router<M> {
        &self.router
    }
}

impl<M, R> Drop for Shards<M, R> {
    fn drop(&mut self) {
        self.control.cancel();
        if let Err(ShardError { failures }) = self.join() {
            let errors = failures.into_iter().map(|(_, error)| error);
            errors.filter(JoinError::is_panic).for_each(task::report);
        }
    }
}

impl<M, R> fmt::Debug for Shards<M, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shards")
            .field("inboxes", &self.senders())
            .field("has_failed", &self.control.failed.is_set())
            .finish()
    }
}

impl<M> fmt::Debug for Shard<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shard")
            .field("index", &self.index)
            .field("inbox", &self.inbox)
            .finish_non_exhaustive()
    }
}

/// At least one shard has failed.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShardError {
    /// The index of each shard that failed, in order, and its failure.
    pub failures: Vec<(usize, JoinError)>,
}

impl fmt::Display for ShardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        self.failures.iter().try_for_each(|(index, error)| {
            write!(
                f,
                "{}shard {index} failed: {error}",
                std::mem::replace(&mut separator, "; ")
            )
        })
    }
}

impl Error for ShardError {}
