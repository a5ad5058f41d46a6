//! Random graphs, rates and link changes.
//!
//! Each stage reads the outlets of earlier ones. Every push is numbered within its outlet, so that
//! whoever reads an outlet can check order and loss against what was pushed.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use rondel::channel::{Receiver, Sender, bounded};
use rondel::stage::{Handler, Link, Outlet, Overflow, Stage};
use rondel::{Clock, Executor, sleep, spawn};

use crate::support::link;

const MOST_PUSHES_PER_CALL: usize = 2;
const DROPPING: [Overflow; 4] = [
    Overflow::DropHead,
    Overflow::DropTail,
    Overflow::DropBuffer,
    Overflow::DropNew,
];

/// What went into one channel, and what came out.
#[derive(Default)]
struct Ledger {
    /// For each push, the index of its link.
    pushes: Vec<usize>,
    links: Vec<Wire>,
    read: Vec<usize>,
}

type Book = Rc<RefCell<Ledger>>;

#[derive(Clone)]
struct Wire {
    link: Link<usize>,
    buffer: Option<(usize, Overflow)>,
}

/// A handler, and its links as a ledger and an index in that.
#[derive(Clone)]
struct Node {
    handler: Handler,
    outlets: Vec<(Outlet<usize>, Book)>,
    wires: Rc<RefCell<Vec<(Book, usize)>>>,
    lossy: bool,
}

impl Node {
    fn add_link(&self, rng: &mut Rng) {
        let (outlet, book) = rng.choice(&self.outlets).unwrap();
        let buffer = match rng.u8(..4) {
            0 => None,
            1 | 2 if self.lossy => Some((rng.usize(1..6), rng.choice(DROPPING).unwrap())),
            _ => Some((rng.usize(1..6), Overflow::Backpressure)),
        };
        let (link, links) = (
            link(&self.handler, outlet, buffer),
            &mut book.borrow_mut().links,
        );
        self.wires.borrow_mut().push((book.clone(), links.len()));
        links.push(Wire { link, buffer });
    }

    fn change_links(&self, rng: &mut Rng) {
        let count = self.wires.borrow().len();
        if rng.usize(..4) >= count {
            return self.add_link(rng);
        }
        let (book, index) = self.wires.borrow_mut().swap_remove(rng.usize(..count));
        book.borrow().links[index].link.remove();
    }

    fn handle(&self, rng: &mut Rng) {
        for (book, index) in &*self.wires.borrow() {
            let mut ledger = book.borrow_mut();
            let Wire { link, buffer } = ledger.links[*index].clone();
            let queued = || link.counters().queued as usize;
            let (before, most) = match buffer {
                None => (0, MOST_PUSHES_PER_CALL),
                Some((size, Overflow::Backpressure)) => (size - 1, size - 1 + MOST_PUSHES_PER_CALL),
                Some((size, _)) => (size, size),
            };
            assert!(queued() <= before, "it ran with a link that was not ready");
            for _ in 0..rng.usize(..=MOST_PUSHES_PER_CALL) {
                link.push(ledger.pushes.len());
                ledger.pushes.push(*index);
            }
            assert!(queued() <= most, "a buffer is past its bound");
        }
        if rng.u8(..20) == 0 {
            self.change_links(rng);
        }
    }
}

/// Pauses now and then, each caller at a rate of its own.
fn pace(mut rng: Rng) -> impl AsyncFnMut() {
    let one_in = rng.u32(1..20);
    async move || {
        if rng.u32(..one_in) == 0 {
            sleep(Duration::from_millis(rng.u64(..5))).await;
        }
    }
}

async fn simulate(mut rng: Rng, lossy: bool) -> u64 {
    let (mut books, mut unread) = (Vec::new(), Vec::<(Receiver<usize>, Book)>::new());
    let mut channel = |rng: &mut Rng| -> (Sender<usize>, Receiver<usize>, Book) {
        let ((tx, rx), book) = (bounded(rng.choice([1, 2, 5, 30]).unwrap()), Book::default());
        books.push(book.clone());
        (tx, rx, book)
    };
    let (mut nodes, mut stages, mut feeds) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rng.usize(1..=4) {
        let stage = Stage::new("stage", ());
        let (mut outlets, mut readers) = (Vec::new(), Vec::new());
        for _ in 0..rng.usize(1..=3) {
            let (tx, rx, book) = channel(&mut rng);
            outlets.push((stage.outlet("out", tx), book.clone()));
            readers.push((rx, book));
        }
        for _ in 0..rng.usize(1..=3) {
            let (rx, book) = if !unread.is_empty() && rng.bool() {
                unread.swap_remove(rng.usize(..unread.len()))
            } else {
                let ((tx, rx), book) = (bounded(rng.usize(1..9)), Book::default());
                let (count, mut pause) = (rng.usize(..60), pace(rng.fork()));
                feeds.push((count, book.clone()));
                spawn(async move {
                    for number in 0..count {
                        tx.send(number).await.unwrap();
                        pause().await;
                    }
                });
                (rx, book)
            };
            let input = stage.input("in", rx);
            let node = Node {
                handler: Handler::clone(&input),
                outlets: outlets.clone(),
                wires: Rc::default(),
                lossy,
            };
            (0..rng.usize(..=2)).for_each(|_| node.add_link(&mut rng));
            nodes.push(node.clone());
            let mut rng = rng.fork();
            input.on_item(move |_, number| {
                book.borrow_mut().read.push(number);
                node.handle(&mut rng);
            });
        }
        unread.extend(readers);
        stages.push(stage.start());
    }
    let readers = Vec::from_iter(unread.into_iter().map(|(rx, book)| {
        let mut pause = pace(rng.fork());
        spawn(async move {
            while let Some(number) = rx.recv().await {
                book.borrow_mut().read.push(number);
                pause().await;
            }
        })
    }));
    for _ in 0..20 {
        let node = rng.choice(&nodes).unwrap();
        node.change_links(&mut rng);
        let stopper = rng.bool().then(|| node.handler.stopper("pause"));
        sleep(Duration::from_millis(rng.u64(..3))).await;
        stopper.inspect(|stopper| stopper.lift());
    }
    rondel::promise::all(stages).await.unwrap();
    rondel::wait_all(readers.iter().map(|reader| reader.exited())).await;

    for (count, book) in feeds {
        assert_eq!(book.borrow().read, Vec::from_iter(0..count));
    }
    books.iter().map(|book| audit(&book.borrow())).sum()
}

/// Checks one outlet, and gives the number of drops.
fn audit(ledger: &Ledger) -> u64 {
    assert!(ledger.read.is_sorted_by(|a, b| a < b), "reordered");
    let drops = ledger.links.iter().enumerate().map(|(index, wire)| {
        let counters = wire.link.counters();
        let pushed = ledger.pushes.iter().filter(|&&by| by == index).count() as u64;
        let read = ledger
            .read
            .iter()
            .filter(|&&n| ledger.pushes[n] == index)
            .count() as u64;
        assert_eq!(
            (counters.pushed, counters.sent, counters.queued),
            (pushed, read, 0)
        );
        assert_eq!(read + counters.dropped, pushed);
        if wire
            .buffer
            .is_none_or(|(_, overflow)| overflow == Overflow::Backpressure)
        {
            assert_eq!(counters.dropped, 0);
        }
        counters.dropped
    });
    drops.sum()
}

/// Gives the number of drops over all seeds.
fn simulate_many(lossy: bool) -> u64 {
    let drops = (0..400).map(|seed| {
        println!("seed {seed}");
        let builder = Executor::builder().clock(Clock::Virtual).seed(seed);
        let executor = builder.shuffle(seed % 2 == 1).build();
        executor.block_on(simulate(Rng::with_seed(seed), lossy))
    });
    drops.sum()
}

#[test]
fn backpressure_loses_and_reorders_nothing_and_stays_in_bounds() {
    assert_eq!(simulate_many(false), 0);
}

#[test]
fn delivered_plus_counted_drops_equals_pushed() {
    assert!(simulate_many(true) > 1000);
}
