//! The peers' runtimes, each in its best set-up.

use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use core_workloads::{Runtime, Timers};
use futures_util::{FutureExt, task::LocalSpawnExt};

/// How many polls pass between two looks at the driver, where that can be set. The default of 61
/// spends more time in system calls, which no workload here needs.
const EVENT_INTERVAL: u32 = 1_024;

macro_rules! timers {
    ($runtime:ty, $instant:ty, $sleep:path, $sleep_until:path) => {
        impl Timers for $runtime {
            type Instant = $instant;

            fn now() -> $instant {
                <$instant>::now()
            }

            #[inline]
            fn sleep(duration: Duration) -> impl Future + 'static {
                $sleep(duration)
            }

            #[inline]
            fn sleep_until(deadline: $instant) -> impl Future + 'static {
                $sleep_until(deadline)
            }
        }
    };
}

timers!(
    Tokio,
    tokio::time::Instant,
    tokio::time::sleep,
    tokio::time::sleep_until
);
timers!(
    Monoio,
    monoio::time::Instant,
    monoio::time::sleep,
    monoio::time::sleep_until
);
timers!(
    Compio,
    Instant,
    compio_runtime::time::sleep,
    compio_runtime::time::sleep_until
);
// These two have no timers of their own.
timers!(
    AsyncExecutor,
    Instant,
    async_io::Timer::after,
    async_io::Timer::at
);
timers!(
    LocalPool,
    Instant,
    async_io::Timer::after,
    async_io::Timer::at
);

/// tokio's `LocalRuntime`, with no I/O driver.
#[derive(Clone)]
pub struct Tokio;

impl Runtime for Tokio {
    fn block_on<F: Future + 'static>(timers: bool, main: impl FnOnce(Self) -> F) -> F::Output {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.event_interval(EVENT_INTERVAL);
        if timers {
            builder.enable_time();
        }
        let runtime = builder.build_local(Default::default());
        runtime.expect("tokio starts").block_on(main(Self))
    }

    fn detach(&self, future: impl Future<Output = ()> + 'static) {
        tokio::task::spawn_local(future);
    }

    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>> {
        tokio::task::spawn_local(future)
    }
}

/// monoio, on io_uring where the system has it, and without its cross-thread `sync` feature.
///
/// It puts a task that wakes itself at the front of its queue, so a yield lets no other task run.
/// That is less work than the others do, and it is counted as a peer all the same.
#[derive(Clone)]
pub struct Monoio;

impl Runtime for Monoio {
    fn block_on<F: Future + 'static>(timers: bool, main: impl FnOnce(Self) -> F) -> F::Output {
        let builder = monoio::RuntimeBuilder::<monoio::FusionDriver>::new();
        if timers {
            let runtime = builder.enable_timer().build();
            runtime.expect("monoio starts").block_on(main(Self))
        } else {
            builder.build().expect("monoio starts").block_on(main(Self))
        }
    }

    fn detach(&self, future: impl Future<Output = ()> + 'static) {
        monoio::spawn(future);
    }

    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>> {
        monoio::spawn(future).map(Some)
    }
}

/// compio's whole runtime, on io_uring where the system has it.
#[derive(Clone)]
pub struct Compio(compio_runtime::Runtime);

impl Runtime for Compio {
    fn block_on<F: Future + 'static>(_: bool, main: impl FnOnce(Self) -> F) -> F::Output {
        let mut builder = compio_runtime::Runtime::builder();
        builder.event_interval(EVENT_INTERVAL as usize);
        let runtime = builder.build().expect("compio starts");
        runtime.block_on(main(Self(runtime.clone())))
    }

    fn detach(&self, future: impl Future<Output = ()> + 'static) {
        self.0.spawn(future).detach();
    }

    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>> {
        self.0.spawn(future)
    }
}

/// compio's executor alone, ticked in a bare loop: no driver, no timers and no parking.
#[derive(Clone)]
pub struct CompioExecutor(Rc<compio_executor::Executor>);

impl Runtime for CompioExecutor {
    fn block_on<F: Future + 'static>(_: bool, main: impl FnOnce(Self) -> F) -> F::Output {
        let config = compio_executor::ExecutorConfig {
            max_interval: EVENT_INTERVAL,
            ..Default::default()
        };
        let executor = Rc::new(compio_executor::Executor::with_config(config));
        let mut main = pin!(main(Self(executor.clone())));
        loop {
            if let Poll::Ready(output) = main.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return output;
            }
            while executor.tick() {}
        }
    }

    fn detach(&self, future: impl Future<Output = ()> + 'static) {
        self.0.spawn(future).detach();
    }

    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>> {
        self.0.spawn(future)
    }
}

/// async-executor's `LocalExecutor`.
#[derive(Clone)]
pub struct AsyncExecutor(Rc<async_executor::LocalExecutor<'static>>);

impl Runtime for AsyncExecutor {
    fn block_on<F: Future + 'static>(timers: bool, main: impl FnOnce(Self) -> F) -> F::Output {
        let executor = Rc::new(async_executor::LocalExecutor::new());
        let running = executor.run(main(Self(executor.clone())));
        if timers {
            async_io::block_on(running)
        } else {
            futures_executor::block_on(running)
        }
    }

    fn detach(&self, future: impl Future<Output = ()> + 'static) {
        self.0.spawn(future).detach();
    }

    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>> {
        self.0.spawn(future).map(Some)
    }
}

/// futures' `LocalPool`.
#[derive(Clone)]
pub struct LocalPool(futures_executor::LocalSpawner);

impl Runtime for LocalPool {
    fn block_on<F: Future + 'static>(_: bool, main: impl FnOnce(Self) -> F) -> F::Output {
        let mut pool = futures_executor::LocalPool::new();
        pool.run_until(main(Self(pool.spawner())))
    }

    fn detach(&self, future: impl Future<Output = ()> + 'static) {
        self.0.spawn_local(future).expect("the pool is running");
    }

    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>> {
        let handle = self.0.spawn_local_with_handle(future);
        handle.expect("the pool is running").map(Some)
    }
}
