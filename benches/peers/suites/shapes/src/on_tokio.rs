//! tokio's `LocalRuntime`, under the names that the loads use. It has no channel with many
//! receivers, so that one is async-channel's.

#[path = "loads.rs"]
#[allow(
    clippy::duplicate_mod,
    reason = "the same loads, with other names in scope"
)]
pub mod loads;

use std::future::poll_fn;
use std::task::Poll;

use async_channel::bounded as shared_channel;
use tokio::sync::mpsc::{Receiver, channel as bounded};
use tokio::sync::oneshot::channel as oneshot;
use tokio::sync::{Mutex, Notify};
use tokio::task::{JoinHandle, spawn_local as spawn};
use tokio::time::{sleep, timeout};

fn block_on<T>(main: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().build_local(Default::default());
    runtime.expect("tokio starts").block_on(main)
}

#[derive(Default)]
struct Event(Notify);

impl Event {
    fn wait(&self) -> impl Future {
        self.0.notified()
    }

    fn pulse(&self) {
        self.0.notify_waiters();
    }
}

fn cancel<T>(handle: &JoinHandle<T>) {
    handle.abort();
}

async fn recv_shared(receiver: &async_channel::Receiver<u64>) -> Option<u64> {
    receiver.recv().await.ok()
}

/// It takes the first that is ready, which is not fair, and leaves its wakers in the others.
async fn recv_any(receivers: &mut [Receiver<u64>]) -> Option<u64> {
    poll_fn(|cx| {
        receivers
            .iter_mut()
            .map(|receiver| receiver.poll_recv(cx))
            .find(Poll::is_ready)
            .unwrap_or(Poll::Pending)
    })
    .await
}

async fn all_exits(handles: &mut [JoinHandle<()>]) {
    for handle in handles {
        handle.await.expect("it ends well");
    }
}
