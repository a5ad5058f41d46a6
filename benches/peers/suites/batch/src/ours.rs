//! rondel's side.

use rondel::batch::{BatchDispatcher, Loader};
use rondel_peers::Sample;

use crate::{Rounds, doubled, fetched};

pub fn dispatcher(rounds: Rounds) -> Sample {
    rondel::block_on(async {
        let dispatcher = BatchDispatcher::<_, _, ()>::new(async |values| Ok(doubled(values)));
        let call = |value| {
            let dispatcher = dispatcher.clone();
            rondel::spawn(async move { dispatcher.add(value).await.unwrap() })
        };
        rounds.time(call).await
    })
}

pub fn loader(rounds: Rounds, size: Option<usize>) -> Sample {
    rondel::block_on(async {
        let mut loader = Loader::<_, _, ()>::new(async |keys| Ok(fetched(&keys)));
        if let Some(size) = size {
            loader = loader.max_batch(size);
        }
        let call = |key| {
            let loader = loader.clone();
            rondel::spawn(async move { loader.load(key).await.unwrap().unwrap() })
        };
        rounds.time(call).await
    })
}
