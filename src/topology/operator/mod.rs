//! Operators, and how they are fused.
//!
//! An operator holds its closures, once for the subscription. Each entity holds a `State`, which for
//! a whole chain is a nest of pairs, and nothing for a chain with no state.

mod asynchronous;
mod immediate;
pub(super) mod steps;
mod timed;

use std::rc::Rc;

pub(super) use asynchronous::MapAsync;
pub(super) use immediate::Source;
pub(super) use timed::{Pace, PartitionEvery, Rhythm};

use super::agenda::Address;
use super::failure::{Cause, Origin};
use super::key::BusKey;
use super::shared::{NEVER, Shared, Time};

/// Where and when an operator is running.
#[allow(
    missing_debug_implementations,
    reason = "users cannot name or hold one"
)]
pub struct Context<'a, K: ?Sized + BusKey> {
    pub(super) key: &'a K,
    /// When a deadline fires this is the deadline, so that lateness never changes a result.
    pub(super) now: Time,
    pub(super) address: Address,
    pub(super) origin: &'a Origin,
    pub(super) shared: &'a Rc<Shared<K>>,
}

impl<K: ?Sized + BusKey> Context<'_, K> {
    pub(super) fn fail(&self, cause: Cause) {
        self.shared.fail(self.key, self.origin, cause);
    }
}

/// One operator, for diagrams and for checking a topology against its wiring.
#[derive(Clone, Debug)]
pub struct Outline {
    pub(super) kind: &'static str,
    /// Whether an entity remembers anything for it once the bus is drained.
    pub(super) stateful: bool,
    /// The name and version under which that is stored.
    #[cfg_attr(not(any(feature = "store", feature = "redis")), expect(dead_code))]
    pub(super) stored: Option<(String, u32)>,
}

impl Outline {
    fn new(kind: &'static str, stateful: bool) -> Outline {
        Outline {
            kind,
            stateful,
            stored: None,
        }
    }
}

/// The operators of a [`Chain`](super::Chain), fused into one, that take values of type `In`.
///
/// Name it to write a piece of a chain as a function. Only this crate implements it.
///
/// ```
/// use rondel::topology::{Bus, Chain, Operator};
///
/// fn doubled(
///     chain: Chain<str, u32, impl Operator<str, u32, Out = u32>>,
/// ) -> Chain<str, u32, impl Operator<str, u32, Out = u32>> {
///     chain.map(|n| n * 2)
/// }
///
/// let bus = Bus::new();
/// let out = doubled(doubled(bus.on("n"))).collect();
/// bus.publish("n", 1);
/// assert_eq!(out.drain(), [4]);
/// ```
pub trait Operator<K: ?Sized + BusKey, In>: 'static {
    /// The values that come out.
    type Out: 'static;
    /// What each entity keeps.
    type State: 'static;

    /// Whether it reads the clock or starts coroutines.
    #[doc(hidden)]
    const TIMED: bool = false;
    /// How many operators are fused in it.
    #[doc(hidden)]
    const LEN: usize = 1;

    #[doc(hidden)]
    fn outline(&self, into: &mut Vec<Outline>);

    #[doc(hidden)]
    fn start(&self) -> Self::State;

    /// Takes a value. `next` may panic, so each method leaves the state whole before it calls that.
    #[doc(hidden)]
    fn push(
        &mut self,
        state: &mut Self::State,
        value: In,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(Self::Out),
    );

    #[doc(hidden)]
    fn deadline(&self, _: &Self::State) -> Time {
        NEVER
    }

    /// Acts on a deadline that has come, or on a call that has ended.
    #[doc(hidden)]
    fn wake(&mut self, _: &mut Self::State, _: &Context<'_, K>, _: &mut impl FnMut(Self::Out)) {}

    /// Whether an async call is out.
    #[doc(hidden)]
    fn is_busy(&self, _: &Self::State) -> bool {
        false
    }

    /// Lets go of what the operator at `_index` holds back, because the entity ends.
    #[doc(hidden)]
    fn flush(
        &mut self,
        _: &mut Self::State,
        _index: usize,
        _: &Context<'_, K>,
        _: &mut impl FnMut(Self::Out),
    ) {
    }

    /// Appends the state of each stored operator to a record.
    #[doc(hidden)]
    fn save(&self, _: &Self::State, _record: &mut Vec<u8>) -> Result<(), String> {
        Ok(())
    }

    /// Takes from the front of a record what `save` wrote.
    #[doc(hidden)]
    fn load(&self, _: &mut Self::State, _record: &mut &[u8]) -> Result<(), String> {
        Ok(())
    }
}

/// Operators of which the last has a state. With the `store` or `redis` feature, `stored` can follow.
// A chain's methods return this rather than a `Then`, which would name the earlier operators twice
// and so double the compiler's work with each operator.
pub trait Storable<K: ?Sized + BusKey, In>: Operator<K, In> {
    /// What the last operator keeps for each entity.
    type Kept: 'static;

    #[doc(hidden)]
    type Before: Operator<K, In>;
    #[doc(hidden)]
    type Last: Operator<K, <Self::Before as Operator<K, In>>::Out, Out = Self::Out, State = Self::Kept>;

    #[doc(hidden)]
    fn split(self) -> (Self::Before, Self::Last);
}

impl<K: ?Sized + BusKey, In, A: Operator<K, In>, B: Operator<K, A::Out>> Storable<K, In>
    for Then<A, B>
{
    type Kept = B::State;
    type Before = A;
    type Last = B;

    fn split(self) -> (A, B) {
        (self.0, self.1)
    }
}

/// The operators `A`, and then the operator `B`.
#[derive(Debug)]
pub struct Then<A, B>(pub(super) A, pub(super) B);

impl<K: ?Sized + BusKey, In, A: Operator<K, In>, B: Operator<K, A::Out>> Operator<K, In>
    for Then<A, B>
{
    type Out = B::Out;
    type State = (A::State, B::State);

    const TIMED: bool = A::TIMED || B::TIMED;
    const LEN: usize = A::LEN + B::LEN;

    fn outline(&self, into: &mut Vec<Outline>) {
        self.0.outline(into);
        self.1.outline(into);
    }

    #[inline]
    fn start(&self) -> Self::State {
        (self.0.start(), self.1.start())
    }

    #[inline]
    fn push(
        &mut self,
        (a, b): &mut Self::State,
        value: In,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(B::Out),
    ) {
        self.0
            .push(a, value, cx, &mut |value| self.1.push(b, value, cx, next));
    }

    #[inline]
    fn deadline(&self, (a, b): &Self::State) -> Time {
        self.0.deadline(a).min(self.1.deadline(b))
    }

    fn wake(
        &mut self,
        (a, b): &mut Self::State,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(B::Out),
    ) {
        // A deadline comes before a value of the same instant, here as everywhere.
        self.1.wake(b, cx, next);
        self.0
            .wake(a, cx, &mut |value| self.1.push(b, value, cx, next));
    }

    fn is_busy(&self, (a, b): &Self::State) -> bool {
        self.0.is_busy(a) || self.1.is_busy(b)
    }

    fn flush(
        &mut self,
        (a, b): &mut Self::State,
        index: usize,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(B::Out),
    ) {
        match index.checked_sub(A::LEN) {
            None => self
                .0
                .flush(a, index, cx, &mut |value| self.1.push(b, value, cx, next)),
            Some(index) => self.1.flush(b, index, cx, next),
        }
    }

    fn save(&self, (a, b): &Self::State, record: &mut Vec<u8>) -> Result<(), String> {
        self.0.save(a, record)?;
        self.1.save(b, record)
    }

    fn load(&self, (a, b): &mut Self::State, record: &mut &[u8]) -> Result<(), String> {
        self.0.load(a, record)?;
        self.1.load(b, record)
    }
}
