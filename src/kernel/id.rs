//! The two names of a coroutine: the word in its wakers, and its exact identity.

use std::fmt;
use std::hash::{Hash, Hasher};

const SLOT_BITS: u32 = if usize::BITS >= 64 { 32 } else { 22 };
pub(super) const GENERATION_BITS: u32 = if usize::BITS >= 64 { 16 } else { 4 };
const EXECUTOR_SHIFT: u32 = SLOT_BITS + GENERATION_BITS;
const GENERATION_MASK: usize = (1 << GENERATION_BITS) - 1;

pub(super) const SLOTS: usize = 1 << SLOT_BITS;
/// Executor 0 does not exist, so that no coroutine's word is zero.
pub(super) const EXECUTORS: usize = 1 << (usize::BITS - EXECUTOR_SHIFT);

/// Executor, generation and table slot in one machine word.
///
/// No two live coroutines share a word. A dead one's word can come round again, which costs its
/// new holder a needless poll.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Word(pub usize);

impl Word {
    pub const NONE: Word = Word(0);

    /// The generation is the low bits of the serial number.
    #[inline]
    pub fn new(executor: usize, serial: u64, slot: usize) -> Word {
        Word(executor << EXECUTOR_SHIFT | (serial as usize & GENERATION_MASK) << SLOT_BITS | slot)
    }

    #[inline]
    pub fn executor(self) -> usize {
        self.0 >> EXECUTOR_SHIFT
    }

    #[inline]
    pub fn generation(self) -> usize {
        self.0 >> SLOT_BITS & GENERATION_MASK
    }

    #[inline]
    pub fn slot(self) -> usize {
        self.0 & (SLOTS - 1)
    }
}

/// Names one coroutine. No other coroutine of the process ever has the same id.
///
/// It is `Copy`, `Send` and `Sync` and keeps nothing alive, so it fits in an ECS component.
/// Pass it to [`Executor::cancel`](crate::Executor::cancel).
#[derive(Clone, Copy)]
pub struct TaskId {
    /// Finds the coroutine. Its slot is only a hint, because the table moves coroutines.
    pub(super) word: Word,
    pub(super) serial: u64,
}

impl TaskId {
    fn key(&self) -> (usize, u64) {
        (self.word.executor(), self.serial)
    }
}

impl PartialEq for TaskId {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for TaskId {}

impl PartialOrd for TaskId {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// The coroutines of one executor sort in the order in which they were spawned.
impl Ord for TaskId {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for TaskId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.word.executor(), self.serial)
    }
}

impl fmt::Debug for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TaskId({self})")
    }
}
