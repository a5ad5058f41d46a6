//! Piping one stream into another.

use std::future::pending;

use super::answer::Action;
use super::producer::Producer;
use super::run::start;
use super::stream::{PromiseStream, drive, stream};
use crate::select;

/// Each of these starts a coroutine on the current executor, and panics if there is none.
impl<D: 'static, R: 'static, E: 'static> PromiseStream<D, R, E> {
    /// Pipes this stream into another. Data, outcome and back-pressure go down; `Discard` and
    /// `Stop` come up.
    #[track_caller]
    pub fn forward_to(self, target: Producer<D, R, E>) {
        self.pipe("`forward_to`", target, Some);
    }

    /// A stream of the same capacity, with each datum transformed. A panic in `f` stops this
    /// stream, and is the outcome of the new one.
    #[track_caller]
    pub fn map<U: 'static>(self, mut f: impl FnMut(D) -> U + 'static) -> PromiseStream<U, R, E> {
        self.derive("`map`", move |datum| Some(f(datum)))
    }

    /// Like [`map`](Self::map), with only the data that `keep` accepts.
    #[track_caller]
    pub fn filter(self, mut keep: impl FnMut(&D) -> bool + 'static) -> Self {
        self.derive("`filter`", move |datum| keep(&datum).then_some(datum))
    }

    /// [`map`](Self::map) and [`filter`](Self::filter) in one step.
    #[track_caller]
    pub fn filter_map<U: 'static>(
        self,
        f: impl FnMut(D) -> Option<U> + 'static,
    ) -> PromiseStream<U, R, E> {
        self.derive("`filter_map`", f)
    }

    /// Asks the producer to stop once `signal` is ready. Unlike [`Action::Stop`] it drops nothing:
    /// the consumer still gets all that is written. That suits a graceful shutdown.
    #[track_caller]
    pub fn stop_when(self, signal: impl IntoFuture<IntoFuture: 'static>) -> Self {
        let (monitor, signal) = (self.monitor(), signal.into_future());
        start("`stop_when`", async move {
            select! {
                biased;
                () = monitor.completed() => {}
                _ = signal => monitor.stop_signal().set_and_wake(),
            }
        });
        self
    }

    #[track_caller]
    fn derive<U: 'static>(
        self,
        call: &'static str,
        f: impl FnMut(D) -> Option<U> + 'static,
    ) -> PromiseStream<U, R, E> {
        let (target, derived) = stream(self.intake.data.capacity().unwrap_or(usize::MAX));
        self.pipe(call, target, f);
        derived
    }

    #[track_caller]
    fn pipe<U: 'static>(
        self,
        call: &'static str,
        target: Producer<U, R, E>,
        mut f: impl FnMut(D) -> Option<U> + 'static,
    ) {
        drive(call, target, async move |target| {
            let PromiseStream { intake, result } = self;
            let data_down = async {
                while !target.is_discarding()
                    && let Some(datum) = intake.data.recv().await
                {
                    intake.begin_call();
                    if let Some(datum) = f(datum) {
                        target.write(datum).await;
                    }
                    intake.end_call(Action::Continue);
                }
                result.await
            };
            let stop_up = async {
                target.stopping().await;
                intake.monitor.stop_signal().set_and_wake();
                pending().await
            };
            let discard_up = async {
                target.discarding().await;
                intake.obey(Action::Discard);
                pending().await
            };
            select! {
                biased;
                never = stop_up => never,
                never = discard_up => never,
                outcome = data_down => outcome,
            }
        });
    }
}
