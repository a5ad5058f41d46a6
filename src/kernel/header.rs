//! The part of a task's allocation that does not depend on its future's type.

use std::alloc::Layout;
use std::borrow::Cow;
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;

use super::id::{GENERATION_BITS, TaskId, Word};
use super::pool;

/// In the run queue.
pub(super) const QUEUED: u64 = 1;
/// Its future is being polled or dropped.
pub(super) const RUNNING: u64 = 1 << 1;
/// It is never polled again.
pub(super) const CANCELLED: u64 = 1 << 2;
/// Its future is gone, or going.
pub(super) const DROPPED: u64 = 1 << 3;
/// Out of the table.
pub(super) const DONE: u64 = 1 << 4;
/// Its join handle exists.
pub(super) const HANDLE: u64 = 1 << 5;
/// The stage holds its output.
pub(super) const OUTPUT: u64 = 1 << 6;
/// The stage holds its panic.
pub(super) const PANIC: u64 = 1 << 7;
/// The handle has given its result.
pub(super) const TAKEN: u64 = 1 << 8;
/// The exit field holds whoever awaits the handle.
pub(super) const JOINER: u64 = 1 << 9;
/// The exit field holds the list of exit watches.
pub(super) const WATCHED: u64 = 1 << 10;
/// The watches have the exit field, so the core keeps the joiner.
pub(super) const DISPLACED: u64 = 1 << 11;
/// A `block_on` waits for it.
pub(super) const ROOT: u64 = 1 << 12;
/// Other code has cloned its waker.
pub(super) const LENT: u64 = 1 << 13;
/// Dropping the handle cancels it.
pub(super) const TIED: u64 = 1 << 14;
const FLAG_BITS: u32 = 16;

pub(super) struct Vtable {
    /// Polls the future. When it is ready, drops it, disposes of the output and returns true.
    pub poll: unsafe fn(RawTask) -> bool,
    pub drop_future: unsafe fn(RawTask),
    pub layout: Layout,
    pub stage_offset: usize,
    pub name_offset: Option<usize>,
}

#[repr(C)]
pub(super) struct Header {
    /// The flags, and above them the bits of the serial number that the word has no room for.
    state: Cell<u64>,
    pub word: Cell<Word>,
    pub next: Cell<Option<RawTask>>,
    pub vtable: &'static Vtable,
    pub exit: UnsafeCell<MaybeUninit<[usize; 2]>>,
}

impl Header {
    #[inline]
    pub fn new(vtable: &'static Vtable, id: TaskId, flags: u64) -> Header {
        Header {
            state: Cell::new((id.serial >> GENERATION_BITS) << FLAG_BITS | flags),
            word: Cell::new(id.word),
            next: Cell::new(None),
            vtable,
            exit: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub fn is(&self, flags: u64) -> bool {
        self.state.get() & flags != 0
    }

    #[inline]
    pub fn set(&self, flags: u64) {
        self.state.set(self.state.get() | flags);
    }

    #[inline]
    pub fn clear(&self, flags: u64) {
        self.state.set(self.state.get() & !flags);
    }

    #[inline]
    pub fn id(&self) -> TaskId {
        let word = self.word.get();
        let serial = (self.state.get() >> FLAG_BITS) << GENERATION_BITS | word.generation() as u64;
        TaskId { word, serial }
    }
}

/// A pointer to a task's whole allocation, kept only by its owners (*Owned*).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RawTask(NonNull<Header>);

impl RawTask {
    /// # Safety
    ///
    /// `header` starts a block from the pool that is laid out as its vtable says. The caller does
    /// not dereference the result until the header is written.
    #[inline]
    pub unsafe fn new(header: NonNull<Header>) -> RawTask {
        RawTask(header)
    }

    /// The start of the allocation.
    #[inline]
    pub fn cast<T>(self) -> *mut T {
        self.0.as_ptr().cast()
    }

    /// Where the future, and later the output or panic, is kept.
    #[inline]
    pub fn stage<T>(self) -> *mut T {
        self.0
            .as_ptr()
            .wrapping_byte_add(self.vtable.stage_offset)
            .cast()
    }

    fn name_ptr(self) -> Option<*mut Cow<'static, str>> {
        Some(
            self.0
                .as_ptr()
                .wrapping_byte_add(self.vtable.name_offset?)
                .cast(),
        )
    }

    pub fn name(self) -> Option<Cow<'static, str>> {
        // SAFETY: Owned; the name is written at spawn and dropped only with the allocation.
        self.name_ptr().map(|name| unsafe { (*name).clone() })
    }

    /// Frees the task if it has no owner left. Runs no user code.
    ///
    /// # Safety
    ///
    /// The caller has just given up its ownership, and does not use the task again.
    #[inline]
    pub unsafe fn release(self) {
        if self.state.get() & (DONE | QUEUED | HANDLE) == DONE {
            // SAFETY: Owned: nobody else points here. Staged: without a handle the stage is empty.
            unsafe {
                if let Some(name) = self.name_ptr() {
                    name.drop_in_place();
                }
                pool::free(self.0.cast(), self.vtable.layout);
            }
        }
    }
}

impl Deref for RawTask {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: Owned. The reference covers the header alone, never the suspended future.
        unsafe { self.0.as_ref() }
    }
}
