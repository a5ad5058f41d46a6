//! Which types may cross threads. The compiler checks all of it: a fault here fails the build.

use std::error::Error;
use std::fmt::Debug;
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::time::Duration;

use rondel::channel::{self, latest, oneshot};
use rondel::sync::{self, Mutex, MutexGuard, Semaphore, SemaphorePermit};
use rondel::time::{self, Instant, Interval, Sleep};
use rondel::watch::WatchFuture;
use rondel::{
    Deadlock, Dump, Event, Executor, Group, JoinError, JoinHandle, Next, Remote, Spawner, Task,
    TaskId, Tick, Watch,
};

/// `Marker` can be inferred only if one of the impls applies, that is, for a type that is neither
/// `Send` nor `Sync`.
trait StaysOnItsThread<Marker> {}
impl<T> StaysOnItsThread<()> for T {}
impl<T: Send> StaysOnItsThread<u8> for T {}
impl<T: Sync> StaysOnItsThread<u16> for T {}

/// The same, for a type that is not `Unpin`.
trait StaysInPlace<Marker> {}
impl<T> StaysInPlace<()> for T {}
impl<T: Unpin> StaysInPlace<u8> for T {}

const fn local<T: StaysOnItsThread<Marker> + Debug, Marker>() {}
fn local_wait<A, B>(_: impl Future + StaysOnItsThread<A> + StaysInPlace<B>) {}
const fn shared<T: Send + Sync + Clone + Debug>() {}
const fn key<T: Copy + Send + Sync + Hash + Ord>() {}
const fn error<T: Error + Send + Sync + 'static>() {}
const fn movable<T: Future + Unpin>() {}

const _: () = {
    local::<Executor, _>();
    local::<Spawner, _>();
    local::<JoinHandle<u8>, _>();
    local::<Task, _>();
    local::<Group, _>();
    local::<Watch<'static>, _>();
    local::<WatchFuture<'static>, _>();
    local::<Event, _>();
    local::<Sleep, _>();
    local::<channel::Sender<u8>, _>();
    local::<channel::Receiver<u8>, _>();
    local::<channel::Permit<'static, u8>, _>();
    local::<oneshot::Sender<u8>, _>();
    local::<oneshot::Receiver<u8>, _>();
    local::<latest::Sender<u8>, _>();
    local::<latest::Receiver<u8>, _>();
    local::<Semaphore, _>();
    local::<SemaphorePermit, _>();
    local::<Mutex<u8>, _>();
    local::<MutexGuard<'static, u8>, _>();
    local::<Interval, _>();

    shared::<Remote>();
    shared::<Dump>();
    shared::<Tick>();
    shared::<Next>();
    key::<TaskId>();
    key::<Instant>();

    error::<JoinError>();
    error::<Deadlock>();
    error::<time::Elapsed>();
    error::<rondel::WithError>();
    error::<rondel::task::AccessError>();
    error::<rondel::executor::RemoteError>();
    error::<channel::SendError<u8>>();
    error::<channel::TrySendError<u8>>();
    error::<channel::SendTimeoutError<u8>>();
    error::<channel::RecvError>();
    error::<channel::TryRecvError>();
    error::<sync::AcquireError>();
    error::<sync::TryAcquireError>();
    error::<sync::TryLockError>();

    movable::<JoinHandle<PhantomPinned>>();
    movable::<oneshot::Receiver<PhantomPinned>>();
};

/// A linked wait is in a list of its thread, so it may neither leave that thread nor move.
const _: fn() = || {
    let (tx, rx) = channel::bounded::<u8>(1);
    local_wait(tx.send(1));
    local_wait(tx.reserve());
    local_wait(rx.recv());
    local_wait(rx.readable().into_future());
    local_wait(Semaphore::new(1).acquire());
    local_wait(Mutex::new(1).lock());
    local_wait(time::sleep(Duration::ZERO));
    local_wait(time::timeout(Duration::ZERO, std::future::ready(())));
    local_wait(time::interval(Duration::MAX).tick());
    local_wait(rondel::idle());
    local_wait(rondel::next_frame());
    local_wait(rondel::wait_until(|| true));
    local_wait(rondel::wait_any([]));
    local_wait(rondel::wait_all([]));
};
