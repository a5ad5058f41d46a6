//! What each immediate operator does with a value.
//!
//! A closure's type holds every type parameter around it. Written in a chain's methods, each would hold
//! all the operators before it, and compile time would grow exponentially with the chain's length.

use std::collections::BTreeMap;
use std::error::Error;

use super::immediate::{Stateful, Stateless};
use super::{Context, Operator};
use crate::topology::atom::Atom;
use crate::topology::failure::Cause;
use crate::topology::key::BusKey;
use crate::topology::window::Window;

fn stateless<K: ?Sized + BusKey, In, I, F: FnMut(&Context<'_, K>, In) -> I>(
    kind: &'static str,
    step: F,
) -> Stateless<F> {
    Stateless { kind, step }
}

fn stateful<T, In, U, Start, Step, End>(
    kind: &'static str,
    start: Start,
    step: Step,
    end: End,
) -> Stateful<Start, Step, End>
where
    Start: Fn() -> T,
    Step: FnMut(&mut T, In) -> Option<U>,
    End: Fn(&mut T) -> Option<U>,
{
    Stateful {
        kind,
        start,
        step,
        end,
    }
}

pub fn map<K: ?Sized + BusKey, In, U: 'static>(
    mut map: impl FnMut(In) -> U + 'static,
) -> impl Operator<K, In, Out = U> {
    stateless("map", move |_, value| Some(map(value)))
}

pub fn try_map<K: ?Sized + BusKey, In, U: 'static, E: Into<Box<dyn Error>>>(
    mut map: impl FnMut(In) -> Result<U, E> + 'static,
) -> impl Operator<K, In, Out = U> {
    stateless("try_map", move |cx, value| {
        map(value)
            .map_err(|error| cx.fail(Cause::Error(error.into())))
            .ok()
    })
}

pub fn filter<K: ?Sized + BusKey, In: 'static>(
    mut keep: impl FnMut(&In) -> bool + 'static,
) -> impl Operator<K, In, Out = In> {
    stateless("filter", move |_, value| keep(&value).then_some(value))
}

pub fn flat_map<K: ?Sized + BusKey, In, I: IntoIterator<Item: 'static>>(
    kind: &'static str,
    mut map: impl FnMut(In) -> I + 'static,
) -> impl Operator<K, In, Out = I::Item> {
    stateless(kind, move |_, value| map(value))
}

pub fn with_key<K: ?Sized + BusKey, In: 'static>() -> impl Operator<K, In, Out = (K::Owned, In)> {
    stateless("with_key", |cx: &Context<'_, K>, value| {
        Some((cx.key.to_owned(), value))
    })
}

pub fn map_with<K: ?Sized + BusKey, In, T: Clone + 'static, U: 'static>(
    initial: T,
    mut map: impl FnMut(&mut Atom<T>, In) -> U + 'static,
) -> impl Operator<K, In, Out = U, State = Atom<T>> {
    stateful(
        "map_with",
        move || Atom::new(initial.clone()),
        move |atom, value| Some(map(atom, value)),
        |_| None,
    )
}

pub fn scan<K: ?Sized + BusKey, In, T: Clone + 'static>(
    initial: T,
    mut add: impl FnMut(&mut T, In) + 'static,
) -> impl Operator<K, In, Out = T, State = T> {
    let step = move |state: &mut T, value| {
        add(state, value);
        Some(state.clone())
    };
    stateful("scan", move || initial.clone(), step, |_| None)
}

pub fn fold<K: ?Sized + BusKey, In, T: Clone + 'static>(
    initial: T,
    mut add: impl FnMut(&mut T, In) + 'static,
) -> impl Operator<K, In, Out = T, State = T> {
    let step = move |state: &mut T, value| {
        add(state, value);
        None
    };
    let blank = initial.clone();
    let end = move |state: &mut T| Some(std::mem::replace(state, blank.clone()));
    stateful("fold", move || initial.clone(), step, end)
}

pub fn partition<K: ?Sized + BusKey, In: 'static>(
    size: usize,
) -> impl Operator<K, In, Out = Window<In>, State = Option<Window<In>>> {
    tumble("partition", move |window| window.len() >= size)
}

pub fn tumble<K: ?Sized + BusKey, In: 'static>(
    kind: &'static str,
    mut is_full: impl FnMut(&Window<In>) -> bool + 'static,
) -> impl Operator<K, In, Out = Window<In>, State = Option<Window<In>>> {
    let step = move |open: &mut Option<Window<In>>, value| {
        open.get_or_insert_default().push(value, usize::MAX);
        open.take_if(|window| is_full(window))
    };
    stateful(kind, || None, step, Option::take)
}

pub fn slide<K: ?Sized + BusKey, In: 'static>(
    size: usize,
) -> impl Operator<K, In, Out = Window<In>, State = Window<In>> {
    let step = move |window: &mut Window<In>, value| {
        window.push(value, size);
        Some(window.clone())
    };
    stateful("slide", Window::default, step, |_| None)
}

pub fn group<K: ?Sized + BusKey, In: 'static, G: Ord + Clone + 'static>(
    mut by: impl FnMut(&In) -> G + 'static,
) -> impl Operator<K, In, Out = (G, Window<In>), State = BTreeMap<G, Window<In>>> {
    let step = move |groups: &mut BTreeMap<G, Window<In>>, value| {
        let name = by(&value);
        let group = groups.entry(name.clone()).or_default();
        group.push(value, usize::MAX);
        Some((name, group.clone()))
    };
    stateful("group", BTreeMap::new, step, |_| None)
}
