//! A seeded generator (SplitMix64) that gives the same numbers on every platform.

use std::cell::Cell;

pub(super) struct Random(Cell<u64>);

impl Random {
    pub const fn new(seed: u64) -> Random {
        Random(Cell::new(seed))
    }

    #[inline]
    pub fn next(&self) -> u64 {
        let mut x = self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.0.set(x);
        x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ x >> 31
    }

    /// A number in `0..bound`.
    #[inline]
    pub fn below(&self, bound: usize) -> usize {
        ((u128::from(self.next()) * bound as u128) >> 64) as usize
    }
}
