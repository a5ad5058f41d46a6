//! The operations of a program.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use rondel::sync::Semaphore;
use rondel::{Event, Executor};

use crate::hosting::{block_on, new_host, poll_host_wait, settle, step};
use crate::model::{Defer, Life, raise};
use crate::program::{Op, Target, Wait};
use crate::waits::{Held, start, try_recv, try_send};
use crate::world::{Coroutine, Host, HostWait, Poller, PollerKind, Token, World, pick, try_pick};

/// More than the task table keeps room for.
const CROWD: usize = 2100;

pub fn perform(world: &World, op: Op, poller: Option<&Poller>) {
    let (things, counts) = (&world.things, &world.counts);
    let _open = raise(&counts.ops_open, 1);
    let host = |number| pick(&things.hosts, number);
    let slot = |number: u8| &things.host_waits[usize::from(number) % things.host_waits.len()];
    match op {
        Op::Settle if counts.ops_open.get() == 1 => settle(world),
        Op::Settle => {}
        Op::Tick(number) => step(&host(number), Executor::tick),
        Op::Frame(number) => step(&host(number), Executor::frame),
        Op::Advance(number, span) => host(number).executor.advance(span.duration()),
        Op::BlockOn(number, wait) => block_on(world, &host(number), wait),
        Op::ReplaceExecutor(number) => replace(&things.hosts, number, |_| new_host(world.settings)),
        Op::Dump(number) => {
            let executor = &host(number).executor;
            assert_eq!(executor.dump().tasks().len(), executor.live_tasks());
        }
        Op::OnWake(ops) => world.on_wake.set(ops),

        Op::Spawn { on, body, on_drop } => spawn(world, on, body, on_drop, poller),
        Op::Cancel(number) => {
            if let Some(Coroutine { task, life, .. }) = try_pick(&things.coroutines, number) {
                life.cancelled.set(true);
                task.cancel();
                let open = counts.withs_open.get() + counts.callbacks_open.get();
                assert!(life.dropped.get() || life.polling.get() || open > 0);
            }
        }
        Op::CancelRemotely(number) => {
            if let Some(coroutine) = try_pick(&things.coroutines, number)
                && let Some(host) = coroutine.host.upgrade()
            {
                // While a remote lives, `block_on` would wait for it instead of reporting a deadlock.
                let callback = world.on_wake.take();
                host.executor.remote().cancel(coroutine.task.id()).unwrap();
                world.on_wake.set(callback);
            }
        }
        Op::CancelGroup(number) => {
            let host = host(number);
            let members = host.members.take();
            host.group.cancel_all();
            if counts.callbacks_open.get() == 0 {
                members.iter().for_each(|life| life.cancelled.set(true));
            }
        }
        Op::DropHandle { task, tied } => {
            if let Some(coroutine) = try_pick(&things.coroutines, task)
                && let Some(handle) = coroutine.handle.take()
            {
                coroutine.life.cancelled.update(|was| was || tied);
                drop(if tied {
                    handle.cancel_on_drop()
                } else {
                    handle
                });
            }
        }
        Op::Crowd(number, 0xa5) => crowd(world, &host(number)),
        Op::Crowd(..) => {}

        Op::TrySend(number, on_drop) => {
            let channel = pick(&things.channels, number);
            try_send(&channel.0, &channel.2, Token::new(on_drop, None));
        }
        Op::TryRecv(number) => {
            let channel = pick(&things.channels, number);
            try_recv(&channel.1, &channel.2);
        }
        Op::Close(number) => pick(&things.channels, number).0.close(),
        Op::ReplaceChannel(number) => replace(&things.channels, number, |at| world.channel(at)),
        Op::Set(number) | Op::Pulse(number) => {
            let (event, fired) = pick(&things.events, number);
            fired.update(|count| count + 1);
            if matches!(op, Op::Set(_)) {
                event.set()
            } else {
                event.pulse()
            }
        }
        Op::Reset(number) => pick(&things.events, number).0.reset(),
        Op::AddPermit => {
            let (semaphore, permits) = pick(&things.semaphores, 0);
            permits.total.update(|total| total + 1);
            semaphore.add_permits(1);
        }
        Op::ReplaceEventsAndSemaphore => replace_events_and_semaphore(world),
        Op::WakeStashed { waker, consume } => {
            let index = usize::from(waker).checked_rem(things.stash.borrow().len());
            if let Some(index) = index {
                let (waker, woken) = things.stash.borrow_mut().remove(index);
                woken.set(true);
                if consume {
                    return waker.wake();
                }
                waker.wake_by_ref();
                things.stash.borrow_mut().push((waker, Rc::default()));
            }
        }

        Op::HostWait {
            slot: number,
            executor,
            wait,
            waker,
        } => {
            let poller = host(executor).poller(PollerKind::Host);
            slot(number).set(Some(HostWait {
                future: start(wait, &poller),
                host: poller.host,
                woken: Rc::new(Cell::new(true)),
            }));
            poll_host_wait(slot(number), waker);
        }
        Op::PollHostWait(number, waker) => poll_host_wait(slot(number), waker),
        Op::DropHostWait(number) => slot(number).set(None),
        Op::Forget(number, source) => {
            let host = host(number);
            host.executor.enter(
                || match Held::new(source, &host.poller(PollerKind::Nobody)) {
                    Held::Event(..) if number >= 128 => {
                        let (semaphore, permits) = pick(&things.semaphores, 0);
                        permits.largest.update(|largest| largest.max(1));
                        forget(world, semaphore.acquire());
                    }
                    held => forget(world, held.watch()),
                },
            );
        }

        Op::With(ops) => rondel::lend(&mut (), || {
            let _open = raise(&counts.withs_open, 1);
            rondel::with(|(): &mut ()| ops.into_iter().for_each(|op| perform(world, op, poller)));
        }),
        // A second panic in a destructor would abort, as in any Rust program.
        Op::Panic if std::thread::panicking() => {}
        Op::Panic => {
            counts.panics.update(|count| count + 1);
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

fn replace<T>(list: &RefCell<Vec<T>>, number: u8, make: impl FnOnce(usize) -> T) {
    let index = usize::from(number) % list.borrow().len();
    let new = make(index);
    let old = std::mem::replace(&mut list.borrow_mut()[index], new);
    drop(old);
}

pub fn replace_events_and_semaphore(world: &World) {
    let events = [(); 2].map(|()| (Event::new(), Rc::default()));
    world.things.events.replace(events.into());
    world
        .things
        .semaphores
        .replace(vec![(Semaphore::new(0), Rc::default())]);
}

fn spawn(world: &World, on: Target, body: Wait, on_drop: Vec<Op>, own: Option<&Poller>) {
    let kind = PollerKind::Coroutine;
    let poller = match (&on, own) {
        (Target::Executor(number) | Target::Group(number), _) => {
            pick(&world.things.hosts, *number).poller(kind)
        }
        (Target::Own, Some(own)) => Poller {
            kind,
            ..own.clone()
        },
        (Target::Own, None) => return,
    };
    let turn = poller.host.upgrade().map(|host| {
        host.spawned.update(|count| count + 1);
        host.spawned.get()
    });
    let life = Rc::<Life>::default();
    let (seen, ended, host) = (Rc::clone(&life), Rc::clone(&life), poller.host.clone());
    let mut turn = turn.filter(|_| !world.settings.shuffle);
    // The fields of a tuple are dropped in order, so the flag is set before any callback runs.
    let mut parts = (
        Defer(move || assert!(!ended.dropped.replace(true))),
        start(body, &poller),
        Token::new(on_drop, Some(poller.clone())),
    );
    let future = poll_fn(move |cx| {
        let parts = &mut parts;
        assert!(!seen.cancelled.get() && !seen.completed.get() && !seen.polling.replace(true));
        let _polling = Defer(|| seen.polling.set(false));
        if let Some(turn) = turn.take() {
            assert!(host.upgrade().unwrap().last_started.replace(turn) < turn);
        }
        parts.1.as_mut().poll(cx).map(|()| {
            seen.completed.set(true);
            Token::new(Vec::new(), None)
        })
    });
    let handle = match (on, poller.host.upgrade()) {
        (Target::Group(_), Some(host)) => {
            let handle = host.group.spawn(future);
            host.members.borrow_mut().push(Rc::clone(&life));
            handle
        }
        (_, host) => {
            drop(host);
            poller.spawner.spawn(future)
        }
    };
    world.things.coroutines.borrow_mut().push(Coroutine {
        task: handle.task(),
        host: poller.host,
        life,
        handle: Rc::new(Cell::new(Some(handle))),
    });
}

fn crowd(world: &World, host: &Host) {
    let crowds = &world.counts.crowds;
    if world.things.crowd.take().is_empty() && crowds.replace(crowds.get() + 1) < 2 {
        let spawn = |_| host.executor.spawn(std::future::pending()).cancel_on_drop();
        world.things.crowd.replace((0..CROWD).map(spawn).collect());
    }
}

/// What it borrows can be dropped from here on. Only its memory is freed, after everything else.
fn forget(world: &World, wait: impl IntoFuture) {
    let mut wait = Box::pin(wait.into_future());
    let poll = wait.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    if poll.is_pending() {
        let layout = Layout::for_value(&*wait);
        // SAFETY: the future does not move.
        let memory = Box::into_raw(unsafe { Pin::into_inner_unchecked(wait) });
        world.forgotten.borrow_mut().push((memory.cast(), layout));
    }
}
