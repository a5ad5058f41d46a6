//! A queue of values that is changed through `&self`.
//!
//! Beside a `RefCell<VecDeque>` it saves the borrow flag and the wrap-around tests, which are a
//! fifth of the cost of streaming through a channel. It runs no user code until it is dropped.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::finally::Finally;

/// **Ring:** `slots` is a leaked box of `mask + 1` places, a power of two, or of none with `mask`
/// at `usize::MAX`. Those at `head..tail`, each taken `& mask`, hold values.
pub struct Ring<T> {
    slots: Cell<NonNull<MaybeUninit<T>>>,
    mask: Cell<usize>,
    head: Cell<usize>,
    tail: Cell<usize>,
    _values: PhantomData<T>,
}

impl<T> Ring<T> {
    pub fn new() -> Self {
        Ring {
            slots: Cell::new(NonNull::dangling()),
            mask: Cell::new(usize::MAX),
            head: Cell::new(0),
            tail: Cell::new(0),
            _values: PhantomData,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail.get().wrapping_sub(self.head.get())
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.mask.get().wrapping_add(1)
    }

    #[inline(always)]
    fn place(&self, index: usize) -> *mut T {
        self.slots
            .get()
            .as_ptr()
            .wrapping_add(index & self.mask.get())
            .cast()
    }

    #[inline(always)]
    pub fn push(&self, value: T) {
        if self.len() == self.capacity() {
            self.resize(
                self.len()
                    .checked_mul(2)
                    .expect("a channel is too long")
                    .max(4),
            );
        }
        let tail = self.tail.get();
        // SAFETY: Ring: there is room, so the place after the last value is in the box, and vacant.
        unsafe { self.place(tail).write(value) };
        self.tail.set(tail.wrapping_add(1));
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<T> {
        let head = self.head.get();
        if head == self.tail.get() {
            return None;
        }
        let place = self.place(head);
        self.head.set(head.wrapping_add(1));
        // SAFETY: Ring: the place held the first value, and now counts as vacant.
        Some(unsafe { place.read() })
    }

    /// Moves the values to a box with room for `capacity`, or for all of them if that is more.
    #[cold]
    pub fn resize(&self, capacity: usize) {
        let len = self.len();
        let capacity = capacity
            .max(len)
            .checked_next_power_of_two()
            .expect("a channel is too long");
        let slots = NonNull::from(Box::leak(Box::<[T]>::new_uninit_slice(capacity)))
            .cast::<MaybeUninit<T>>();
        let old = self.take();
        let unwrapped = len.min(old.capacity() - (old.head.get() & old.mask.get()));
        // SAFETY: Ring: the values lie in these two runs, and the new box has room. The old ring is
        // left with none.
        unsafe {
            ptr::copy_nonoverlapping(old.place(old.head.get()), slots.as_ptr().cast(), unwrapped);
            ptr::copy_nonoverlapping(
                old.place(0),
                slots.as_ptr().add(unwrapped).cast(),
                len - unwrapped,
            );
        }
        old.head.set(old.tail.get());
        self.slots.set(slots);
        self.mask.set(capacity - 1);
        self.tail.set(len);
    }

    /// Moves the values and their memory out.
    pub fn take(&self) -> Ring<T> {
        let taken = Ring::new();
        self.slots.swap(&taken.slots);
        self.mask.swap(&taken.mask);
        self.head.swap(&taken.head);
        self.tail.swap(&taken.tail);
        taken
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        let (len, first) = (self.len(), self.head.get() & self.mask.get());
        let unwrapped = len.min(self.capacity() - first);
        // SAFETY: Ring. The box frees only memory. Locals are dropped in reverse, also if a
        // destructor panics: the first run of values, then the second, then the box.
        unsafe {
            let slots = ptr::slice_from_raw_parts_mut(self.slots.get().as_ptr(), self.capacity());
            let _slots = Finally(|| drop(Box::from_raw(slots)));
            let _wrapped = Finally(|| {
                ptr::slice_from_raw_parts_mut(self.place(0), len - unwrapped).drop_in_place()
            });
            ptr::slice_from_raw_parts_mut(self.place(first), unwrapped).drop_in_place();
        }
    }
}
