//! Starting coroutines, and reaching the current executor.

use std::borrow::Cow;
use std::fmt;
use std::panic::{self, Location};

use super::handle::JoinHandle;
use crate::kernel::{Core, Instant, Join, JoinError, Name, WeakCore, try_with_core, with_core};

/// Every spawn goes through here.
#[inline]
pub(crate) fn spawn_on<F>(
    core: &Core,
    name: impl Name,
    future: F,
    site: &'static Location<'static>,
) -> JoinHandle<F::Output>
where
    F: Future + 'static,
{
    #[cfg(feature = "tracing")]
    let future = tracing::Instrument::instrument(
        future,
        // With no parent, a chain of spawns does not keep every ancestor's span open.
        tracing::trace_span!(target: "rondel", parent: None, "coroutine", name = name.text(), spawned_at = %site),
    );
    JoinHandle(Join::spawn(core, future, name, site))
}

/// Starts a coroutine on the current executor. It joins the back of the run queue, and never runs
/// inside this call.
///
/// # Panics
///
/// With no current executor.
#[inline]
#[track_caller]
pub fn spawn<F: IntoFuture<IntoFuture: 'static>>(future: F) -> JoinHandle<F::Output> {
    let site = Location::caller();
    with_core("`spawn`", |core| {
        spawn_on(core, (), future.into_future(), site)
    })
}

/// Like [`spawn`], with a name for dumps, deadlock reports and errors.
#[inline]
#[track_caller]
pub fn spawn_named<F: IntoFuture<IntoFuture: 'static>>(
    name: impl Into<Cow<'static, str>>,
    future: F,
) -> JoinHandle<F::Output> {
    let site = Location::caller();
    with_core("`spawn_named`", |core| {
        spawn_on(core, name.into(), future.into_future(), site)
    })
}

/// Spawns on one executor from anywhere on its thread. It does not keep the executor alive.
#[derive(Clone)]
pub struct Spawner(WeakCore);

impl Spawner {
    pub(crate) fn new(core: &Core) -> Spawner {
        Spawner(core.downgrade())
    }

    /// Starts a coroutine. If the executor is gone, the future is dropped and the handle says that
    /// it was cancelled.
    #[inline]
    #[track_caller]
    pub fn spawn<F: IntoFuture<IntoFuture: 'static>>(&self, future: F) -> JoinHandle<F::Output> {
        self.spawn_as((), future.into_future())
    }

    /// Like [`spawn`](Spawner::spawn), with a name for dumps, deadlock reports and errors.
    #[inline]
    #[track_caller]
    pub fn spawn_named<F: IntoFuture<IntoFuture: 'static>>(
        &self,
        name: impl Into<Cow<'static, str>>,
        future: F,
    ) -> JoinHandle<F::Output> {
        self.spawn_as(name.into(), future.into_future())
    }

    /// Like [`spawn_named`](Spawner::spawn_named), for a library that starts a coroutine on behalf
    /// of an earlier call: diagnostics show `site` as the place where it was spawned.
    #[inline]
    pub fn spawn_at<F: IntoFuture<IntoFuture: 'static>>(
        &self,
        site: &'static Location<'static>,
        name: impl Into<Cow<'static, str>>,
        future: F,
    ) -> JoinHandle<F::Output> {
        self.spawn_from(site, name.into(), future.into_future())
    }

    #[inline]
    #[track_caller]
    pub(super) fn spawn_as<F: Future + 'static>(
        &self,
        name: impl Name,
        future: F,
    ) -> JoinHandle<F::Output> {
        self.spawn_from(Location::caller(), name, future)
    }

    #[inline]
    fn spawn_from<F: Future + 'static>(
        &self,
        site: &'static Location<'static>,
        name: impl Name,
        future: F,
    ) -> JoinHandle<F::Output> {
        match self.0.upgrade() {
            Some(core) => spawn_on(&core, name, future, site),
            None => JoinHandle(Join::cancelled()),
        }
    }

    /// Like [`report`], to this executor. If it is gone, to the current one.
    pub fn report(&self, error: JoinError) {
        match self.0.upgrade() {
            Some(core) => core.report(error),
            None => report(error),
        }
    }

    /// Reads the executor's clock. `None` once the executor is gone.
    pub fn now(&self) -> Option<Instant> {
        self.0.upgrade().map(|core| core.clock.now())
    }

    /// Whether the executor is gone.
    pub fn is_closed(&self) -> bool {
        self.0.upgrade().is_none()
    }
}

impl fmt::Debug for Spawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

/// A spawner for the current executor.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn spawner() -> Spawner {
    with_core("this call", Spawner::new)
}

/// A spawner for the current executor, if there is one.
pub fn try_spawner() -> Option<Spawner> {
    try_with_core(|core| core.map(Spawner::new))
}

/// Reports a failure that nobody is left to see, as the executor does with the panic of a detached
/// coroutine: it resumes out of the running or next `block_on` or step, or goes to
/// [`on_unhandled`](crate::Builder::on_unhandled).
///
/// # Panics
///
/// With no current executor the failure resumes here, unless the thread is already panicking.
pub fn report(error: JoinError) {
    try_with_core(|core| match core {
        Some(core) => core.report(error),
        None if std::thread::panicking() => {}
        None => resume(error),
    });
}

/// Unwinds with the failure's payload.
pub(crate) fn resume(error: JoinError) -> ! {
    match error.has_been_printed() {
        true => panic::resume_unwind(error.into_panic()),
        false => panic!("unhandled {error}"),
    }
}

/// The next number from the current executor's [seed](crate::Builder::seed), for simulations. It is
/// not fit for secrets.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn random_u64() -> u64 {
    with_core("`random_u64`", Core::random_u64)
}
