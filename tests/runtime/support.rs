//! What the tests share: traces, probes, wakers and ways to catch a panic.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use rondel::time::Instant;
use rondel::{Builder, Clock, Executor};

pub type Boxed<'a, T = ()> = Pin<Box<dyn Future<Output = T> + 'a>>;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The time on the current virtual clock.
pub fn elapsed() -> Duration {
    rondel::time::now() - Instant::ZERO
}

pub fn builder() -> Builder {
    Executor::builder().clock(Clock::Virtual)
}

pub fn executor() -> Executor {
    builder().build()
}

/// Runs a future on a fresh virtual clock.
pub fn run<F: Future>(future: F) -> F::Output {
    executor().block_on(future)
}

/// A shared record of what happened, in order.
pub struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T: 'static> Log<T> {
    pub fn new() -> Self {
        Log(Rc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.borrow_mut().push(entry);
    }

    /// The entries since the last call.
    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }

    /// Awaits `future`, then records `entry`.
    pub fn after<F: IntoFuture>(
        &self,
        future: F,
        entry: T,
    ) -> impl Future<Output = ()> + use<T, F> {
        let log = self.clone();
        async move {
            future.await;
            log.push(entry);
        }
    }

    /// Records `entry` when first polled.
    pub fn on_poll(&self, entry: T) -> impl Future<Output = ()> + use<T> {
        self.after(async {}, entry)
    }

    /// Records `entry` when dropped.
    pub fn on_drop(&self, entry: T) -> OnDrop {
        let log = self.clone();
        on_drop(move || log.push(entry))
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Log(self.0.clone())
    }
}

pub struct OnDrop(Option<Box<dyn FnOnce()>>);

pub fn on_drop(action: impl FnOnce() + 'static) -> OnDrop {
    OnDrop(Some(Box::new(action)))
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}

/// Owns `value` and never ends.
pub async fn hold<T>(value: T) {
    let _value = value;
    std::future::pending().await
}

/// Polls `future` once, with the waker of the coroutine that awaits this.
pub async fn poll_once<F: Future + ?Sized>(mut future: Pin<&mut F>) -> Poll<F::Output> {
    poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await
}

/// Begins a wait, keeps it, and never polls it again.
pub async fn neglect(future: impl IntoFuture) {
    let mut future = pin!(future.into_future());
    if poll_once(future.as_mut()).await.is_pending() {
        std::future::pending().await
    }
}

pub fn poll_with<F: Future + ?Sized>(future: Pin<&mut F>, waker: &Waker) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(waker))
}

/// A clone of the running coroutine's waker.
pub async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// Yields for ever.
pub async fn spin() {
    loop {
        rondel::yield_now().await;
    }
}

/// A count that any thread can add to. As a waker, it counts wakes.
#[derive(Default)]
pub struct Counter(AtomicUsize);

impl Counter {
    pub fn new() -> Arc<Counter> {
        Arc::default()
    }

    pub fn add(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    /// The count since the last call.
    pub fn take(&self) -> usize {
        self.0.swap(0, Ordering::SeqCst)
    }
}

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.add();
    }
}

/// A waker that runs `action` at its first wake. A thread has one at a time.
pub fn acting_waker(action: impl FnOnce() + 'static) -> Waker {
    thread_local!(static ACTION: Cell<Option<OnDrop>> = const { Cell::new(None) });
    struct Acting;
    impl Wake for Acting {
        fn wake(self: Arc<Self>) {
            drop(ACTION.take());
        }
    }
    ACTION.set(Some(on_drop(action)));
    Arc::new(Acting).into()
}

/// A panic that a test has caught.
#[derive(Debug)]
pub struct Caught {
    pub message: String,
    pub file: String,
    pub line: u32,
}

pub fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Caught> {
    thread_local!(static PLACE: Cell<(String, u32)> = const { Cell::new((String::new(), 0)) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if let Some(place) = info.location() {
                _ = PLACE.try_with(|slot| slot.set((place.file().to_owned(), place.line())));
            }
            previous(info);
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(f)).map_err(|payload| {
        let message = match payload.downcast::<String>() {
            Ok(text) => *text,
            Err(other) => other.downcast_ref::<&str>().unwrap_or(&"").to_string(),
        };
        let (file, line) = PLACE.take();
        Caught {
            message,
            file,
            line,
        }
    })
}

/// The message of the panic that `f` must end in.
#[track_caller]
pub fn panic_message<R: Debug>(f: impl FnOnce() -> R) -> String {
    catch(f).expect_err("it should panic").message
}
