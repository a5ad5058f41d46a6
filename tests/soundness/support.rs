//! Wakers and destructors that run whatever a test gives them.

use std::cell::{Cell, RefCell};
use std::panic;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use rondel::{Clock, Executor};

pub fn executor() -> Executor {
    Executor::with_clock(Clock::Virtual)
}

/// An executor, and how often it has called `on_wake` since the last look.
pub fn hosted() -> (Executor, impl Fn() -> usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let executor = Executor::builder()
        .clock(Clock::Virtual)
        .on_wake(move || _ = counter.fetch_add(1, Ordering::Relaxed))
        .build();
    (executor, move || calls.swap(0, Ordering::Relaxed))
}

/// Panics without printing.
pub fn explode() {
    panic::resume_unwind(Box::new("on purpose"));
}

pub fn unwinds(f: impl FnOnce()) -> bool {
    panic::catch_unwind(panic::AssertUnwindSafe(f)).is_err()
}

pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(f: F) -> OnDrop<F> {
    OnDrop(Some(f))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|f| f());
    }
}

/// Never ends, and keeps `value` until it is dropped, polled or not.
pub async fn hold<T>(value: T) {
    let _value = value;
    std::future::pending().await
}

#[derive(Clone, Default)]
pub struct Count(Rc<Cell<usize>>);

impl Count {
    pub fn get(&self) -> usize {
        self.0.get()
    }

    pub fn adder(&self) -> impl Fn() + use<> {
        let count = self.clone();
        move || count.0.set(count.get() + 1)
    }
}

pub type Boxed<'a, T = ()> = Pin<Box<dyn Future<Output = T> + 'a>>;

pub fn boxed<'a>(future: impl IntoFuture + 'a) -> Boxed<'a> {
    Box::pin(async { drop(future.await) })
}

pub fn poll<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

/// Polls `future` once, and returns it waiting.
#[track_caller]
pub fn waiting<'a>(future: impl IntoFuture + 'a, waker: &Waker) -> Boxed<'a> {
    let mut future = boxed(future);
    assert!(poll(&mut future, waker).is_pending());
    future
}

/// The moments at which a waker runs its owner's code.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Moment {
    Clone,
    Wake,
    Drop,
}

type Script = Option<(Moment, Box<dyn FnOnce()>)>;

thread_local! {
    static SCRIPTS: RefCell<Vec<Script>> = const { RefCell::new(Vec::new()) };
}

fn play(data: *const (), now: Moment) {
    let script = SCRIPTS
        .try_with(|scripts| scripts.borrow_mut()[data.addr()].take_if(|script| script.0 == now));
    script.into_iter().flatten().for_each(|script| script.1());
}

static VTABLE: RawWakerVTable = RawWakerVTable::new(
    |data| {
        play(data, Moment::Clone);
        RawWaker::new(data, &VTABLE)
    },
    |data| play(data, Moment::Wake),
    |data| play(data, Moment::Wake),
    |data| play(data, Moment::Drop),
);

/// A waker that runs `script`, once, when that moment first comes for it or a clone.
#[allow(unsafe_code, reason = "only a hand-made waker runs code when cloned")]
pub fn scripted(moment: Moment, script: impl FnOnce() + 'static) -> Waker {
    let index = SCRIPTS.with_borrow_mut(|scripts| {
        scripts.push(Some((moment, Box::new(script))));
        scripts.len() - 1
    });
    // SAFETY: the data is an index into the calling thread's own list, and is never dereferenced.
    unsafe { Waker::new(std::ptr::without_provenance(index), &VTABLE) }
}
