//! A handler's way to an outlet.

use std::fmt;
use std::rc::Rc;

use super::backlog::Lane;
use super::outlet::Port;
use super::report::LinkCounters;

/// Lets one handler push to one outlet, and holds that handler back while it is not ready.
///
/// [`Handler::link`](super::Handler::link) and [`Handler::buffered`](super::Handler::buffered) make
/// one. Clones are the same link, and dropping them does not [`remove`](Link::remove) it.
pub struct Link<T> {
    pub(super) lane: Rc<Lane<T>>,
    pub(super) port: Rc<Port<T>>,
}

impl<T> Link<T> {
    /// Sends `item` to the outlet, after everything pushed to that outlet before. It never waits:
    /// what finds no room is kept, unless the link's [`Overflow`](super::Overflow) says otherwise.
    ///
    /// # Panics
    ///
    /// Outside the handler that the link belongs to, or if the link has been removed.
    #[inline(always)]
    #[track_caller]
    pub fn push(&self, item: T) {
        let link = &*self.lane.link;
        if !(link.handler.is_running.get() && link.linked.get()) {
            self.refuse();
        }
        link.pushed.update(|count| count + 1);
        self.port.push(&self.lane, item);
    }

    #[cold]
    #[track_caller]
    fn refuse(&self) -> ! {
        let link = &self.lane.link;
        let advice = match link.handler.is_running.get() {
            true => "has been removed: check `is_linked` before a push",
            false => {
                "is pushed to outside its own handler: give each handler a link of its own, \
                 and use a callback to push from outside the stage"
            }
        };
        panic!("the link {:?} {advice}", link.name())
    }

    /// Makes the handler end, before it takes another item, once this link's outlet is closed.
    /// Otherwise it runs on for the sake of its other work, and its pushes here are dropped.
    pub fn required(self) -> Self {
        self.lane.link.required.set(true);
        self.lane.link.clone().suspect();
        self
    }

    /// Takes the link away. It stops holding its handler back at once, and its buffer still drains.
    pub fn remove(&self) {
        self.lane.link.was_removed.set(true);
        self.lane.link.remove();
    }

    /// False once it has been removed, or its handler has ended.
    #[inline]
    pub fn is_linked(&self) -> bool {
        self.lane.link.linked.get()
    }

    /// Its counters, which stay readable after the stage has ended.
    pub fn counters(&self) -> LinkCounters {
        LinkCounters::of(&self.lane.link)
    }
}

impl<T> Clone for Link<T> {
    fn clone(&self) -> Self {
        Link {
            lane: self.lane.clone(),
            port: self.port.clone(),
        }
    }
}

impl<T> fmt::Debug for Link<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link")
            .field("counters", &self.counters())
            .field("is_linked", &self.is_linked())
            .finish()
    }
}
