//! Channels that carry values into and out of a topology.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::hash::BuildHasher;
use std::panic::Location;
use std::rc::Rc;

use super::bus::{Bus, Publisher};
use super::key::BusKey;
use super::pump::Inflow;
use crate::channel::{self as plain, Receiver, SendError, Sender};
use crate::{JoinHandle, Watch, task};

/// An unbounded queue: [`tell`](Channel::tell) it values, and [`get`](Channel::get) them.
///
/// ```
/// use rondel::topology::Channel;
///
/// let channel = Channel::new();
/// channel.tell(1).unwrap();
/// assert_eq!([channel.get(), channel.get()], [Some(1), None]);
/// ```
///
/// The ends of a two-way [`pair`](Channel::pair) are told one type and give another.
pub struct Channel<Told, Got = Told> {
    teller: Teller<Told>,
    getter: Getter<Got>,
}

impl<T> Channel<T> {
    /// A one-way channel: it gives what it is told.
    #[track_caller]
    pub fn new() -> Channel<T> {
        let (sender, receiver) = plain::unbounded();
        Channel {
            teller: Teller(sender),
            getter: Getter(receiver),
        }
    }
}

impl<T> Default for Channel<T> {
    #[track_caller]
    fn default() -> Channel<T> {
        Channel::new()
    }
}

impl<Told, Got> Channel<Told, Got> {
    /// The ends of a two-way channel: each gives what the other is told.
    #[track_caller]
    pub fn pair() -> (Channel<Told, Got>, Channel<Got, Told>) {
        let (there, back) = (Channel::new(), Channel::new());
        (
            Channel {
                teller: there.teller,
                getter: back.getter,
            },
            Channel {
                teller: back.teller,
                getter: there.getter,
            },
        )
    }

    /// Queues a value, or gives it back if the consuming half is gone.
    pub fn tell(&self, value: Told) -> Result<(), SendError<Told>> {
        self.teller.tell(value)
    }

    /// The oldest value, or `None` if there is none now.
    pub fn get(&self) -> Option<Got> {
        self.getter.get()
    }

    /// Waits for a value. Gives `None` once there is none and the other end is gone.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, it has taken nothing.
    pub fn recv(&self) -> impl Future<Output = Option<Got>> {
        self.getter.recv()
    }

    /// The publishing half and the consuming half.
    pub fn split(self) -> (Teller<Told>, Getter<Got>) {
        (self.teller, self.getter)
    }
}

/// The publishing half of a [`Channel`].
pub struct Teller<T>(Sender<T>);

impl<T> Teller<T> {
    /// Queues a value, or gives it back if the consuming half is gone.
    pub fn tell(&self, value: T) -> Result<(), SendError<T>> {
        self.0
            .try_send(value)
            .map_err(|refused| SendError(refused.into_inner()))
    }

    /// How many values wait to be taken.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether no value waits.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the consuming half is gone.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl<T> Clone for Teller<T> {
    fn clone(&self) -> Self {
        Teller(self.0.clone())
    }
}

/// The consuming half of a [`Channel`].
#[must_use = "dropping it closes the channel"]
pub struct Getter<T>(Receiver<T>);

impl<T> Getter<T> {
    /// The oldest value, or `None` if there is none now.
    pub fn get(&self) -> Option<T> {
        self.0.try_recv().ok()
    }

    /// Waits for a value. Gives `None` once there is none and the publishing halves are gone.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, it has taken nothing.
    pub fn recv(&self) -> impl Future<Output = Option<T>> {
        self.0.recv()
    }

    /// A watch that is ready when [`recv`](Getter::recv) would not wait.
    pub fn readable(&self) -> Watch<'_> {
        self.0.readable()
    }

    /// Names the channel in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.0.label(label);
    }

    /// Takes all the values that are there now.
    pub fn drain(&self) -> Vec<T> {
        std::iter::from_fn(|| self.get()).collect()
    }

    /// Turns this half into the stream of `key` on `bus`: a coroutine publishes there what is
    /// buffered and all that is told later, until the publishing halves are gone or the bus closes.
    ///
    /// ```
    /// use rondel::topology::{Bus, Channel};
    ///
    /// rondel::block_on(async {
    ///     let (teller, getter) = Channel::new().split();
    ///     teller.tell(1).unwrap();
    ///
    ///     let bus = Bus::<str, u32>::new();
    ///     getter.into_stream(&bus, "told");
    ///     let doubled = bus.on("told").map(|n| n * 2).collect();
    ///     teller.tell(2).unwrap();
    ///     assert_eq!([doubled.recv().await, doubled.recv().await], [Some(2), Some(4)]);
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// Outside an executor.
    #[track_caller]
    pub fn into_stream<K, S>(self, bus: &Bus<K, T, S>, key: &K) -> JoinHandle<()>
    where
        K: ?Sized + BusKey,
        T: Clone + 'static,
        S: BuildHasher + Clone + 'static,
    {
        let stream = Rc::new(Stream {
            receiver: self.0,
            publisher: bus.publisher(),
            key: key.to_owned(),
        });
        bus.core
            .add_inflow(Rc::<Stream<K, T, S>>::downgrade(&stream));
        task::spawner().spawn_at(Location::caller(), "channel stream", async move {
            while let Some(value) = stream.receiver.recv().await {
                stream.publisher.publish(stream.key.borrow(), value);
            }
        })
    }
}

struct Stream<K: ?Sized + BusKey, V, S> {
    receiver: Receiver<V>,
    publisher: Publisher<K, V, S>,
    key: K::Owned,
}

impl<K: ?Sized + BusKey, V: Clone + 'static, S: BuildHasher + Clone + 'static> Inflow
    for Stream<K, V, S>
{
    fn finish(&self) {
        self.receiver.close();
        while let Ok(value) = self.receiver.try_recv() {
            self.publisher.publish(self.key.borrow(), value);
        }
    }
}

impl<T> From<Getter<T>> for Receiver<T> {
    /// The plain channel inside, which is a `Stream` with the `futures` feature.
    fn from(getter: Getter<T>) -> Receiver<T> {
        getter.0
    }
}

impl<Told, Got> fmt::Debug for Channel<Told, Got> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Channel")
            .field(&self.teller)
            .field(&self.getter)
            .finish()
    }
}

impl<T> fmt::Debug for Teller<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Teller")
            .field("len", &self.0.len())
            .finish()
    }
}

impl<T> fmt::Debug for Getter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Getter")
            .field("len", &self.0.len())
            .finish()
    }
}
