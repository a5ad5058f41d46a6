//! The operators that a chain offers.

#![allow(
    clippy::type_complexity,
    reason = "an alias would hide from users what an operator gives and keeps"
)]

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use super::atom::Atom;
use super::key::BusKey;
use super::operator::{MapAsync, Operator, Pace, PartitionEvery, Rhythm, Storable, Then, steps};
use super::shared::span;
use super::subscribe::Chain;
use super::window::Window;

/// Operators with no state.
impl<K: ?Sized + BusKey, V, O: Operator<K, V>, S> Chain<K, V, O, S> {
    fn then<N>(self, next: N) -> Chain<K, V, Then<O, N>, S> {
        Chain {
            head: self.head,
            operators: Then(self.operators, next),
        }
    }

    /// Replaces each value with what `map` makes of it.
    pub fn map<U: 'static>(
        self,
        map: impl FnMut(O::Out) -> U + 'static,
    ) -> Chain<K, V, impl Operator<K, V, Out = U>, S> {
        self.then(steps::map(map))
    }

    /// Like [`map`](Chain::map), but an error goes to [`Bus::on_error`](super::Bus::on_error).
    pub fn try_map<U: 'static, E: Into<Box<dyn Error>>>(
        self,
        map: impl FnMut(O::Out) -> Result<U, E> + 'static,
    ) -> Chain<K, V, impl Operator<K, V, Out = U>, S> {
        self.then(steps::try_map(map))
    }

    /// Passes on the values that `keep` accepts.
    pub fn filter(
        self,
        keep: impl FnMut(&O::Out) -> bool + 'static,
    ) -> Chain<K, V, impl Operator<K, V, Out = O::Out>, S> {
        self.then(steps::filter(keep))
    }

    /// Passes on what `map` gives, if anything.
    pub fn filter_map<U: 'static>(
        self,
        map: impl FnMut(O::Out) -> Option<U> + 'static,
    ) -> Chain<K, V, impl Operator<K, V, Out = U>, S> {
        self.then(steps::flat_map("filter_map", map))
    }

    /// Passes on each of the values that `map` gives.
    pub fn flat_map<I: IntoIterator<Item: 'static>>(
        self,
        map: impl FnMut(O::Out) -> I + 'static,
    ) -> Chain<K, V, impl Operator<K, V, Out = I::Item>, S> {
        self.then(steps::flat_map("flat_map", map))
    }

    /// Pairs each value with a copy of its entity's key.
    pub fn with_key(self) -> Chain<K, V, impl Operator<K, V, Out = (K::Owned, O::Out)>, S> {
        self.then(steps::with_key())
    }

    /// Replaces each value with what an async function makes of it.
    ///
    /// Each entity has one call out at a time, so its values keep their order, while entities run
    /// side by side. Under queued dispatch, no more values wait in calls than the queue can hold.
    pub fn map_async<U: 'static>(
        self,
        map: impl AsyncFn(O::Out) -> U + 'static,
    ) -> Chain<K, V, impl Operator<K, V, Out = U>, S> {
        self.then(MapAsync::new(map))
    }
}

/// Operators with a state for each entity.
impl<K: ?Sized + BusKey, V, O: Operator<K, V>, S> Chain<K, V, O, S> {
    /// A stateful map: `map` also gets the entity's [`Atom`], which starts as a copy of `initial`.
    ///
    /// ```
    /// let bus = rondel::topology::Bus::<str, u32>::new();
    /// let sums = bus.on("n").map_with(0, |sum, n| sum.swap(|sum| sum + n)).collect();
    /// (1..=3).for_each(|n| bus.publish("n", n));
    /// assert_eq!(sums.drain(), [1, 3, 6]);
    /// ```
    pub fn map_with<T: Clone + 'static, U: 'static>(
        self,
        initial: T,
        map: impl FnMut(&mut Atom<T>, O::Out) -> U + 'static,
    ) -> Chain<K, V, impl Storable<K, V, Out = U, Kept = Atom<T>>, S> {
        self.then(steps::map_with(initial, map))
    }

    /// Adds each value into a state, and passes on a copy of the state each time.
    pub fn scan<T: Clone + 'static>(
        self,
        initial: T,
        add: impl FnMut(&mut T, O::Out) + 'static,
    ) -> Chain<K, V, impl Storable<K, V, Out = T, Kept = T>, S> {
        self.then(steps::scan(initial, add))
    }

    /// Adds each value into a state, and passes the state on when the entity ends.
    ///
    /// ```
    /// let bus = rondel::topology::Bus::<str, u32>::new();
    /// let totals = bus.matching(|_| true).fold(0, |sum, n| *sum += n).with_key().collect();
    /// ["to", "be", "to"].map(|word| bus.publish(word, 1));
    /// bus.close();
    /// assert_eq!(totals.drain(), [("to".into(), 2), ("be".into(), 1)]);
    /// ```
    pub fn fold<T: Clone + 'static>(
        self,
        initial: T,
        add: impl FnMut(&mut T, O::Out) + 'static,
    ) -> Chain<K, V, impl Storable<K, V, Out = T, Kept = T>, S> {
        self.then(steps::fold(initial, add))
    }

    /// Tumbling windows of `size` values. A shorter one is passed on when the entity ends.
    ///
    /// # Panics
    ///
    /// If `size` is 0.
    #[track_caller]
    pub fn partition(
        self,
        size: usize,
    ) -> Chain<K, V, impl Storable<K, V, Out = Window<O::Out>, Kept = Option<Window<O::Out>>>, S>
    {
        assert!(size > 0, "`partition(0)` can hold no value: use at least 1");
        self.then(steps::partition(size))
    }

    /// Tumbling windows, each ended by the value that makes `is_full` true, or with the entity.
    pub fn partition_when(
        self,
        is_full: impl FnMut(&Window<O::Out>) -> bool + 'static,
    ) -> Chain<K, V, impl Storable<K, V, Out = Window<O::Out>, Kept = Option<Window<O::Out>>>, S>
    {
        self.then(steps::tumble("partition_when", is_full))
    }

    /// After each value, passes on the window of the last `size` values, or of all so far.
    ///
    /// # Panics
    ///
    /// If `size` is 0.
    #[track_caller]
    pub fn slide(
        self,
        size: usize,
    ) -> Chain<K, V, impl Storable<K, V, Out = Window<O::Out>, Kept = Window<O::Out>>, S> {
        assert!(size > 0, "`slide(0)` can hold no value: use at least 1");
        self.then(steps::slide(size))
    }

    /// Sorts values into groups. After each value, passes on its group's name and all the group's
    /// values so far. Groups grow until the entity ends.
    ///
    /// ```
    /// let bus = rondel::topology::Bus::<str, u32>::new();
    /// let groups = bus.on("n").group(|n| n % 2).map(|(odd, all)| (odd, all.to_vec())).collect();
    /// (1..=3).for_each(|n| bus.publish("n", n));
    /// assert_eq!(groups.drain(), [(1, vec![1]), (0, vec![2]), (1, vec![1, 3])]);
    /// ```
    pub fn group<G: Ord + Clone + 'static>(
        self,
        by: impl FnMut(&O::Out) -> G + 'static,
    ) -> Chain<
        K,
        V,
        impl Storable<K, V, Out = (G, Window<O::Out>), Kept = BTreeMap<G, Window<O::Out>>>,
        S,
    > {
        self.then(steps::group(by))
    }
}

/// Operators with a timer for each entity. What one holds back is passed on when the entity ends.
/// A value that comes at the instant of a deadline belongs to the next period.
impl<K: ?Sized + BusKey, V, O: Operator<K, V>, S> Chain<K, V, O, S> {
    /// Tumbling windows that each last for `period` from their first value. None is empty.
    pub fn partition_every(
        self,
        period: Duration,
    ) -> Chain<
        K,
        V,
        impl Storable<K, V, Out = Window<O::Out>, Kept = Option<(u64, Window<O::Out>)>>,
        S,
    > {
        self.then(PartitionEvery(span(period)))
    }

    /// Passes on a value once no other has followed it for `quiet`.
    pub fn debounce(
        self,
        quiet: Duration,
    ) -> Chain<K, V, impl Storable<K, V, Out = O::Out, Kept = Paced<O::Out>>, S> {
        self.then(Pace {
            rhythm: Rhythm::Debounce,
            period: span(quiet),
        })
    }

    /// Passes on at most one value in each `period`: the first at once, and then the latest as each
    /// period ends.
    pub fn throttle(
        self,
        period: Duration,
    ) -> Chain<K, V, impl Storable<K, V, Out = O::Out, Kept = Paced<O::Out>>, S> {
        self.then(Pace {
            rhythm: Rhythm::Throttle,
            period: span(period),
        })
    }

    /// Passes on the latest value as each `period` ends. Periods begin with a value, and stop after
    /// one that has none.
    pub fn sample(
        self,
        period: Duration,
    ) -> Chain<K, V, impl Storable<K, V, Out = O::Out, Kept = Paced<O::Out>>, S> {
        self.then(Pace {
            rhythm: Rhythm::Sample,
            period: span(period),
        })
    }
}

/// The end of the running period in nanoseconds, and the value that is held back.
type Paced<T> = (Option<u64>, Option<T>);
