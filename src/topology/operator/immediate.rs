//! Operators that act only when a value comes or the entity ends.

use super::{Context, Operator, Outline};
use crate::topology::key::BusKey;

/// The start of every chain.
pub struct Source;

impl<K: ?Sized + BusKey, In: 'static> Operator<K, In> for Source {
    type Out = In;
    type State = ();

    const LEN: usize = 0;

    fn outline(&self, _: &mut Vec<Outline>) {}

    fn start(&self) {}

    #[inline]
    fn push(&mut self, (): &mut (), value: In, _: &Context<'_, K>, next: &mut impl FnMut(In)) {
        next(value);
    }
}

/// Turns each value into any number of values.
pub struct Stateless<F> {
    pub kind: &'static str,
    pub step: F,
}

impl<K: ?Sized + BusKey, In, I, F> Operator<K, In> for Stateless<F>
where
    I: IntoIterator<Item: 'static>,
    F: FnMut(&Context<'_, K>, In) -> I + 'static,
{
    type Out = I::Item;
    type State = ();

    fn outline(&self, into: &mut Vec<Outline>) {
        into.push(Outline::new(self.kind, false));
    }

    fn start(&self) {}

    #[inline]
    fn push(
        &mut self,
        (): &mut (),
        value: In,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(I::Item),
    ) {
        (self.step)(cx, value).into_iter().for_each(next);
    }
}

/// Changes a state with each value. It may give a value then, and one when the entity ends.
pub struct Stateful<Start, Step, End> {
    pub kind: &'static str,
    pub start: Start,
    pub step: Step,
    pub end: End,
}

impl<K: ?Sized + BusKey, In, T: 'static, Out: 'static, Start, Step, End> Operator<K, In>
    for Stateful<Start, Step, End>
where
    Start: Fn() -> T + 'static,
    Step: FnMut(&mut T, In) -> Option<Out> + 'static,
    End: Fn(&mut T) -> Option<Out> + 'static,
{
    type Out = Out;
    type State = T;

    fn outline(&self, into: &mut Vec<Outline>) {
        into.push(Outline::new(self.kind, true));
    }

    #[inline]
    fn start(&self) -> T {
        (self.start)()
    }

    #[inline]
    fn push(&mut self, state: &mut T, value: In, _: &Context<'_, K>, next: &mut impl FnMut(Out)) {
        (self.step)(state, value).map(next);
    }

    fn flush(&mut self, state: &mut T, _: usize, _: &Context<'_, K>, next: &mut impl FnMut(Out)) {
        (self.end)(state).map(next);
    }
}
