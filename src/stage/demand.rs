//! Decides whether a handler may run, at a cost that does not grow with idle links or handlers.
//!
//! A link that can hold its handler back is in one of three places:
//!
//! - among its handler's *suspects*, which are checked before each call;
//! - among its outlet's *trusted* links, which all become suspects when a push fills the channel;
//! - nowhere, if only its own buffer can block it. Filling that makes it a suspect.
//!
//! So a handler with no suspects runs on the test of one flag, and each move between places is paid
//! for by a push or by a check.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;

use super::life::{Kind, Life, Name, Phase};
use super::overflow::Overflow;
use super::roster::{Placed, Registry, Roster};
use crate::channel::Sender;
use crate::{Event, Task, Watch};

/// A suspect that the next push would block again is cleared only once it has been ready this many
/// times in a row. A link that fills with every push thus stays where it is.
const STREAK: u8 = 3;
/// A handler that needs room in several outlets may never find it in all at once, if busy handlers
/// refill them in turn. After this many of its turns at an outlet, that outlet counts as having room.
const PATIENCE: u8 = 8;

/// A stage's life and parts.
pub(super) struct Graph {
    pub life: Life,
    pub handlers: Registry<HandlerCore>,
    pub outlets: Registry<OutletCore>,
    pub links: Registry<LinkCore>,
    ids: Cell<u64>,
}

impl Graph {
    pub fn new(life: Life) -> Rc<Graph> {
        Rc::new(Graph {
            life,
            handlers: Registry::default(),
            outlets: Registry::default(),
            links: Registry::default(),
            ids: Cell::new(0),
        })
    }

    fn next_id(&self) -> u64 {
        self.ids.replace(self.ids.get() + 1)
    }

    /// An event by which dumps name a part of this stage.
    #[track_caller]
    pub fn event(&self, label: std::fmt::Arguments<'_>) -> Event {
        let event = Event::new();
        event.label(format!("{}: {label}", self.life.name));
        event
    }
}

/// A sender of any type of item.
pub(super) trait Channel {
    fn room(&self) -> Room;
    fn writable(&self) -> Watch<'_>;
}

#[derive(PartialEq)]
pub(super) enum Room {
    Full,
    /// There is room for one item, and only this stage can take it.
    Own,
    /// The same, for several items.
    Ample,
    /// There is room, which other senders may take.
    Shared,
    Closed,
}

impl<T> Channel for Sender<T> {
    fn room(&self) -> Room {
        if !self.writable().is_ready() {
            Room::Full
        } else if self.is_closed() {
            Room::Closed
        } else if self.sender_count() > 1 {
            Room::Shared
        } else if self.capacity() == Some(self.len() + 1) {
            Room::Own
        } else {
            Room::Ample
        }
    }

    fn writable(&self) -> Watch<'_> {
        Sender::writable(self)
    }
}

pub(super) struct OutletCore {
    pub graph: Rc<Graph>,
    pub id: u64,
    pub name: Name,
    pub task: Cell<Option<Task>>,
    /// Pulsed when its coroutine has something to do.
    pub work: Event,
    pub capacity: usize,
    /// `None` once the outlet is closed.
    pub channel: RefCell<Option<Rc<dyn Channel>>>,
    trusted: Roster<LinkCore>,
    /// Handlers that have had to wait for room here, and have had work ever since.
    pub contenders: Cell<usize>,
}

impl OutletCore {
    #[track_caller]
    pub fn new<T: 'static>(graph: &Rc<Graph>, name: Name, sender: Rc<Sender<T>>) -> Rc<OutletCore> {
        let id = graph.next_id();
        graph.life.add_outlet();
        let outlet = OutletCore {
            graph: graph.clone(),
            id,
            task: Cell::new(None),
            work: graph.event(format_args!("outlet {name} has nothing queued")),
            name,
            capacity: sender.capacity().unwrap_or(usize::MAX),
            channel: RefCell::new(Some(sender)),
            trusted: Roster::new(),
            contenders: Cell::new(0),
        };
        graph.outlets.add(id, outlet)
    }

    #[inline]
    pub fn room(&self) -> Room {
        let channel = self.channel.borrow();
        channel.as_ref().map_or(Room::Closed, |it| it.room())
    }

    /// Notes that the channel may have no room.
    #[inline(never)]
    pub fn distrust(&self) {
        while let Some(link) = self.trusted.pop() {
            link.suspect();
        }
    }

    pub fn close(&self) {
        if let Some(_channel) = self.channel.take() {
            self.graph.life.remove_outlet();
            self.distrust();
        }
    }
}

impl Drop for OutletCore {
    fn drop(&mut self) {
        self.graph.outlets.remove(self.id);
    }
}

pub(super) struct LinkCore {
    pub id: u64,
    pub handler: Rc<HandlerCore>,
    pub outlet: Rc<OutletCore>,
    /// `None` for a plain link.
    pub buffer: Option<(usize, Overflow)>,
    /// It is not ready while it has this many items queued.
    pub limit: usize,
    pub linked: Cell<bool>,
    /// By the user, as opposed to the end of its handler.
    pub was_removed: Cell<bool>,
    pub required: Cell<bool>,
    pub pushed: Cell<u64>,
    pub dropped: Cell<u64>,
    pub queued: Cell<usize>,
    /// Pulsed when it stops blocking for any reason but room in the channel.
    pub freed: Event,
    is_suspect: Cell<bool>,
    place: Cell<usize>,
    streak: Cell<u8>,
    /// Its turns at the outlet, and the handler's count of clearances when it had the last.
    turns: Cell<(u8, u64)>,
}

impl Placed for LinkCore {
    #[inline]
    fn place(&self) -> &Cell<usize> {
        &self.place
    }
}

impl LinkCore {
    #[track_caller]
    pub fn new(
        handler: &Rc<HandlerCore>,
        outlet: &Rc<OutletCore>,
        buffer: Option<(usize, Overflow)>,
    ) -> Rc<LinkCore> {
        let (graph, id) = (&handler.graph, handler.graph.next_id());
        let (from, to) = (&handler.name, &outlet.name);
        let link = LinkCore {
            id,
            handler: handler.clone(),
            outlet: outlet.clone(),
            buffer,
            limit: match buffer {
                None => 1,
                Some((size, Overflow::Backpressure)) => size,
                Some(_) => usize::MAX,
            },
            linked: Cell::new(!handler.is_gone.get()),
            was_removed: Cell::new(false),
            required: Cell::new(false),
            pushed: Cell::new(0),
            dropped: Cell::new(0),
            queued: Cell::new(0),
            freed: graph.event(format_args!("link {from} -> {to} is full")),
            is_suspect: Cell::new(false),
            place: Cell::new(0),
            streak: Cell::new(0),
            turns: Cell::new((0, 0)),
        };
        let link = graph.links.add(id, link);
        link.clone().suspect();
        link
    }

    pub fn name(&self) -> String {
        let stage = &self.handler.graph.life.name;
        format!("{stage}: {} -> {}", self.handler.name, self.outlet.name)
    }

    /// Has it checked before its handler's next call.
    #[inline]
    pub fn suspect(self: Rc<Self>) {
        if self.linked.get() && !self.is_suspect.replace(true) {
            self.streak.set(0);
            self.outlet.trusted.remove(&self);
            self.handler.needs_check.set(true);
            self.handler.suspects.push(self.clone());
        }
    }

    /// Stops it gating. What it has queued still goes out.
    pub fn remove(&self) {
        self.linked.set(false);
        self.handler.suspects.remove(self);
        self.outlet.trusted.remove(self);
        let key = (self.outlet.id, self.id);
        let _typed = self.handler.links.borrow_mut().remove(&key);
        self.freed.pulse();
    }

    /// Notes that the outlet has had room for it.
    #[inline]
    pub fn count_turn(&self) {
        let clearances = self.handler.clearances.get();
        self.turns.set((self.turns().saturating_add(1), clearances));
    }

    #[inline]
    fn turns(&self) -> u8 {
        let (turns, clearances) = self.turns.get();
        if clearances == self.handler.clearances.get() {
            turns
        } else {
            0
        }
    }
}

impl Drop for LinkCore {
    fn drop(&mut self) {
        self.handler.graph.links.remove(self.id);
    }
}

/// Why a handler may not run.
pub(super) enum Blocker {
    Stopper(Rc<Event>),
    Buffer(Rc<LinkCore>),
    Outlet(Rc<LinkCore>),
    /// It never runs again.
    Over,
}

/// A link, and its typed form.
type LinkEntry = (Rc<LinkCore>, Rc<dyn Any>);

pub(super) struct HandlerCore {
    pub graph: Rc<Graph>,
    pub id: u64,
    pub name: Name,
    pub kind: Kind,
    pub site: &'static Location<'static>,
    pub task: Cell<Option<Task>>,
    pub has_code: Cell<bool>,
    /// The calls that a callback has accepted and not yet handled.
    pub calls: Cell<usize>,
    pub is_running: Cell<bool>,
    pub is_cancelled: Cell<bool>,
    is_gone: Cell<bool>,
    /// False only if it has no stopper and no suspect, and is not cancelled.
    pub needs_check: Cell<bool>,
    /// The stoppers that are set, each as the event that lifting it pulses.
    pub stoppers: RefCell<Vec<Rc<Event>>>,
    /// By the ids of outlet and link.
    pub links: RefCell<BTreeMap<(u64, u64), LinkEntry>>,
    suspects: Roster<LinkCore>,
    /// How many checks have let it run.
    clearances: Cell<u64>,
}

impl HandlerCore {
    #[track_caller]
    pub fn new(graph: &Rc<Graph>, name: Name, kind: Kind) -> Rc<HandlerCore> {
        let id = graph.next_id();
        graph.life.add_handler(kind);
        let handler = HandlerCore {
            graph: graph.clone(),
            id,
            name,
            kind,
            site: Location::caller(),
            task: Cell::new(None),
            has_code: Cell::new(false),
            calls: Cell::new(0),
            is_running: Cell::new(false),
            is_cancelled: Cell::new(false),
            is_gone: Cell::new(false),
            needs_check: Cell::new(false),
            stoppers: RefCell::default(),
            links: RefCell::default(),
            suspects: Roster::new(),
            clearances: Cell::new(0),
        };
        graph.handlers.add(id, handler)
    }

    /// The last phase of the stage in which it may run.
    #[inline]
    pub fn last_phase(&self) -> Phase {
        match self.kind {
            Kind::Callback => Phase::Closing,
            _ => Phase::Open,
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_cancelled.get() || self.graph.life.phase() > self.last_phase()
    }

    #[inline]
    pub fn stopper(&self) -> Option<Blocker> {
        let stoppers = self.stoppers.borrow();
        stoppers.first().cloned().map(Blocker::Stopper)
    }

    /// What holds the handler back. After `None` it is expected to run.
    #[inline]
    pub fn check(&self) -> Option<Blocker> {
        if self.is_cancelled.get() {
            return Some(Blocker::Over);
        }
        if let Some(stopper) = self.stopper() {
            return Some(stopper);
        }
        let mut index = 0;
        while let Some(link) = self.suspects.get(index) {
            let (room, plain) = (link.outlet.room(), link.buffer.is_none());
            if room == Room::Closed {
                link.outlet.close();
                if link.required.get() || self.is_over() {
                    return Some(Blocker::Over);
                }
            }
            let streak = link.streak.replace(0);
            if link.queued.get() >= link.limit {
                return Some(Blocker::Buffer(link));
            }
            if plain && room == Room::Full && link.turns() < PATIENCE {
                return Some(Blocker::Outlet(link));
            }
            // No push of this stage tells of another sender's item, or of a receiver's leaving.
            let foreseeable = !plain || !matches!(room, Room::Shared | Room::Full);
            let tight = if plain {
                room == Room::Own
            } else {
                link.queued.get() + 1 == link.limit
            };
            if tight && streak < STREAK || !foreseeable || link.required.get() {
                link.streak.set(STREAK.min(streak + 1));
                index += 1;
                continue;
            }
            link.is_suspect.set(false);
            self.suspects.remove(&link);
            if plain && room != Room::Closed {
                link.outlet.trusted.push(link.clone());
            }
        }
        self.needs_check.set(index > 0);
        self.clearances.update(|count| count + 1);
        None
    }

    pub fn cancel(&self) {
        self.is_cancelled.set(true);
        self.needs_check.set(true);
        if let Some(task) = self.task.take() {
            task.cancel();
        }
    }

    /// Lets go of its links, once its code is gone.
    pub fn retire(&self) {
        self.is_cancelled.set(true);
        self.is_gone.set(true);
        self.graph.life.remove_handler(self.kind);
        for (link, _) in self.links.take().into_values() {
            link.remove();
        }
    }
}

impl Drop for HandlerCore {
    fn drop(&mut self) {
        self.graph.handlers.remove(self.id);
    }
}
