//! Items that wait for room in an outlet: a buffer for each link, and one order across them.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::demand::LinkCore;
use super::life::Phase;
use super::overflow::Overflow;
use crate::promise::Overflowed;

/// An emptied buffer keeps memory for this many items, or for twice its size if that is more.
const KEPT: usize = 64;
/// However large its size, it keeps memory for no more than this many.
const MOST_KEPT: usize = 4096;

/// The buffer of one link. Each item has its number among the outlet's pushes.
pub(super) struct Lane<T> {
    pub link: Rc<LinkCore>,
    items: RefCell<VecDeque<(u64, T)>>,
}

/// What a push has displaced. The caller drops it, since destructors may call back into the stage.
pub(super) struct Displaced<T> {
    _one: Option<T>,
    _many: VecDeque<(u64, T)>,
}

impl<T> Lane<T> {
    pub fn new(link: Rc<LinkCore>) -> Rc<Lane<T>> {
        let items = RefCell::default();
        Rc::new(Lane { link, items })
    }

    #[inline]
    fn head(&self) -> Option<u64> {
        self.items.borrow().front().map(|(number, _)| *number)
    }

    #[inline]
    fn push(&self, number: u64, item: T) -> Displaced<T> {
        let (link, mut items) = (&self.link, self.items.borrow_mut());
        let (mut item, mut one, mut many) = (Some(item), None, VecDeque::new());
        match link.buffer.filter(|(size, _)| items.len() >= *size) {
            None | Some((_, Overflow::Backpressure)) => {}
            Some((_, Overflow::DropHead)) => one = items.pop_front().map(|(_, old)| old),
            Some((_, Overflow::DropTail)) => one = items.pop_back().map(|(_, old)| old),
            Some((_, Overflow::DropBuffer)) => many = std::mem::take(&mut items),
            Some((_, Overflow::DropNew)) => one = item.take(),
            Some((size, Overflow::Fail)) => {
                one = item.take();
                let life = &link.handler.graph.life;
                if life.advance(Phase::Failed) {
                    let link = link.name();
                    life.overflow.get_or_init(|| Overflowed { link, size });
                }
            }
        }
        if let Some(item) = item {
            items.push_back((number, item));
        }
        let dropped = many.len() as u64 + u64::from(one.is_some());
        link.dropped.update(|count| count + dropped);
        link.queued.set(items.len());
        if items.len() == link.limit {
            link.clone().suspect();
        }
        Displaced {
            _one: one,
            _many: many,
        }
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        let (link, mut items) = (&self.link, self.items.borrow_mut());
        let (_, item) = items.pop_front()?;
        link.queued.set(items.len());
        if items.is_empty() && items.capacity() > KEPT {
            let size = link.buffer.map_or(0, |(size, _)| size);
            items.shrink_to(size.saturating_mul(2).clamp(KEPT, MOST_KEPT));
        }
        if items.len() + 1 == link.limit {
            link.freed.pulse();
        }
        Some(item)
    }

    /// Drops every item, and counts them.
    fn discard(&self) {
        let items = self.items.take();
        self.link.queued.set(0);
        self.link.dropped.update(|count| count + items.len() as u64);
        self.link.freed.pulse();
    }
}

/// The lanes of one outlet that hold items.
pub(super) struct Backlog<T> {
    /// Apart from the rest, so that a lone busy link costs no search. `None` only if all are empty.
    first: Option<Rc<Lane<T>>>,
    /// By the number of an item that was once the lane's head. A drop may since have raised that,
    /// which [`pop`](Self::pop) corrects.
    rest: BTreeMap<u64, Rc<Lane<T>>>,
    pushes: u64,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Backlog {
            first: None,
            rest: BTreeMap::new(),
            pushes: 0,
        }
    }
}

impl<T> Backlog<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Buffers `item` by the link's strategy. None of them leaves the lane empty.
    #[inline]
    pub fn push(&mut self, lane: &Rc<Lane<T>>, item: T) -> Displaced<T> {
        self.pushes += 1;
        if self.is_empty() {
            self.first = Some(lane.clone());
        } else if lane.link.queued.get() == 0 {
            self.rest.insert(self.pushes, lane.clone());
        }
        lane.push(self.pushes, item)
    }

    /// Takes the item that was pushed first.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        loop {
            let lane = self.first.as_ref()?;
            let head = lane.head()?;
            if self.rest.keys().next().is_some_and(|&other| other < head) {
                self.rest.insert(head, lane.clone());
                self.next_lane();
                continue;
            }
            let item = lane.pop();
            if lane.link.queued.get() == 0 {
                self.next_lane();
            }
            return item;
        }
    }

    fn next_lane(&mut self) {
        self.first = self.rest.pop_first().map(|(_, lane)| lane);
    }

    /// Drops every item, and counts each against its link.
    pub fn discard(self) {
        for lane in self.first.into_iter().chain(self.rest.into_values()) {
            lane.discard();
        }
    }
}
