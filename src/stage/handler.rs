//! What inputs, timers and callbacks have in common: links, stoppers and cancelling.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use super::backlog::Lane;
use super::demand::{HandlerCore, LinkCore};
use super::life::Kind;
use super::link::Link;
use super::outlet::Outlet;
use super::overflow::Overflow;
use crate::Event;

/// An input, timer or callback of a stage. Its methods work at any time, in handlers and outside.
///
/// Clones are the same handler, and dropping them does not cancel it.
#[derive(Clone)]
pub struct Handler(pub(super) Rc<HandlerCore>);

impl Handler {
    /// Adds a plain link: the handler runs only while `outlet` has room and the link has nothing
    /// queued.
    ///
    /// # Panics
    ///
    /// On a callback, or if the outlet is another stage's.
    #[track_caller]
    pub fn link<T: 'static>(&self, outlet: &Outlet<T>) -> Link<T> {
        self.add_link(outlet, None)
    }

    /// Adds a link that buffers up to `size` items while `outlet` is full.
    ///
    /// # Panics
    ///
    /// If `size` is zero, if the outlet is another stage's, or with `Backpressure` on a callback.
    #[track_caller]
    pub fn buffered<T: 'static>(
        &self,
        outlet: &Outlet<T>,
        size: usize,
        overflow: Overflow,
    ) -> Link<T> {
        assert!(
            size > 0,
            "a link's buffer cannot have a size of 0: use 1, or a plain link"
        );
        self.add_link(outlet, Some((size, overflow)))
    }

    #[track_caller]
    fn add_link<T: 'static>(
        &self,
        outlet: &Outlet<T>,
        buffer: Option<(usize, Overflow)>,
    ) -> Link<T> {
        let port = &outlet.0;
        assert!(
            Rc::ptr_eq(&self.0.graph, &port.core.graph),
            "the outlet {:?} belongs to another stage: give this stage an outlet on a clone of the sender",
            port.core.name
        );
        if buffer.is_none_or(|(_, overflow)| overflow == Overflow::Backpressure) {
            self.assert_can_wait("use `buffered` with a strategy that drops or fails");
        }
        let core = LinkCore::new(&self.0, &port.core, buffer);
        let link = Link {
            lane: Lane::new(core.clone()),
            port: port.clone(),
        };
        if link.is_linked() {
            let mut links = self.0.links.borrow_mut();
            links.insert((port.core.id, core.id), (core, Rc::new(link.clone())));
        }
        link
    }

    /// The handler's link to `outlet`, or the oldest if it has several. That is how a handler finds
    /// a link that other code has given it.
    pub fn link_to<T: 'static>(&self, outlet: &Outlet<T>) -> Option<Link<T>> {
        let (links, id) = (self.0.links.borrow(), outlet.0.core.id);
        let (_, (core, link)) = links.range((id, 0)..(id + 1, 0)).next()?;
        Rc::ptr_eq(&core.outlet, &outlet.0.core).then(|| link.downcast_ref().cloned())?
    }

    /// Stops the handler until the stopper is lifted. Deadlock reports show `name`.
    ///
    /// # Panics
    ///
    /// On a callback.
    #[track_caller]
    pub fn stopper(&self, name: impl Into<Cow<'static, str>>) -> Stopper {
        self.assert_can_wait("use an input");
        let (name, handler) = (name.into(), self.0.clone());
        let lifted = (handler.graph).event(format_args!("stopper {name} holds {}", handler.name));
        let stopper = Stopper(Rc::new(Stop {
            handler,
            lifted: Rc::new(lifted),
        }));
        stopper.set();
        stopper
    }

    #[track_caller]
    fn assert_can_wait(&self, advice: &str) {
        assert!(
            self.0.kind != Kind::Callback,
            "the callback {:?} cannot be held back: {advice}",
            self.0.name
        );
    }

    /// Ends the handler. It is not called again, an input lets go of its channel, and its links
    /// still drain. A handler that cancels itself can push until it returns.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether it has ended or been cancelled.
    pub fn is_finished(&self) -> bool {
        self.0.is_cancelled.get()
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler")
            .field("name", &self.0.name)
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// Keeps a handler from running while it is set. An input's items stay in its channel meanwhile.
///
/// Clones are the same stopper. If the last is dropped while it is set, nothing can lift it any
/// more, so the handler is cancelled: a handshake that never came lets nothing through.
#[derive(Clone)]
#[must_use = "dropping a stopper that is set cancels its handler"]
pub struct Stopper(Rc<Stop>);

struct Stop {
    handler: Rc<HandlerCore>,
    lifted: Rc<Event>,
}

impl Stop {
    fn position(&self) -> Option<usize> {
        let stoppers = self.handler.stoppers.borrow();
        stoppers.iter().position(|it| Rc::ptr_eq(it, &self.lifted))
    }
}

impl Stopper {
    /// Stops the handler, from its next call on.
    pub fn set(&self) {
        if !self.is_set() {
            let Stop { handler, lifted } = &*self.0;
            handler.stoppers.borrow_mut().push(lifted.clone());
            handler.needs_check.set(true);
        }
    }

    /// Lets the handler run, unless something else holds it back.
    pub fn lift(&self) {
        if let Some(index) = self.0.position() {
            self.0.handler.stoppers.borrow_mut().remove(index);
            self.0.lifted.pulse();
        }
    }

    /// Whether it is set.
    pub fn is_set(&self) -> bool {
        self.0.position().is_some()
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        if self.position().is_some() {
            self.handler.cancel();
        }
    }
}

impl fmt::Debug for Stopper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stopper")
            .field("handler", &self.0.handler.name)
            .field("is_set", &self.is_set())
            .finish()
    }
}
