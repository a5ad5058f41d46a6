//! Every kind of wait behind one interface, so that a case is written once and run on them all.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::Waker;

use futures_util::FutureExt;
use rondel::channel::{self, Receiver, Sender};
use rondel::sync::{Mutex, Semaphore};
use rondel::time::{self, Instant};
use rondel::{Event, Executor, Group, select, timeout, wait_all, wait_any};

use crate::support::{Boxed, catch, executor, hold, poll_with, secs};

/// What one firing of a source does.
#[derive(Clone, Copy, PartialEq)]
pub enum Serves {
    /// It lets one waiter through.
    One,
    /// It lets every waiter through.
    All,
    /// It lets every waiter through, and until then each step polls them.
    AllByPolling,
}

/// The half of a source that waits borrow.
pub trait Waitable {
    fn wait(&self) -> Boxed<'_>;
}

struct Half<S>(S, fn(&S) -> Boxed<'_>);

impl<S> Waitable for Half<S> {
    fn wait(&self) -> Boxed<'_> {
        (self.1)(&self.0)
    }
}

/// A source that is not ready. Its waits end in the first frame after `fire`, and in no tick before.
pub struct Scene {
    pub executor: Rc<Executor>,
    pub half: Rc<dyn Waitable>,
    pub fire: Rc<dyn Fn()>,
    pub serves: Serves,
}

impl Scene {
    /// A wait that owns what it borrows.
    pub fn wait(&self) -> Boxed<'static> {
        let half = self.half.clone();
        Box::pin(async move { half.wait().await })
    }

    /// Fires the source and runs a frame.
    pub fn serve(&self) {
        (self.fire)();
        self.executor.frame();
    }
}

type Parts = (Rc<dyn Waitable>, Rc<dyn Fn()>, Serves);

fn parts<S: 'static>(
    serves: Serves,
    half: S,
    wait: fn(&S) -> Boxed<'_>,
    fire: impl Fn() + 'static,
) -> Parts {
    (Rc::new(Half(half, wait)), Rc::new(fire), serves)
}

fn once(action: impl FnOnce() + 'static) -> impl Fn() {
    let action = Cell::new(Some(action));
    move || action.take().map_or((), |action| action())
}

fn boxed<'a>(future: impl IntoFuture + 'a) -> Boxed<'a> {
    Box::pin(future.into_future().map(drop))
}

fn receiving(wait: fn(&Receiver<u8>) -> Boxed<'_>) -> Parts {
    let (tx, rx) = channel::unbounded();
    parts(Serves::One, rx, wait, move || _ = tx.try_send(1))
}

fn sending(wait: fn(&Sender<u8>) -> Boxed<'_>) -> Parts {
    let (tx, rx) = channel::bounded(8);
    while tx.try_send(0).is_ok() {}
    parts(Serves::One, tx, wait, move || _ = rx.try_recv())
}

fn acquiring(permits: usize) -> Parts {
    let semaphore = Semaphore::new(0);
    parts(
        Serves::One,
        (semaphore.clone(), permits),
        |(semaphore, permits)| {
            boxed(
                semaphore
                    .acquire_many(*permits)
                    .map(|permit| permit.unwrap().forget()),
            )
        },
        move || semaphore.add_permits(permits),
    )
}

fn locking() -> Parts {
    let mutex = Rc::new(Mutex::new(()));
    let held = mutex.clone();
    let mut holder = Box::pin(async move { hold(held.lock().await).await });
    assert!(poll_with(holder.as_mut(), Waker::noop()).is_pending());
    parts(
        Serves::All,
        mutex,
        |mutex| boxed(mutex.lock()),
        once(|| drop(holder)),
    )
}

fn flagged(wait: fn(&Event) -> Boxed<'_>, fire: fn(&Event)) -> Parts {
    let event = Event::new();
    parts(Serves::All, event.clone(), wait, move || fire(&event))
}

fn timed(executor: &Rc<Executor>, wait: fn(&()) -> Boxed<'_>) -> Parts {
    let executor = Rc::downgrade(executor);
    parts(Serves::All, (), wait, move || {
        executor
            .upgrade()
            .inspect(|executor| executor.advance(secs(1)));
    })
}

fn oneshots() -> Parts {
    let senders = Rc::new(RefCell::new(Vec::new()));
    parts(
        Serves::All,
        senders.clone(),
        |senders| {
            let (tx, rx) = channel::oneshot();
            senders.borrow_mut().push(tx);
            boxed(rx)
        },
        move || senders.take().into_iter().for_each(|tx| _ = tx.send(())),
    )
}

type Kind = (&'static str, fn(&Rc<Executor>) -> Parts);

const KINDS: &[Kind] = &[
    ("recv", |_| receiving(|rx| boxed(rx.recv()))),
    ("recv_many", |_| {
        receiving(|rx| boxed(async { rx.recv_many(&mut Vec::new(), 1).await }))
    }),
    ("readable", |_| {
        receiving(|rx| boxed(rx.readable().into_future().map(|()| rx.try_recv().unwrap())))
    }),
    ("wait_any", |_| {
        receiving(|rx| {
            boxed(wait_any([time::after(secs(99)), rx.readable()]).map(|_| rx.try_recv().unwrap()))
        })
    }),
    ("select", |_| {
        receiving(|rx| {
            boxed(async {
                select! { _ = rx.recv() => {} () = rx.closed() => {} }
            })
        })
    }),
    ("recv under a timeout", |_| {
        receiving(|rx| boxed(timeout(secs(99), rx.recv())))
    }),
    #[cfg(feature = "futures")]
    ("Stream", |_| {
        receiving(|rx| boxed(futures_util::StreamExt::into_future(rx.clone())))
    }),
    ("send", |_| sending(|tx| boxed(tx.send(1)))),
    ("send_timeout", |_| {
        sending(|tx| boxed(tx.send_timeout(1, secs(99))))
    }),
    ("reserve", |_| {
        sending(|tx| boxed(tx.reserve().map(|permit| permit.unwrap().send(1))))
    }),
    ("writable", |_| {
        sending(|tx| {
            boxed(
                tx.writable()
                    .into_future()
                    .map(|()| tx.try_send(1).unwrap()),
            )
        })
    }),
    #[cfg(feature = "futures")]
    ("Sink", |_| {
        sending(|tx| boxed(async { futures_util::SinkExt::send(&mut tx.clone(), 1).await }))
    }),
    ("acquire", |_| acquiring(1)),
    ("acquire_many", |_| acquiring(3)),
    ("lock", |_| locking()),
    ("closed", |_| {
        let (tx, rx) = channel::bounded::<u8>(1);
        parts(Serves::All, tx, |tx| boxed(tx.closed()), move || rx.close())
    }),
    ("recv at the end", |_| {
        let (tx, rx) = channel::bounded::<u8>(1);
        parts(Serves::All, rx, |rx| boxed(rx.recv()), once(|| drop(tx)))
    }),
    ("send at the end", |_| {
        let (tx, rx) = channel::bounded(1);
        tx.try_send(0).unwrap();
        parts(Serves::All, tx, |tx| boxed(tx.send(1)), once(|| drop(rx)))
    }),
    ("acquire at the end", |_| {
        let semaphore = Semaphore::new(0);
        parts(
            Serves::All,
            semaphore.clone(),
            |semaphore| boxed(semaphore.acquire()),
            move || semaphore.close(),
        )
    }),
    ("oneshot", |_| oneshots()),
    ("latest", |_| {
        let (tx, rx) = channel::latest(0);
        parts(
            Serves::All,
            rx,
            |rx| boxed(async { rx.clone().changed().await }),
            move || _ = tx.replace(1),
        )
    }),
    ("set", |_| flagged(|event| boxed(event.wait()), Event::set)),
    ("pulse", |_| {
        flagged(|event| boxed(event.wait()), Event::pulse)
    }),
    ("wait_all", |_| {
        flagged(
            |event| boxed(wait_all([event.wait(), event.wait()])),
            Event::set,
        )
    }),
    ("wait_any of many", |_| {
        flagged(
            |event| boxed(wait_any((0..12).map(|_| event.wait()))),
            Event::set,
        )
    }),
    ("join handle", |_| {
        flagged(
            |event| {
                let event = event.clone();
                boxed(rondel::spawn(async move { event.wait().await }))
            },
            Event::set,
        )
    }),
    ("exited", |_| {
        let task = rondel::spawn(hold(())).task();
        parts(
            Serves::All,
            task.clone(),
            |task| boxed(task.exited()),
            move || task.cancel(),
        )
    }),
    ("emptied", |_| {
        let group = Rc::new(Group::new());
        group.spawn(hold(()));
        parts(
            Serves::All,
            group.clone(),
            |group| boxed(group.emptied()),
            move || group.cancel_all(),
        )
    }),
    ("sleep", |executor| {
        timed(executor, |()| boxed(time::sleep(secs(1))))
    }),
    ("at", |executor| {
        timed(executor, |()| boxed(time::at(Instant::ZERO + secs(1))))
    }),
    ("timeout", |executor| {
        timed(executor, |()| boxed(timeout(secs(1), hold(()))))
    }),
    ("interval", |executor| {
        timed(executor, |()| {
            boxed(async { time::interval(secs(1)).tick().await })
        })
    }),
    ("next_frame", |_| {
        parts(Serves::All, (), |()| boxed(rondel::next_frame()), || {})
    }),
    ("wait_until", |_| {
        let flag = Rc::new(Cell::new(false));
        parts(
            Serves::AllByPolling,
            flag.clone(),
            |flag| boxed(rondel::wait_until(|| flag.get())),
            move || flag.set(true),
        )
    }),
];

/// Runs `case` on each kind of wait, and names those for which it fails.
#[track_caller]
pub fn for_every_wait(case: impl Fn(Scene)) {
    let fails = |(_, make): &&Kind| {
        let executor = Rc::new(executor());
        let (half, fire, serves) = executor.enter(|| make(&executor));
        catch(|| {
            case(Scene {
                executor,
                half,
                fire,
                serves,
            })
        })
        .is_err()
    };
    let failed: Vec<_> = KINDS.iter().filter(fails).map(|(name, _)| name).collect();
    assert!(failed.is_empty(), "the case fails for {failed:?}");
}
