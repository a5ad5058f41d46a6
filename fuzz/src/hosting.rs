//! The host: it steps executors, polls waits of its own, and checks that nothing is stranded.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Context;
use std::time::Duration;

use rondel::executor::TaskState;
use rondel::time::Instant;
use rondel::{Clock, Executor, Group, Next};

use crate::model::raise;
use crate::program::{Script, Settings, Wait};
use crate::waits::start;
use crate::wakers::scripted;
use crate::world::{Host, HostWait, PollerKind, World, world};

/// Stops the panics that a program asks for. Any other has already ended the run in the panic hook.
pub fn contain(f: impl FnOnce()) {
    _ = panic::catch_unwind(AssertUnwindSafe(f));
}

pub fn new_host(settings: Settings) -> Rc<Host> {
    let told = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&told);
    let mut builder = Executor::builder()
        .clock(Clock::Virtual)
        .seed(settings.seed.into())
        .shuffle(settings.shuffle)
        .random_receivers(settings.random_receivers)
        .on_wake(move || {
            flag.store(true, Relaxed);
            let world = world();
            world.call_back(world.on_wake.take(), None);
        });
    if settings.small_budget {
        builder = builder.poll_budget(2);
    }
    if settings.on_unhandled {
        builder = builder.on_unhandled(|error| assert!(error.is_panic()));
    }
    let executor = builder.build();
    Rc::new(Host {
        group: executor.enter(Group::new),
        executor,
        members: RefCell::default(),
        told,
        due: Cell::new(Instant::NEVER),
        steps_open: Cell::new(0),
        spawned: Cell::new(0),
        last_started: Cell::new(0),
    })
}

pub fn step(host: &Host, step: fn(&Executor) -> rondel::Tick) {
    if host.steps_open.get() > 0 {
        step(&host.executor);
        return;
    }
    let _open = raise(&host.steps_open, 1);
    host.told.store(false, Relaxed);
    host.due.set(Instant::NEVER);
    host.due.set(match step(&host.executor).next {
        Next::Now => Instant::ZERO,
        Next::After(span) => host.executor.now() + span,
        Next::Idle => Instant::NEVER,
    });
}

pub fn block_on(world: &World, host: &Rc<Host>, wait: Wait) {
    if host.steps_open.get() > 0 {
        return;
    }
    let _open = raise(&host.steps_open, 1);
    let root = start(wait, &host.poller(PollerKind::Coroutine));
    if world.settings.lends_wakers {
        let limit = Duration::from_secs(1);
        _ = host
            .executor
            .block_on(async { rondel::timeout(limit, root).await });
    } else if let Err(deadlock) = host.executor.try_block_on(root) {
        for task in deadlock.dump().tasks() {
            assert_ne!(task.state, TaskState::Ready, "{deadlock}");
            assert!(
                task.waits.iter().all(|wait| wait.due_in.is_none()),
                "{deadlock}"
            );
        }
    }
}

pub fn poll_host_wait(slot: &Cell<Option<HostWait>>, script: Script) {
    let Some(mut wait) = slot.take() else { return };
    let Some(host) = wait.host.upgrade() else {
        return;
    };
    // Only the latest waker counts.
    wait.woken = Rc::default();
    let woken = Rc::clone(&wait.woken);
    let waker = scripted(script, move || woken.set(true));
    let poll = || wait.future.as_mut().poll(&mut Context::from_waker(&waker));
    if host.executor.enter(poll).is_pending() {
        slot.set(Some(wait));
    }
}

fn is_woken(slot: &Cell<Option<HostWait>>) -> bool {
    let wait = slot.take();
    let woken = wait.as_ref().is_some_and(|wait| wait.woken.get());
    slot.set(wait);
    woken
}

/// Does what the host has been asked to, until it is asked for no more. Returns whether it was asked.
fn obey(world: &World) -> bool {
    let is_due =
        |host: &&Rc<Host>| host.told.load(Relaxed) || host.due.get() <= host.executor.now();
    for round in 0..100_000 {
        let due = world.things.hosts.borrow().iter().find(is_due).cloned();
        if let Some(host) = due {
            contain(move || step(&host, Executor::tick));
        } else if let Some(slot) = world.things.host_waits.iter().find(|slot| is_woken(slot)) {
            contain(|| poll_host_wait(slot, Script(None)));
        } else {
            return round > 0;
        }
    }
    panic!("the host is asked to step for ever");
}

fn assert_none_stranded(world: &World, kind: PollerKind) {
    let mut probes = world.probes.borrow_mut();
    probes.retain(|probe| probe.strong_count() > 0);
    for probe in probes.iter().filter_map(|probe| probe.upgrade()) {
        let attended = probe.poller.kind == kind && probe.poller.host.strong_count() > 0;
        assert!(
            !attended || !(probe.could_end)(),
            "stranded in {}",
            probe.what
        );
    }
}

pub fn settle(world: &World) {
    obey(world);
    assert_none_stranded(world, PollerKind::Coroutine);
    // A wait that the host polls belongs to no executor, so none asks for a step on its behalf.
    loop {
        let (host, callbacks) = (
            Rc::clone(&world.things.hosts.borrow()[0]),
            world.counts.callbacks_made.get(),
        );
        contain(move || step(&host, Executor::tick));
        if !obey(world) && callbacks == world.counts.callbacks_made.get() {
            break;
        }
    }
    assert_none_stranded(world, PollerKind::Host);

    world
        .queues
        .borrow()
        .iter()
        .for_each(|queue| _ = queue.replay());
    for channel in world.things.channels.borrow().iter() {
        channel
            .2
            .replay()
            .inspect(|&len| assert_eq!(channel.1.len(), len));
    }
    for coroutine in world.things.coroutines.borrow().iter() {
        let life = &coroutine.life;
        assert_eq!(coroutine.task.is_finished(), life.dropped.get());
        assert!(life.dropped.get() || !life.cancelled.get() && coroutine.host.strong_count() > 0);
    }
}
