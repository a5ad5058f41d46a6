//! Where a stage's items leave it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use super::backlog::{Backlog, Lane};
use super::demand::{Graph, OutletCore, Room};
use super::life::{Name, Phase};
use crate::channel::Sender;
use crate::select;

/// A channel that a stage writes to. It has no way to push: a handler needs a
/// [link](super::Handler::link) to it.
///
/// ```compile_fail,E0599
/// # let (_tx, numbers) = rondel::channel::bounded::<u8>(1);
/// # let (tx, _rx) = rondel::channel::bounded::<u8>(1);
/// let stage = rondel::stage::Stage::new("copy", ());
/// let out = stage.outlet("out", tx);
/// stage.input("in", numbers).on_item(move |_, number| out.push(number));
/// ```
pub struct Outlet<T>(pub(super) Rc<Port<T>>);

pub(super) struct Port<T> {
    pub core: Rc<OutletCore>,
    /// `None` once the outlet is closed. Those who wait share it through the `Rc`, so that the
    /// channel's count of senders shows whether anyone else can fill it.
    sender: RefCell<Option<Rc<Sender<T>>>>,
    /// The same sender, while nothing is queued that a push must wait behind.
    direct: Cell<Option<Rc<Sender<T>>>>,
    backlog: RefCell<Backlog<T>>,
}

impl<T: 'static> Outlet<T> {
    #[track_caller]
    pub(super) fn new(graph: &Rc<Graph>, name: Name, sender: Sender<T>) -> Self {
        let sender = Rc::new(sender);
        Outlet(Rc::new(Port {
            core: OutletCore::new(graph, name, sender.clone()),
            direct: Cell::new(Some(sender.clone())),
            sender: RefCell::new(Some(sender)),
            backlog: RefCell::default(),
        }))
    }

    /// The outlet's coroutine. It moves queued items into the channel, and closes the outlet when
    /// it ends or is dropped.
    pub(super) fn pump(&self) -> impl Future<Output = ()> + use<T> {
        let closer = Closer(self.0.clone());
        async move {
            let port = &*closer.0;
            let Some(sender) = port.sender.borrow().clone() else {
                return;
            };
            while !sender.is_closed() {
                if !port.backlog.borrow().is_empty() {
                    sender.writable().await;
                    port.flush(&sender);
                } else if port.core.graph.life.phase() < Phase::Draining {
                    select! {
                        biased;
                        () = port.core.work.wait() => {}
                        () = sender.closed() => {}
                    }
                } else {
                    break;
                }
            }
        }
    }
}

impl<T> Outlet<T> {
    /// Whether the channel is closed or the stage has ended. A push is then dropped, and counted.
    pub fn is_closed(&self) -> bool {
        self.0.core.room() == Room::Closed
    }
}

impl<T> Port<T> {
    /// Sends `item`, or else queues it.
    #[inline(always)]
    pub fn push(&self, lane: &Rc<Lane<T>>, mut item: T) {
        if let Some(sender) = self.direct.take() {
            let (sent, has_room) = (sender.try_send(item), sender.writable().is_ready());
            self.direct.set(Some(sender));
            match sent {
                Ok(()) if has_room => return,
                Ok(()) => return self.core.distrust(),
                Err(refused) => item = refused.into_inner(),
            }
        }
        self.queue(lane, item);
    }

    #[inline(never)]
    fn queue(&self, lane: &Rc<Lane<T>>, item: T) {
        let sender = self.sender.borrow().clone();
        let Some(sender) = sender.filter(|sender| !sender.is_closed()) else {
            lane.link.dropped.update(|count| count + 1);
            return self.core.close();
        };
        // A strategy must not drop what the channel has room for.
        if (lane.link.buffer).is_some_and(|(size, _)| lane.link.queued.get() >= size) {
            self.flush(&sender);
        }
        let was_empty = self.backlog.borrow().is_empty();
        self.direct.set(None);
        let _displaced = self.backlog.borrow_mut().push(lane, item);
        if was_empty {
            self.core.work.pulse();
        }
    }

    /// Sends queued items while there is room.
    fn flush(&self, sender: &Rc<Sender<T>>) {
        while !self.backlog.borrow().is_empty()
            && let Ok(permit) = sender.try_reserve()
        {
            let item = self.backlog.borrow_mut().pop();
            permit.send(item.expect("a backlog that is not empty has an item"));
        }
        if self.backlog.borrow().is_empty() {
            self.direct.set(Some(sender.clone()));
        }
        if !sender.writable().is_ready() {
            self.core.distrust();
        }
    }
}

struct Closer<T>(Rc<Port<T>>);

impl<T> Drop for Closer<T> {
    fn drop(&mut self) {
        self.0.core.close();
        drop((self.0.sender.take(), self.0.direct.take()));
        self.0.backlog.take().discard();
    }
}

impl<T> Clone for Outlet<T> {
    fn clone(&self) -> Self {
        Outlet(self.0.clone())
    }
}

impl<T> fmt::Debug for Outlet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outlet")
            .field("name", &self.0.core.name)
            .field("is_closed", &self.is_closed())
            .finish()
    }
}
