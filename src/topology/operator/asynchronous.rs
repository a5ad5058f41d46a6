//! The async map: one call at a time for each entity, each in a coroutine of its own.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::rc::Rc;

use super::{Context, Operator, Outline};
use crate::JoinHandle;
use crate::topology::agenda::Address;
use crate::topology::failure::Cause;
use crate::topology::key::BusKey;
use crate::topology::shared::{Shared, Ticket, flag};

pub struct MapAsync<F, Out>(Rc<F>, PhantomData<fn() -> Out>);

pub struct Calls<K: ?Sized + BusKey, In, Out> {
    running: (JoinHandle<Out>, Ticket<K>),
    waiting: VecDeque<(In, Ticket<K>)>,
}

/// Wakes an entity when its call ends, however that ends.
struct WakeOnDrop<K: ?Sized + BusKey> {
    shared: Rc<Shared<K>>,
    entity: Address,
}

impl<K: ?Sized + BusKey> Drop for WakeOnDrop<K> {
    fn drop(&mut self) {
        self.shared.woken.borrow_mut().push_back(self.entity);
        self.shared.raise(flag::WORK);
        self.shared.signal.set();
    }
}

impl<F: 'static, Out: 'static> MapAsync<F, Out> {
    pub fn new(map: F) -> Self {
        MapAsync(Rc::new(map), PhantomData)
    }

    fn call<K: ?Sized + BusKey, In: 'static>(
        &self,
        value: In,
        cx: &Context<'_, K>,
    ) -> JoinHandle<Out>
    where
        F: AsyncFn(In) -> Out,
    {
        let map = self.0.clone();
        let wake = WakeOnDrop {
            shared: cx.shared.clone(),
            entity: cx.address,
        };
        let call = async move {
            let _wake = wake;
            map(value).await
        };
        let executor = cx
            .shared
            .executor
            .get()
            .expect("a timed chain binds its bus to an executor");
        executor
            .spawn_at(cx.origin.site, "map_async", call)
            .cancel_on_drop()
    }
}

impl<K: ?Sized + BusKey, In: 'static, Out: 'static, F: AsyncFn(In) -> Out + 'static> Operator<K, In>
    for MapAsync<F, Out>
{
    type Out = Out;
    type State = Option<Box<Calls<K, In, Out>>>;

    const TIMED: bool = true;

    fn outline(&self, into: &mut Vec<Outline>) {
        into.push(Outline::new("map_async", false));
    }

    fn start(&self) -> Self::State {
        None
    }

    fn push(
        &mut self,
        state: &mut Self::State,
        value: In,
        cx: &Context<'_, K>,
        _: &mut impl FnMut(Out),
    ) {
        let ticket = Ticket::new(cx.shared);
        match state {
            Some(calls) => calls.waiting.push_back((value, ticket)),
            None => {
                *state = Some(Box::new(Calls {
                    running: (self.call(value, cx), ticket),
                    waiting: VecDeque::new(),
                }))
            }
        }
    }

    fn wake(&mut self, state: &mut Self::State, cx: &Context<'_, K>, next: &mut impl FnMut(Out)) {
        let Some(calls) = state else { return };
        let Some(outcome) = calls.running.0.try_take() else {
            return;
        };
        match calls.waiting.pop_front() {
            Some((value, ticket)) => calls.running = (self.call(value, cx), ticket),
            None => *state = None,
        }
        match outcome {
            Ok(value) => next(value),
            Err(error) if error.is_panic() => cx.fail(Cause::Panic(error)),
            Err(_) => cx.shared.tally.dropped.add(1),
        }
    }

    fn is_busy(&self, state: &Self::State) -> bool {
        state.is_some()
    }
}
