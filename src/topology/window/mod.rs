//! The persistent sequence that windowing operators give.

mod run;

use std::fmt;
use std::rc::Rc;

use self::run::{Run, RunIter, fold_apart};

/// The values in a window, oldest first.
///
/// A window is a persistent collection. Keeping or cloning one copies no value, and it stays as it
/// was when the operator moves on. While nobody keeps one, the operator changes its own in place.
///
/// ```
/// use rondel::topology::Bus;
///
/// let bus = Bus::<str, u32>::new();
/// let windows = bus.on("n").slide(2).collect();
/// (1..=3).for_each(|n| bus.publish("n", n));
/// assert_eq!(windows.drain(), [vec![1], vec![1, 2], vec![2, 3]]);
/// ```
pub struct Window<T> {
    frozen: Option<Rc<Frozen<T>>>,
    /// The newest values. Once somebody else holds them too, the next push freezes them.
    recent: Run<T>,
}

/// Runs of values that are shared with other windows. There is at least one, and none is empty.
struct Frozen<T> {
    runs: rpds::Queue<Run<T>>,
    /// How many values of the first run have left this window.
    skip: usize,
    len: usize,
}

impl<T> Window<T> {
    /// How many values there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.frozen.as_ref().map_or(0, |frozen| frozen.len) + self.recent.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The oldest value.
    pub fn first(&self) -> Option<&T> {
        match &self.frozen {
            Some(frozen) => frozen.runs.peek()?.iter_from(frozen.skip).next(),
            None => self.recent.iter_from(0).next(),
        }
    }

    /// The newest value.
    pub fn last(&self) -> Option<&T> {
        self.recent
            .iter_from(self.recent.len().checked_sub(1)?)
            .next()
    }

    /// The values, oldest first.
    #[inline]
    pub fn iter(&self) -> WindowIter<'_, T> {
        WindowIter {
            frozen: self.frozen.as_deref().map(Frozen::iter),
            recent: self.recent.iter_from(0),
            len: self.len(),
        }
    }

    /// Copies the values.
    pub fn to_vec(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.iter().cloned().collect()
    }

    /// Adds a value, and drops the oldest if there would be more than `size`. All pushes to one window
    /// have the same size.
    #[inline]
    pub(super) fn push(&mut self, value: T, size: usize) {
        if let Err(value) = self.recent.turn(value) {
            self.push_slowly(value, size);
        }
    }

    #[inline(never)]
    fn push_slowly(&mut self, mut value: T, size: usize) {
        if self.frozen.is_none() && self.recent.len() >= size {
            self.recent.make_ring(size);
            match self.recent.turn(value) {
                Ok(()) => return,
                Err(refused) => value = refused,
            }
        }
        if let Err(value) = self.recent.push(value, size) {
            let run = std::mem::replace(&mut self.recent, Run::from_iter([value]));
            if run.len() > 0 {
                let empty = || {
                    Rc::new(Frozen {
                        runs: rpds::Queue::new(),
                        skip: 0,
                        len: 0,
                    })
                };
                let frozen = Rc::make_mut(self.frozen.get_or_insert_with(empty));
                frozen.len += run.len();
                frozen.runs.enqueue_mut(run);
            }
        }
        if self.len() > size
            && let Some(frozen) = &mut self.frozen
        {
            let frozen = Rc::make_mut(frozen);
            frozen.len -= 1;
            frozen.skip += 1;
            if frozen.len == 0 {
                self.frozen = None;
            } else if frozen
                .runs
                .peek()
                .is_some_and(|run| run.len() == frozen.skip)
            {
                frozen.runs.dequeue_mut();
                frozen.skip = 0;
            }
        }
    }
}

impl<T> Frozen<T> {
    #[inline(never)]
    fn iter(&self) -> Box<FrozenIter<'_, T>> {
        let mut runs = self.runs.iter();
        let run = runs
            .next()
            .map(|run| run.iter_from(self.skip))
            .unwrap_or_default();
        Box::new(FrozenIter { run, runs })
    }
}

struct FrozenIter<'a, T> {
    run: RunIter<'a, T>,
    runs: <&'a rpds::Queue<Run<T>> as IntoIterator>::IntoIter,
}

impl<'a, T> Iterator for FrozenIter<'a, T> {
    type Item = &'a T;

    fn next(&mut self) -> Option<&'a T> {
        if self.run.len() == 0 {
            self.run = self.runs.next()?.iter_from(0);
        }
        self.run.next()
    }
}

/// The values of a [`Window`], oldest first.
#[must_use = "iterators are lazy"]
pub struct WindowIter<'a, T> {
    frozen: Option<Box<FrozenIter<'a, T>>>,
    recent: RunIter<'a, T>,
    len: usize,
}

impl<'a, T> Iterator for WindowIter<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        self.len = self.len.checked_sub(1)?;
        if self.len < self.recent.len() {
            self.recent.next()
        } else {
            self.frozen.as_mut()?.next()
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, &'a T) -> B>(self, mut sum: B, mut add: F) -> B {
        if let Some(frozen) = self.frozen {
            sum = fold_apart(frozen, sum, &mut add);
        }
        self.recent.fold(sum, add)
    }
}

impl<T> ExactSizeIterator for WindowIter<'_, T> {}

impl<T> fmt::Debug for WindowIter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WindowIter")
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}

impl<'a, T> IntoIterator for &'a Window<T> {
    type Item = &'a T;
    type IntoIter = WindowIter<'a, T>;

    fn into_iter(self) -> WindowIter<'a, T> {
        self.iter()
    }
}

impl<T> FromIterator<T> for Window<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Window<T> {
        Window {
            frozen: None,
            recent: Run::from_iter(values),
        }
    }
}

impl<T> Default for Window<T> {
    fn default() -> Window<T> {
        Window::from_iter([])
    }
}

impl<T> Clone for Window<T> {
    #[inline]
    fn clone(&self) -> Window<T> {
        Window {
            frozen: self.frozen.clone(),
            recent: self.recent.clone(),
        }
    }
}

impl<T> Clone for Frozen<T> {
    fn clone(&self) -> Frozen<T> {
        Frozen {
            runs: self.runs.clone(),
            ..*self
        }
    }
}

impl<T: PartialEq> PartialEq for Window<T> {
    fn eq(&self, other: &Window<T>) -> bool {
        self.iter().eq(other)
    }
}

impl<T: Eq> Eq for Window<T> {}

impl<T: PartialEq> PartialEq<Vec<T>> for Window<T> {
    fn eq(&self, other: &Vec<T>) -> bool {
        self.iter().eq(other)
    }
}

impl<T: PartialEq, const N: usize> PartialEq<[T; N]> for Window<T> {
    fn eq(&self, other: &[T; N]) -> bool {
        self.iter().eq(other)
    }
}

impl<T: fmt::Debug> fmt::Debug for Window<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

#[cfg(any(feature = "store", feature = "redis"))]
impl<T: serde::Serialize> serde::Serialize for Window<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

#[cfg(any(feature = "store", feature = "redis"))]
impl<'de, T: serde::Deserialize<'de>> serde::Deserialize<'de> for Window<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Window<T>, D::Error> {
        Vec::deserialize(deserializer).map(Window::from_iter)
    }
}
