//! Operators with a deadline.

use super::{Context, Operator, Outline};
use crate::topology::key::BusKey;
use crate::topology::shared::{NEVER, Time};
use crate::topology::window::Window;

#[derive(Clone, Copy, PartialEq)]
pub enum Rhythm {
    Debounce,
    Throttle,
    Sample,
}

/// Debounce, throttle and sample: each holds the latest value back until a period ends.
pub struct Pace {
    pub rhythm: Rhythm,
    pub period: Time,
}

impl<K: ?Sized + BusKey, T: 'static> Operator<K, T> for Pace {
    type Out = T;
    /// The end of the running period, and the value that is held back.
    type State = (Option<Time>, Option<T>);

    const TIMED: bool = true;

    fn outline(&self, into: &mut Vec<Outline>) {
        let kind = match self.rhythm {
            Rhythm::Debounce => "debounce",
            Rhythm::Throttle => "throttle",
            Rhythm::Sample => "sample",
        };
        into.push(Outline::new(kind, true));
    }

    fn start(&self) -> Self::State {
        (None, None)
    }

    fn push(
        &mut self,
        (end, held): &mut Self::State,
        value: T,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(T),
    ) {
        let at_rest = end.is_none();
        if at_rest || self.rhythm == Rhythm::Debounce {
            *end = Some(cx.now.saturating_add(self.period));
        }
        if at_rest && self.rhythm == Rhythm::Throttle {
            next(value)
        } else {
            *held = Some(value)
        }
    }

    fn deadline(&self, (end, _): &Self::State) -> Time {
        end.unwrap_or(NEVER)
    }

    fn wake(
        &mut self,
        (end, held): &mut Self::State,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(T),
    ) {
        if end.take_if(|end| *end <= cx.now).is_some()
            && let Some(value) = held.take()
        {
            if self.rhythm != Rhythm::Debounce {
                *end = Some(cx.now.saturating_add(self.period));
            }
            next(value);
        }
    }

    fn flush(
        &mut self,
        (_, held): &mut Self::State,
        _: usize,
        _: &Context<'_, K>,
        next: &mut impl FnMut(T),
    ) {
        held.take().map(next);
    }
}

/// Tumbling windows that each last for a period from their first value.
pub struct PartitionEvery(pub Time);

impl<K: ?Sized + BusKey, T: 'static> Operator<K, T> for PartitionEvery {
    type Out = Window<T>;
    /// The open window, and when it ends.
    type State = Option<(Time, Window<T>)>;

    const TIMED: bool = true;

    fn outline(&self, into: &mut Vec<Outline>) {
        into.push(Outline::new("partition_every", true));
    }

    fn start(&self) -> Self::State {
        None
    }

    fn push(
        &mut self,
        open: &mut Self::State,
        value: T,
        cx: &Context<'_, K>,
        _: &mut impl FnMut(Window<T>),
    ) {
        let (_, window) =
            open.get_or_insert_with(|| (cx.now.saturating_add(self.0), Window::default()));
        window.push(value, usize::MAX);
    }

    fn deadline(&self, open: &Self::State) -> Time {
        open.as_ref().map_or(NEVER, |(end, _)| *end)
    }

    fn wake(
        &mut self,
        open: &mut Self::State,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(Window<T>),
    ) {
        if let Some((_, window)) = open.take_if(|(end, _)| *end <= cx.now) {
            next(window);
        }
    }

    fn flush(
        &mut self,
        open: &mut Self::State,
        _: usize,
        _: &Context<'_, K>,
        next: &mut impl FnMut(Window<T>),
    ) {
        if let Some((_, window)) = open.take() {
            next(window);
        }
    }
}
