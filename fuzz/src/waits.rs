//! The waits of a program. Each checks its answer, and leaves a probe for as long as it is pending.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use rondel::channel::{Receiver, Sender, TryRecvError, TrySendError};
use rondel::time::{self, Instant};
use rondel::{Event, Watch};

use crate::model::{Defer, Effect, Queue, raise};
use crate::program::{Script, Source, Wait};
use crate::wakers::scripted;
use crate::world::{
    Boxed, Channel, Coroutine, Poller, PollerKind, Probe, Token, pick, try_pick, world,
};

fn probe(what: &'static str, poller: &Poller, could_end: impl Fn() -> bool + 'static) -> Rc<Probe> {
    let probe = Rc::new(Probe {
        what,
        poller: poller.clone(),
        could_end: Box::new(could_end),
    });
    world().probes.borrow_mut().push(Rc::downgrade(&probe));
    probe
}

/// A source with the handle that its watch borrows.
#[derive(Clone)]
pub enum Held {
    Readable(Receiver<Token>, Rc<Queue>),
    Writable(Sender<Token>, Rc<Queue>),
    /// With its count of sets and pulses, and what that was at the start.
    Event(Event, Rc<Cell<usize>>, usize),
    Exit(Coroutine),
    Timer(Instant, Poller),
}

impl Held {
    pub fn new(source: Source, poller: &Poller) -> Held {
        let things = &world().things;
        match source {
            Source::Readable(number) => {
                let Channel(_, rx, queue) = pick(&things.channels, number);
                Held::Readable(rx, queue)
            }
            Source::Writable(number) => {
                let Channel(tx, _, queue) = pick(&things.channels, number);
                Held::Writable(tx, queue)
            }
            Source::Event(number) => {
                let (event, fired) = pick(&things.events, number);
                let before = fired.get();
                Held::Event(event, fired, before)
            }
            Source::Exit(number) => try_pick(&things.coroutines, number)
                .map_or_else(|| Held::Timer(Instant::NEVER, poller.clone()), Held::Exit),
            Source::Timer(span) => Held::Timer(time::now() + span.duration(), poller.clone()),
        }
    }

    pub fn watch(&self) -> Watch<'_> {
        match self {
            Held::Readable(rx, _) => rx.readable(),
            Held::Writable(tx, _) => tx.writable(),
            Held::Event(event, ..) => event.wait(),
            Held::Exit(coroutine) => coroutine.task.exited(),
            Held::Timer(deadline, _) => time::at(*deadline),
        }
    }

    /// Whether a wait on it must not stay pending.
    fn is_ready(&self) -> bool {
        match self {
            Held::Readable(rx, queue) => {
                !rx.is_empty() || rx.is_closed() && queue.reserved.get() == 0
            }
            Held::Writable(tx, queue) => {
                tx.is_closed() || tx.len() + queue.reserved.get() < queue.capacity
            }
            Held::Event(event, ..) => event.is_set(),
            Held::Exit(coroutine) => coroutine.life.dropped.get(),
            Held::Timer(deadline, poller) => poller.spawner.now() >= Some(*deadline),
        }
    }

    fn probe(&self, what: &'static str, poller: &Poller) -> Rc<Probe> {
        let held = self.clone();
        probe(what, poller, move || held.is_ready())
    }

    /// Checks a watch that has just ended. A channel's is checked by using it.
    fn confirm(&self, undisturbed: bool) {
        match self {
            Held::Readable(rx, queue) => assert!(try_recv(rx, queue) || !undisturbed),
            Held::Writable(tx, queue) => {
                assert!(try_send(tx, queue, Token::new(Vec::new(), None)) || !undisturbed);
            }
            Held::Event(event, fired, before) => {
                assert!(event.is_set() || fired.get() > *before || !undisturbed);
            }
            Held::Exit(_) | Held::Timer(..) => assert!(self.is_ready()),
        }
    }
}

/// False if the channel is empty.
pub fn try_recv(rx: &Receiver<Token>, queue: &Queue) -> bool {
    let result = queue.record(|effects| {
        let result = rx.try_recv();
        match &result {
            Ok(token) => effects.push(Effect::Received(token.id)),
            Err(TryRecvError::Disconnected) => effects.push(Effect::Ended),
            Err(TryRecvError::Empty) => {}
        }
        result
    });
    !matches!(result, Err(TryRecvError::Empty))
}

/// False if the channel is full.
pub fn try_send(tx: &Sender<Token>, queue: &Queue, token: Token) -> bool {
    let result = queue.record(|effects| {
        let id = token.id;
        tx.try_send(token)
            .inspect(|()| effects.push(Effect::Sent(id)))
    });
    !matches!(result, Err(TrySendError::Full(_)))
}

async fn recorded<F: Future>(
    queue: &Queue,
    future: F,
    list: impl Fn(&F::Output) -> Vec<Effect>,
) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| {
        queue.record(|effects| {
            let poll = future.as_mut().poll(cx);
            if let Poll::Ready(output) = &poll {
                *effects = list(output);
            }
            poll
        })
    })
    .await
}

/// Also says whether its last poll and its drop ran no callback, which could have changed the answer.
async fn undisturbed<F: IntoFuture>(future: F) -> (F::Output, bool) {
    let (world, mut before) = (world(), 0);
    let output = {
        let mut future = pin!(future.into_future());
        poll_fn(|cx| {
            before = world.counts.callbacks_made.get();
            future.as_mut().poll(cx)
        })
        .await
    };
    (output, world.counts.callbacks_made.get() == before)
}

async fn receive(number: u8, limit: usize, poller: &Poller) {
    let held = Held::new(Source::Readable(number), poller);
    let Held::Readable(rx, queue) = &held else {
        unreachable!()
    };
    let _probe = held.probe("recv", poller);
    let receiving = async {
        let mut tokens = Vec::new();
        match limit {
            1 => tokens.extend(rx.recv().await),
            _ => assert_eq!(rx.recv_many(&mut tokens, limit).await, tokens.len()),
        }
        tokens
    };
    recorded(queue, receiving, |tokens| match tokens.as_slice() {
        [] => vec![Effect::Ended],
        tokens => tokens
            .iter()
            .map(|token| Effect::Received(token.id))
            .collect(),
    })
    .await;
}

async fn send(number: u8, while_reserved: Option<Box<Wait>>, poller: &Poller) {
    let held = Held::new(Source::Writable(number), poller);
    let Held::Writable(tx, queue) = &held else {
        unreachable!()
    };
    let (probe, token) = (held.probe("send", poller), Token::new(Vec::new(), None));
    let id = token.id;
    let Some(inner) = while_reserved else {
        let sent = |result: &Result<(), _>| result.iter().map(|()| Effect::Sent(id)).collect();
        return assert!(recorded(queue, tx.send(token), sent).await.is_ok() || tx.is_closed());
    };
    if let Ok(permit) = tx.reserve().await {
        drop(probe);
        let reserved = raise(&queue.reserved, 1);
        start(*inner, poller).await;
        drop(reserved);
        queue.record(|effects| {
            permit.send(token);
            effects.push(Effect::Sent(id));
        });
    }
}

async fn acquire(count: usize, inner: Wait, poller: &Poller) {
    let (semaphore, permits) = pick(&world().things.semaphores, 0);
    permits.largest.update(|largest| largest.max(count));
    let model = Rc::clone(&permits);
    let probe = probe("acquire", poller, move || {
        model.total.get() - model.held.get() >= model.largest.get()
    });
    let _permit = semaphore.acquire_many(count).await.unwrap();
    drop(probe);
    let _held = raise(&permits.held, count);
    assert!(permits.held.get() <= permits.total.get());
    start(inner, poller).await;
}

async fn join(number: u8, tied: bool, poller: &Poller) {
    let Some(coroutine) = try_pick(&world().things.coroutines, number) else {
        return;
    };
    let Some(handle) = coroutine.handle.take() else {
        return;
    };
    let life = Rc::clone(&coroutine.life);
    let _probe = Held::Exit(coroutine).probe("a join handle", poller);
    let result = if tied {
        handle.cancel_on_drop()
    } else {
        handle
    }
    .await;
    assert!(life.dropped.get());
    match result {
        Ok(_) => assert!(life.completed.get()),
        Err(error) if error.is_panic() => assert!(world().counts.panics.get() > 0),
        Err(_) => assert!(!life.completed.get()),
    }
}

async fn stash(poller: &Poller) {
    let woken = Rc::new(Cell::new(false));
    let seen = Rc::clone(&woken);
    let _probe = probe("a stashed waker", poller, move || seen.get());
    poll_fn(|cx| {
        let entry = (cx.waker().clone(), Rc::clone(&woken));
        if woken.get() {
            return Poll::Ready(());
        }
        let stash = &world().things.stash;
        let old = stash
            .borrow()
            .iter()
            .position(|old| Rc::ptr_eq(&old.1, &woken));
        let _old = old.map(|index| stash.borrow_mut().remove(index));
        stash.borrow_mut().push(entry);
        Poll::Pending
    })
    .await;
}

async fn via(script: Script, mut inner: Boxed) {
    let outer = Rc::new(RefCell::new(None::<Rc<Waker>>));
    let target = Rc::clone(&outer);
    let waker = scripted(script, move || {
        let outer = target.borrow().clone();
        outer.inspect(|outer| outer.wake_by_ref());
    });
    let _release = Defer(|| drop(outer.take()));
    poll_fn(|cx| {
        outer.replace(Some(Rc::new(cx.waker().clone())));
        inner.as_mut().poll(&mut Context::from_waker(&waker))
    })
    .await;
}

async fn any(sources: Vec<Source>, poller: &Poller) {
    let held: Vec<_> = sources
        .into_iter()
        .map(|source| Held::new(source, poller))
        .collect();
    let _probes: Vec<_> = held
        .iter()
        .map(|held| held.probe("wait_any", poller))
        .collect();
    let (index, undisturbed) = undisturbed(rondel::wait_any(held.iter().map(Held::watch))).await;
    held[index].confirm(undisturbed);
}

async fn all(sources: Vec<Source>, poller: &Poller) {
    let held: Vec<_> = sources
        .into_iter()
        .map(|source| Held::new(source, poller))
        .collect();
    let copy = held.clone();
    let _probe = probe("wait_all", poller, move || copy.iter().all(Held::is_ready));
    rondel::wait_all(held.iter().map(Held::watch)).await;
    let lasting = held
        .iter()
        .filter(|held| matches!(held, Held::Exit(_) | Held::Timer(..)));
    lasting.for_each(|held| held.confirm(true));
}

pub fn start(wait: Wait, poller: &Poller) -> Boxed {
    let poller = poller.clone();
    Box::pin(async move { run(wait, &poller).await })
}

async fn run(wait: Wait, poller: &Poller) {
    let world = world();
    let lends = world.settings.lends_wakers;
    match wait {
        Wait::Yield => {
            let _probe = probe("a yield", poller, || true);
            rondel::yield_now().await;
        }
        Wait::Recv(number) => receive(number, 1, poller).await,
        Wait::RecvMany(number) => receive(number, 3, poller).await,
        Wait::Send(number) => send(number, None, poller).await,
        Wait::Reserve(number, inner) => send(number, Some(inner), poller).await,
        Wait::Acquire(two, inner) => acquire(1 + usize::from(two), *inner, poller).await,
        Wait::Sleep { span, reset_to } => {
            let mut sleep = pin!(rondel::sleep(span.duration()));
            if let Some(span) = reset_to {
                _ = poll_fn(|cx| Poll::Ready(sleep.as_mut().poll(cx))).await;
                sleep.as_mut().reset(time::now() + span.duration());
            }
            let held = Held::Timer(sleep.deadline().unwrap(), poller.clone());
            let _probe = held.probe("a sleep", poller);
            sleep.await;
            held.confirm(true);
        }
        Wait::Watch(source) => {
            let held = Held::new(source, poller);
            let _probe = held.probe("a watch", poller);
            held.confirm(undisturbed(held.watch()).await.1);
        }
        Wait::Any(first, mut sources) => {
            sources.push(first);
            any(sources, poller).await;
        }
        Wait::All(sources) => all(sources, poller).await,
        Wait::Handle { task, tied } => join(task, tied, poller).await,
        Wait::NextFrame => _ = rondel::next_frame().await,
        Wait::Idle => {
            let _probe = probe("idle", poller, || true);
            rondel::idle().await;
        }
        Wait::Stash if lends => stash(poller).await,
        Wait::Stash => {}
        Wait::Spend(left) => {
            for _ in left % 4..128 {
                rondel::task::cooperate().await;
            }
        }
        Wait::Do(op) => (world.perform)(&world, *op, Some(poller)),
        Wait::Sequence(waits) => {
            for wait in waits {
                start(wait, poller).await;
            }
        }
        Wait::Select(a, b) => rondel::select! {
            () = start(*a, poller) => {}
            () = start(*b, poller) => {}
        },
        Wait::Join(a, b) => _ = rondel::join!(start(*a, poller), start(*b, poller)),
        Wait::Timeout(span, inner) => {
            let held = Held::new(Source::Timer(span), poller);
            let _probe = held.probe("a timeout", poller);
            if rondel::timeout(span.duration(), start(*inner, poller))
                .await
                .is_err()
            {
                held.confirm(true);
            }
        }
        Wait::Abandon(inner) => {
            let kind = PollerKind::Nobody;
            let mut inner = start(
                *inner,
                &Poller {
                    kind,
                    ..poller.clone()
                },
            );
            if poll_fn(|cx| Poll::Ready(inner.as_mut().poll(cx).is_pending())).await {
                world.things.abandoned.borrow_mut().push(inner);
            }
        }
        Wait::Via(script, inner) if lends => via(script, start(*inner, poller)).await,
        Wait::Via(_, inner) => start(*inner, poller).await,
    }
}
