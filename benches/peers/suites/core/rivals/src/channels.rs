//! The peers' bounded channels.

use core_workloads::Channel;

macro_rules! channel {
    ($name:ident, $sender:ty, $receiver:ty, $bounded:expr) => {
        pub struct $name;

        impl Channel for $name {
            type Sender = $sender;
            type Receiver = $receiver;

            fn bounded(capacity: usize) -> ($sender, $receiver) {
                $bounded(capacity)
            }

            #[inline]
            fn send(sender: &mut $sender, value: u64) -> impl Future {
                sender.send(value)
            }

            #[inline]
            fn recv(receiver: &mut $receiver) -> impl Future<Output: IntoIterator<Item = u64>> {
                receiver.recv()
            }
        }
    };
}

channel!(
    TokioMpsc,
    tokio::sync::mpsc::Sender<u64>,
    tokio::sync::mpsc::Receiver<u64>,
    tokio::sync::mpsc::channel
);
channel!(
    AsyncChannel,
    async_channel::Sender<u64>,
    async_channel::Receiver<u64>,
    async_channel::bounded
);
channel!(
    AsyncUnsync,
    async_unsync::bounded::Sender<u64>,
    async_unsync::bounded::Receiver<u64>,
    |capacity| async_unsync::bounded::channel(capacity).into_split()
);
channel!(
    LocalSync,
    local_sync::mpsc::bounded::Tx<u64>,
    local_sync::mpsc::bounded::Rx<u64>,
    local_sync::mpsc::bounded::channel
);
channel!(
    Kanal,
    kanal::AsyncSender<u64>,
    kanal::AsyncReceiver<u64>,
    kanal::bounded_async
);
channel!(
    Spsc,
    unsync::spsc::Sender<u64>,
    unsync::spsc::Receiver<u64>,
    unsync::spsc::channel
);
