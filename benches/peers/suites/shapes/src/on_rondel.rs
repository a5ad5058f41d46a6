//! rondel, under the names that the loads use.

#[path = "loads.rs"]
pub mod loads;

use rondel::channel::{Receiver, bounded, bounded as shared_channel, oneshot};
use rondel::sync::Mutex;
use rondel::{Event, JoinHandle, block_on, sleep, spawn, timeout};

fn cancel<T>(handle: &JoinHandle<T>) {
    handle.cancel();
}

async fn recv_shared(receiver: &Receiver<u64>) -> Option<u64> {
    receiver.recv().await
}

async fn recv_any(receivers: &mut [Receiver<u64>]) -> Option<u64> {
    let ready = rondel::wait_any(receivers.iter().map(Receiver::readable)).await;
    receivers[ready].try_recv().ok()
}

async fn all_exits(handles: &mut [JoinHandle<()>]) {
    rondel::wait_all(handles.iter().map(JoinHandle::exited)).await;
}
