//! A consumer with several calls in flight.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;

use super::answer::{Action, Answer};
use super::error::Error;
use super::pair::{Outcome, Promise, Resolver, pending};
use super::run::catch_panic;
use super::stream::{Intake, PromiseStream};
use crate::sync::Event;
use crate::task::Group;

impl<D: 'static, R: 'static, E: 'static> PromiseStream<D, R, E> {
    /// Runs up to `limit` calls of `consumer` side by side, each in a coroutine of its own. They
    /// start in the order of the data.
    ///
    /// A call's error or panic goes to `on_error`, which answers in its place: returning nothing
    /// carries on. If `on_error` fails (`Err::<(), _>` always does), that is the outcome at once and
    /// the other calls are cancelled. After `Discard` or `Stop`, calls in flight run to their end.
    /// Cancelling a call's coroutine ends that call alone.
    ///
    /// ```
    /// use rondel::promise;
    ///
    /// rondel::block_on(async {
    ///     let requests = promise::produce(8, async |out| {
    ///         for request in ["1", "two", "3"] {
    ///             out.write(request).await;
    ///         }
    ///         Ok("done")
    ///     });
    ///     let served = requests.stream_concurrent(
    ///         100,
    ///         async |request| Ok(println!("{}", request.parse::<u8>()?)),
    ///         |error: promise::Error<std::num::ParseIntError>| eprintln!("bad request: {error}"),
    ///     );
    ///     assert_eq!(served.await, Ok("done"));
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If `limit` is zero, or with no current executor.
    #[track_caller]
    pub fn stream_concurrent<A: Answer<E>, B: Answer<E>>(
        self,
        limit: usize,
        consumer: impl AsyncFn(D) -> A + 'static,
        mut on_error: impl FnMut(Error<E>) -> B + 'static,
    ) -> Promise<R, E> {
        assert!(limit > 0, "`stream_concurrent` needs a limit of at least 1");
        let (resolver, outcome) = pending();
        let crew = Rc::new(Crew {
            intake: self.intake,
            consumer: async move |datum| consumer(datum).await.into_action(),
            on_error: RefCell::new(move |error| on_error(error).into_action()),
            resolver: Cell::new(Some(resolver)),
            call_ended: Event::new(),
            coroutines: Group::new(),
            site: Location::caller(),
        });
        let dealer = crew.clone().deal(limit, self.result);
        crew.coroutines.spawn_named("stream_concurrent", dealer);
        outcome
    }
}

struct Crew<D, R, E, C, H> {
    intake: Intake<D>,
    consumer: C,
    on_error: RefCell<H>,
    resolver: Cell<Option<Resolver<R, E>>>,
    call_ended: Event,
    /// The dealer and the calls.
    coroutines: Group,
    site: &'static Location<'static>,
}

impl<D: 'static, R: 'static, E: 'static, C, H> Crew<D, R, E, C, H>
where
    C: AsyncFn(D) -> Outcome<Action, E> + 'static,
    H: FnMut(Error<E>) -> Outcome<Action, E> + 'static,
{
    async fn deal(self: Rc<Self>, limit: usize, result: Promise<R, E>) {
        loop {
            self.fewer_calls_than(limit).await;
            let Some(datum) = self.intake.data.recv().await else {
                break;
            };
            self.intake.begin_call();
            let place = Place(self.clone());
            self.coroutines
                .spawn_named("stream_concurrent call", place.call(datum));
        }
        self.fewer_calls_than(1).await;
        self.finish(result.await);
    }

    async fn fewer_calls_than(&self, limit: usize) {
        while self.intake.monitor.0.running.get() >= limit {
            self.call_ended.wait().await;
        }
    }

    fn finish(&self, outcome: Outcome<R, E>) {
        if let Some(resolver) = self.resolver.take() {
            resolver.settle(outcome);
        }
    }
}

/// Counts one call as running until its coroutine ends, even if that is cancelled.
struct Place<D, R, E, C, H>(Rc<Crew<D, R, E, C, H>>);

impl<D: 'static, R: 'static, E: 'static, C, H> Place<D, R, E, C, H>
where
    C: AsyncFn(D) -> Outcome<Action, E> + 'static,
    H: FnMut(Error<E>) -> Outcome<Action, E> + 'static,
{
    async fn call(self, datum: D) {
        let crew = &*self.0;
        // An earlier call may have answered `Discard` or `Stop` while this one was queued.
        if crew.intake.is_discarding() {
            return;
        }
        let answer = match catch_panic(crew.site, (crew.consumer)(datum)).await {
            Err(error) => catch_panic(crew.site, async { crew.on_error.borrow_mut()(error) }).await,
            answer => answer,
        };
        match answer {
            Ok(Action::Continue) => {}
            Ok(action) => crew.intake.obey(action),
            Err(error) => {
                crew.intake.fail();
                crew.coroutines.cancel_all();
                crew.finish(Err(error));
            }
        }
    }
}

impl<D, R, E, C, H> Drop for Place<D, R, E, C, H> {
    fn drop(&mut self) {
        self.0.intake.end_call(Action::Continue);
        self.0.call_ended.pulse();
    }
}
