//! Neighbouring values of a window, which several windows can share.

use std::hint::select_unpredictable;
use std::rc::Rc;

use smallvec::SmallVec;

/// A run changes only while it is not shared.
pub enum Run<T> {
    /// It can grow. The first few values need no second allocation.
    Row(Rc<SmallVec<[T; 4]>>),
    /// All of a full sliding window, and the index of its oldest value.
    Ring(Rc<[T]>, usize),
}

impl<T> Run<T> {
    #[inline]
    fn parts(&self) -> (&[T], usize) {
        match self {
            Run::Row(values) => (values, 0),
            Run::Ring(values, oldest) => (values, *oldest),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.parts().0.len()
    }

    /// The values after the oldest `skip`, which is at most their number.
    #[inline]
    pub fn iter_from(&self, skip: usize) -> RunIter<'_, T> {
        let (values, oldest) = self.parts();
        RunIter {
            values,
            next: wrap(oldest + skip, values.len()),
            left: values.len() - skip,
        }
    }

    /// Adds a value to a row that will hold at most `size`, or gives it back.
    #[inline]
    pub fn push(&mut self, value: T, size: usize) -> Result<(), T> {
        let Run::Row(values) = self else {
            return Err(value);
        };
        let Some(values) = Rc::get_mut(values) else {
            return Err(value);
        };
        let len = values.len();
        if len == values.capacity() {
            values.reserve_exact((2 * len).max(16).min(size).saturating_sub(len));
        }
        values.push(value);
        Ok(())
    }

    /// Makes a ring of the newest `size` values, if this is a row that is not shared. There may be
    /// more in a window that was stored with a greater size.
    pub fn make_ring(&mut self, size: usize) {
        if let Run::Row(values) = self
            && let Some(values) = Rc::get_mut(values)
        {
            *self = Run::Ring(values.drain(values.len() - size..).collect(), 0);
        }
    }

    /// Puts a value in place of a ring's oldest, or gives it back.
    #[inline]
    pub fn turn(&mut self, value: T) -> Result<(), T> {
        let Run::Ring(values, oldest) = self else {
            return Err(value);
        };
        let Some(values) = Rc::get_mut(values) else {
            return Err(value);
        };
        let place = std::mem::replace(oldest, wrap(*oldest + 1, values.len()));
        values[place] = value;
        Ok(())
    }
}

/// Each entity's ring wraps at another place, which no branch predictor can learn.
#[inline]
fn wrap(index: usize, len: usize) -> usize {
    select_unpredictable(index >= len, index.wrapping_sub(len), index)
}

impl<T> FromIterator<T> for Run<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Run<T> {
        Run::Row(Rc::new(values.into_iter().collect()))
    }
}

impl<T> Clone for Run<T> {
    #[inline]
    fn clone(&self) -> Run<T> {
        match self {
            Run::Row(values) => Run::Row(values.clone()),
            Run::Ring(values, oldest) => Run::Ring(values.clone(), *oldest),
        }
    }
}

pub struct RunIter<'a, T> {
    values: &'a [T],
    next: usize,
    left: usize,
}

impl<T> Default for RunIter<'_, T> {
    fn default() -> Self {
        RunIter {
            values: &[],
            next: 0,
            left: 0,
        }
    }
}

impl<'a, T> Iterator for RunIter<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        self.left = self.left.checked_sub(1)?;
        let value = &self.values[self.next];
        self.next = wrap(self.next + 1, self.values.len());
        Some(value)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, &'a T) -> B>(self, mut sum: B, mut add: F) -> B {
        /// Up to here, one loop of a known length beats two that may be vectorised.
        const SHORT: usize = 24;
        if self.left <= SHORT {
            for value in self {
                sum = add(sum, value);
            }
            return sum;
        }
        let (newer, older) = self.values.split_at(self.next);
        let older = &older[..self.left.min(older.len())];
        let newer = &newer[..self.left - older.len()];
        fold_apart(older.iter().chain(newer), sum, add)
    }
}

/// A fold that is kept out of its caller, so that the caller's common case is small enough to inline.
#[inline(never)]
pub fn fold_apart<I: Iterator, B>(values: I, sum: B, add: impl FnMut(B, I::Item) -> B) -> B {
    values.fold(sum, add)
}

impl<T> ExactSizeIterator for RunIter<'_, T> {}
