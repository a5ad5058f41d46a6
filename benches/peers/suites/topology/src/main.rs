//! Keyed topologies: two jobs beside their peers, and other shapes at two sizes each.

mod peers;
mod shapes;

use std::cell::Cell;
use std::process::ExitCode;
use std::rc::Rc;

use rondel_peers::heap;

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

/// Small numbers under keys that come in a fixed random order.
#[derive(Clone, Copy)]
struct Input {
    keys: u64,
    values: u64,
}

impl Input {
    fn pairs(self) -> impl Iterator<Item = (u64, u64)> {
        (0..self.values).map(move |n| {
            let mixed = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
            (
                ((u128::from(mixed) * u128::from(self.keys)) >> 64) as u64,
                n & 0xff,
            )
        })
    }

    /// The checksum of a running sum for each key.
    fn running_sums(self) -> u64 {
        let mut sums = vec![0; self.keys as usize];
        let step = |(key, value)| {
            sums[key as usize] += value;
            sums[key as usize]
        };
        self.pairs().map(step).sum()
    }
}

fn checksum() -> (Rc<Cell<u64>>, impl Fn(u64) + Clone) {
    let sum = Rc::new(Cell::new(0));
    (sum.clone(), move |n| sum.set(sum.get() + n))
}

fn main() -> ExitCode {
    let mut all = peers::all();
    all.extend(shapes::all());
    rondel_peers::run("Keyed topologies", all)
}
