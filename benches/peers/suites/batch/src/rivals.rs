//! The peers, on tokio's `LocalRuntime` with no I/O driver.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::rc::Rc;

use rondel_peers::Sample;
use tokio::sync::oneshot;
use tokio::task::spawn_local;

use crate::{Rounds, doubled, fetched};

fn on_tokio(timers: bool, main: impl Future<Output = Sample>) -> Sample {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    if timers {
        builder.enable_time();
    }
    let runtime = builder.build_local(Default::default());
    runtime.expect("tokio starts").block_on(main)
}

/// Times a task for each `load`, which shares `loader`.
async fn loads<L: 'static>(
    rounds: Rounds,
    loader: L,
    load: impl AsyncFn(&L, u64) -> u64 + Copy + 'static,
) -> Sample {
    let loader = Rc::new(loader);
    let call = |key| {
        let loader = loader.clone();
        spawn_local(async move { load(&loader, key).await })
    };
    rounds.time(call).await
}

/// A `Vec` and oneshots. The first caller of a batch spawns the task that answers it.
pub fn by_hand(rounds: Rounds) -> Sample {
    type Batch = Rc<RefCell<(Vec<u64>, Vec<oneshot::Sender<u64>>)>>;

    async fn answer(batch: Batch) {
        let (values, callers) = batch.take();
        for (caller, result) in callers.into_iter().zip(doubled(values)) {
            _ = caller.send(result);
        }
    }

    let add = async |batch: &Batch, value| {
        let (sender, receiver) = oneshot::channel();
        {
            let (values, callers) = &mut *batch.borrow_mut();
            if values.is_empty() {
                spawn_local(answer(batch.clone()));
            }
            values.push(value);
            callers.push(sender);
        }
        receiver.await.unwrap()
    };
    on_tokio(false, loads(rounds, Batch::default(), add))
}

struct Doubler;

impl dataloader::BatchFn<u64, u64> for Doubler {
    async fn load(&mut self, keys: &[u64]) -> HashMap<u64, u64> {
        fetched(keys)
    }
}

pub fn dataloader(rounds: Rounds, size: Option<usize>) -> Sample {
    let mut loader = dataloader::non_cached::Loader::new(Doubler);
    if let Some(size) = size {
        // One yield is the fewest that still gathers the whole batch.
        loader = loader.with_max_batch_size(size).with_yield_count(1);
    }
    on_tokio(
        false,
        loads(rounds, loader, async |loader, key| loader.load(key).await),
    )
}

impl ultra_batch::Fetcher for Doubler {
    type Key = u64;
    type Value = u64;
    type Error = Infallible;

    async fn fetch(
        &self,
        keys: &[u64],
        values: &mut ultra_batch::Cache<'_, u64, u64>,
    ) -> Result<(), Infallible> {
        keys.iter().for_each(|&key| values.insert(key, 2 * key));
        Ok(())
    }
}

/// Its cache cannot be turned off.
pub fn ultra_batch(rounds: Rounds, size: Option<usize>) -> Sample {
    on_tokio(true, async {
        let mut builder = ultra_batch::BatchFetcher::build(Doubler);
        if size.is_some() {
            builder = builder.eager_batch_size(size);
        }
        loads(rounds, builder.finish(), async |loader, key| {
            loader.load(key).await.unwrap()
        })
        .await
    })
}

impl async_graphql::dataloader::Loader<u64> for Doubler {
    type Value = u64;
    type Error = Infallible;

    async fn load(&self, keys: &[u64]) -> Result<HashMap<u64, u64>, Infallible> {
        Ok(fetched(keys))
    }
}

pub fn async_graphql(rounds: Rounds, size: Option<usize>) -> Sample {
    let mut loader = async_graphql::dataloader::DataLoader::new(Doubler, spawn_local);
    if let Some(size) = size {
        loader = loader.max_batch_size(size);
    }
    let loads = loads(rounds, loader, async |loader, key| {
        loader.load_one(key).await.unwrap().unwrap()
    });
    on_tokio(false, loads)
}
