//! The stage itself: its state, its start and its end.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::convert::Infallible;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use super::demand::Graph;
use super::life::{Life, Phase};
use super::outlet::Outlet;
use super::report::{Diagram, LinkCounters};
use crate::channel::Sender;
use crate::promise::{self, Error, Promise};
use crate::task::{self, Spawner, Task};

/// Handlers that share a state `S`, and may fail with an `E`. See the [module](super) for a tour.
///
/// Clones are the same stage. Every method but [`start`](Stage::start) works at any time, in
/// handlers and outside; a part that is added after the end is dropped at once.
pub struct Stage<S, E = Infallible>(pub(super) Rc<Shared<S, E>>);

type Launch<S, E> = Box<dyn FnOnce(&Stage<S, E>)>;

pub(super) struct Shared<S, E> {
    pub graph: Rc<Graph>,
    /// `None` once the stage has ended.
    pub state: RefCell<Option<S>>,
    failure: Cell<Option<Error<E>>>,
    /// Set at the start.
    pub spawner: OnceCell<Spawner>,
    unlaunched: RefCell<Vec<Launch<S, E>>>,
    /// Keeps the parts that were there at the start in the counters and the diagram.
    declared: OnceCell<Box<dyn Any>>,
}

impl<S: 'static> Stage<S> {
    /// A stage whose handlers return no errors. Dumps, errors and the diagram show `name`.
    #[track_caller]
    pub fn new(name: impl Into<Cow<'static, str>>, state: S) -> Self {
        Stage::fallible(name, state)
    }
}

impl<S: 'static, E: 'static> Stage<S, E> {
    /// A stage whose handlers may return `Result<(), Error<E>>`.
    #[track_caller]
    pub fn fallible(name: impl Into<Cow<'static, str>>, state: S) -> Self {
        Stage(Rc::new(Shared {
            graph: Graph::new(Life::new(name.into())),
            state: RefCell::new(Some(state)),
            failure: Cell::new(None),
            spawner: OnceCell::new(),
            unlaunched: RefCell::default(),
            declared: OnceCell::new(),
        }))
    }

    /// Adds an outlet. The stage drops `sender` when it ends, which closes the channel unless that
    /// has other senders.
    #[track_caller]
    pub fn outlet<T: 'static>(
        &self,
        name: impl Into<Cow<'static, str>>,
        sender: Sender<T>,
    ) -> Outlet<T> {
        let outlet = Outlet::new(&self.0.graph, name.into(), sender);
        let (core, pump, site) = (outlet.0.core.clone(), outlet.pump(), Location::caller());
        self.launch(move |stage| core.task.set(stage.spawn(site, &core.name, pump)));
        outlet
    }

    /// Starts the stage on the current executor, and promises its final state.
    ///
    /// The stage runs whether or not the promise is awaited. [`Promise::detach`] makes sure that a
    /// failure is still reported.
    ///
    /// # Panics
    ///
    /// With no current executor, if it has been started before, or if an input, timer or callback
    /// has not been given its handler.
    #[track_caller]
    pub fn start(&self) -> Promise<S, E> {
        let (shared, graph) = (&self.0, &self.0.graph);
        let (name, handlers) = (&graph.life.name, graph.handlers.all());
        if let Some(handler) = handlers.iter().find(|handler| !handler.has_code.get()) {
            panic!(
                "{:?} of the stage {name:?} has no handler: call `on_item`, `on_tick` or `on_call` before `start`",
                handler.name
            );
        }
        let spawner = task::spawner();
        assert!(
            shared.spawner.set(spawner.clone()).is_ok(),
            "the stage {name:?} has been started before: keep the promise from the first `start`"
        );
        let parts = (handlers, graph.outlets.all(), graph.links.all());
        shared.declared.get_or_init(|| Box::new(parts));
        for launch in shared.unlaunched.take() {
            launch(self);
        }
        let (resolver, promise) = promise::pending();
        promise.label(name.clone());
        let running = Running(self.clone());
        spawner.spawn_at(Location::caller(), name.clone(), async move {
            resolver.settle(running.finish().await);
        });
        promise
    }

    /// Calls `launch` now, or else when the stage starts.
    pub(super) fn launch(&self, launch: impl FnOnce(&Self) + 'static) {
        match self.0.spawner.get() {
            Some(_) => launch(self),
            None => self.0.unlaunched.borrow_mut().push(Box::new(launch)),
        }
    }

    /// Starts the coroutine of one part, unless the stage is past needing it.
    pub(super) fn spawn(
        &self,
        site: &'static Location<'static>,
        part: &str,
        future: impl Future<Output = ()> + 'static,
    ) -> Option<Task> {
        let life = &self.0.graph.life;
        let spawner = (self.0.spawner.get()).filter(|_| life.phase() < Phase::Ended)?;
        let name = format!("{}: {part}", life.name);
        Some(spawner.spawn_at(site, name, future).task())
    }
}

impl<S, E> Stage<S, E> {
    /// Ends the stage: no further handler starts, and the promise resolves once the buffers have
    /// drained. A handler that calls this can push until it returns. If outside code does, the
    /// [calls](super::Callback::call) that were made before it still run.
    pub fn complete(&self) {
        let in_handler = self.0.state.try_borrow().is_err();
        let phase = if in_handler {
            Phase::Draining
        } else {
            Phase::Closing
        };
        self.0.graph.life.advance(phase);
    }

    /// The first failure is the outcome.
    pub(super) fn fail(&self, error: Error<E>) {
        if self.0.graph.life.advance(Phase::Failed) {
            self.0.failure.set(Some(error));
        }
    }

    /// The counters of its links, oldest first.
    ///
    /// Links that were there at the start stay listed for good. Later ones are listed while they
    /// are in use or a [`Link`](super::Link) is kept, so that links that come and go use no memory.
    pub fn counters(&self) -> Vec<LinkCounters> {
        let links = self.0.graph.links.all();
        links.iter().map(|link| LinkCounters::of(link)).collect()
    }

    /// The stage as a Mermaid flowchart. Inputs are boxes, timers circles, callbacks hexagons and
    /// outlets rounded. A link that never holds its handler back is dotted.
    pub fn mermaid(&self) -> String {
        Diagram(&self.0.graph).to_string()
    }
}

/// A started stage. Dropping it, as the executor may, ends every part.
struct Running<S, E>(Stage<S, E>);

impl<S, E> Running<S, E> {
    async fn finish(self) -> Result<S, Error<E>> {
        let shared = &self.0.0;
        let (graph, life) = (&shared.graph, &shared.graph.life);
        while life.is_open() && life.has_work() {
            life.changed.wait().await;
        }
        for handler in graph.handlers.all() {
            while handler.calls.get() > 0 && !handler.is_over() {
                task::yield_now().await;
            }
        }
        life.advance(Phase::Draining);
        self.cancel_handlers();
        // Each outlet closes as soon as it has drained, whatever the others hold.
        for outlet in graph.outlets.all() {
            outlet.work.pulse();
        }
        while life.phase() == Phase::Draining && life.has_outlets() {
            life.changed.wait().await;
        }
        if let Some(link) = life.overflow.get().cloned() {
            return Err(Error::Overflow(Box::new(link)));
        }
        match shared.failure.take() {
            Some(error) => Err(error),
            None => shared.state.take().ok_or(Error::Abandoned),
        }
    }

    fn cancel_handlers(&self) {
        for handler in self.0.0.graph.handlers.all() {
            handler.cancel();
        }
    }
}

impl<S, E> Drop for Running<S, E> {
    fn drop(&mut self) {
        let shared = &self.0.0;
        shared.graph.life.advance(Phase::Ended);
        self.cancel_handlers();
        for outlet in shared.graph.outlets.all() {
            outlet.task.take().inspect(Task::cancel);
        }
        // The state may hold a clone of the stage. It is borrowed only if a handler has cancelled
        // the stage's coroutine.
        let state = shared.state.try_borrow_mut().map(|mut state| state.take());
        drop(state);
    }
}

impl<S, E> Clone for Stage<S, E> {
    fn clone(&self) -> Self {
        Stage(self.0.clone())
    }
}

impl<S, E> fmt::Debug for Stage<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let life = &self.0.graph.life;
        f.debug_struct("Stage")
            .field("name", &life.name)
            .field("phase", &life.phase())
            .finish()
    }
}
