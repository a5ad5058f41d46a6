//! The text that is counted, and the topology that counts it.

use std::cell::LazyCell;
use std::io::Write;
use std::rc::Rc;

use rondel::topology::Bus;

pub fn count_words(bus: &Bus<[u8], u64>, done: impl FnMut(u64) + 'static) {
    let counts = bus.matching(|_| true).fold(0, |count, n| *count += n);
    counts.stored("count", 1).consume(done);
}

type Pieces = Vec<Vec<u8>>;

/// Random words that follow Zipf's law, as those of a language do. They are made on first use.
#[derive(Clone)]
pub struct Text(Rc<LazyCell<Pieces, Box<dyn FnOnce() -> Pieces>>>);

impl Text {
    const WORDS_IN_A_PIECE: u64 = 2500;

    pub fn new(words: u64, vocabulary: u64) -> Text {
        let mut random = fastrand::Rng::with_seed(1);
        let piece = move |_| {
            let mut piece = Vec::new();
            for _ in 0..Self::WORDS_IN_A_PIECE {
                let rank = (vocabulary as f64).powf(random.f64()) as u32;
                write!(piece, "{:x} ", rank.wrapping_mul(0x9e37_79b9) >> 4).unwrap();
            }
            piece
        };
        let make = move || (0..words / Self::WORDS_IN_A_PIECE).map(piece).collect();
        Text(Rc::new(LazyCell::new(Box::new(make))))
    }

    pub fn pieces(&self) -> impl Iterator<Item = impl Iterator<Item = &[u8]>> {
        (self.0.iter()).map(|piece| piece.trim_ascii_end().split(|&byte| byte == b' '))
    }
}
