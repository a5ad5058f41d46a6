//! Batches of keys, answered by a map.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::collections::{HashMap, VecDeque, hash_map};
use std::fmt;
use std::hash::Hash;
use std::panic::Location;
use std::rc::{Rc, Weak};

use super::cache::Cache;
use super::schedule::{Flush, Owner, RETAINED, Ticket, fail_all};
use crate::promise::{self, Error, Promise, Resolver, catch_panic};

/// Up to this many waiting keys are compared one by one, which costs less than cloning and
/// hashing them.
const SCANNED: usize = 32;

/// Gathers keys from many callers, and looks them up with one call. Clones share it, settings and
/// cache included, and dropping the last sends what it holds.
///
/// Each key that has not been sent yet is sent once, in the order in which it was first seen. In all
/// else it is like a [`BatchDispatcher`](super::BatchDispatcher), with [`Flush::Idle`] as its default.
///
/// ```
/// use rondel::batch::Loader;
///
/// rondel::block_on(async {
///     let names = Loader::<u32, String, String>::new(async |ids| {
///         assert_eq!(ids, [7, 0]);
///         Ok([(7, "seven".to_owned())].into())
///     });
///     let (first, missing, again) = (names.load(7), names.load(0), names.load(7));
///     assert_eq!(first.await, Ok(Some("seven".to_owned())));
///     assert_eq!(missing.await, Ok(None));
///     assert_eq!(again.await, Ok(Some("seven".to_owned())));
/// });
/// ```
pub struct Loader<K: 'static, V: 'static, E: 'static>(Rc<Shared<K, V, E>>);

struct Shared<K: 'static, V: 'static, E: 'static> {
    schedule: Owner<Request<K, V, E>>,
    known: Rc<Known<K, V, E>>,
}

/// A key, and those who have asked for it.
struct Request<K, V, E> {
    key: K,
    /// Kept apart from the others so that a lone caller costs no allocation and no clone.
    last: Resolver<Option<V>, E>,
    earlier: Vec<Resolver<Option<V>, E>>,
}

impl<K, V: Clone, E> Request<K, V, E> {
    fn join(&mut self, caller: Resolver<Option<V>, E>) {
        self.earlier.push(std::mem::replace(&mut self.last, caller));
    }

    fn callers(self) -> impl Iterator<Item = Resolver<Option<V>, E>> {
        self.earlier.into_iter().chain([self.last])
    }

    #[inline]
    fn answer(self, value: Option<V>) {
        for caller in self.earlier {
            caller.resolve(value.clone());
        }
        self.last.resolve(value);
    }
}

/// Where to find a key.
struct Known<K, V, E> {
    /// For a waiting key, how many keys were queued before it. Has all of them, or is empty.
    numbers: RefCell<HashMap<K, u64>>,
    memory: RefCell<Option<Memory<K, V, E>>>,
}

/// The cache, and the keys that are on their way into it.
struct Memory<K, V, E> {
    cache: Cache<K, Option<V>>,
    /// A key that is cleared or primed leaves this map, so that no older answer is cached after that.
    in_flight: HashMap<K, Weak<Latecomers<V, E>>>,
}

/// The callers that ask for a key while its batch runs.
type Latecomers<V, E> = RefCell<Vec<Resolver<Option<V>, E>>>;

impl<K: Hash + Eq + Clone, V: Clone, E: Clone> Loader<K, V, E> {
    /// A loader on the current executor, with [`Flush::Idle`], no limits and no cache.
    ///
    /// A key that `fetch` leaves out of its map is `None` for its callers.
    ///
    /// # Panics
    ///
    /// With no current executor.
    #[track_caller]
    pub fn new(fetch: impl AsyncFn(Vec<K>) -> Result<HashMap<K, V>, Error<E>> + 'static) -> Self {
        let known = Rc::new(Known {
            numbers: RefCell::default(),
            memory: RefCell::new(None),
        });
        let context = Rc::new((known.clone(), fetch));
        let run = move |mut ticket: Ticket<Request<K, V, E>>| {
            let context = context.clone();
            async move {
                if ticket.is_early() && !ticket.wait().await {
                    return;
                }
                let mut batch = ticket.take();
                let latecomers = context.0.depart(&batch, ticket.others_wait());
                let answers = catch_panic(ticket.site(), async {
                    let mut keys = Vec::with_capacity(batch.len());
                    for request in &batch {
                        keys.push(request.key.clone());
                    }
                    context.1(keys).await
                });
                let mut answers = answers.await;
                if !latecomers.is_empty() {
                    context
                        .0
                        .arrive(&mut batch, latecomers, answers.as_ref().ok());
                }
                match answers {
                    Ok(ref mut answers) => answer(&mut batch, answers),
                    Err(error) => fail_all(batch.drain(..).flat_map(Request::callers), error),
                }
                ticket.recycle(batch);
            }
        };
        let schedule = Owner::new("loader", Flush::Idle, run);
        Loader(Rc::new(Shared { schedule, known }))
    }

    /// Remembers the answers for up to `capacity` keys, `None` included, and evicts the one used
    /// least recently. Callers then also share a key that is in flight. A failure is never cached.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[must_use]
    #[track_caller]
    pub fn cache(self, capacity: usize) -> Self {
        assert!(
            capacity > 0,
            "a cache needs a capacity of at least 1: to have none, leave `cache` out"
        );
        self.0.known.memory.replace(Some(Memory::new(capacity)));
        self
    }

    /// Sends a batch as soon as it has `size` different keys.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[must_use]
    #[track_caller]
    pub fn max_batch(self, size: usize) -> Self {
        self.0.schedule.set_max_batch(size);
        self
    }

    /// See [`BatchDispatcher::max_in_flight`](super::BatchDispatcher::max_in_flight).
    #[must_use]
    #[track_caller]
    pub fn max_in_flight(self, batches: usize) -> Self {
        self.0.schedule.set_max_in_flight(batches);
        self
    }

    /// Sets when a batch is sent.
    #[must_use]
    pub fn flush_when(self, when: Flush) -> Self {
        self.0.schedule.set_flush(when);
        self
    }

    /// Asks for `key` now, not when the promise is awaited. Dropping the promise affects no other
    /// caller.
    #[inline]
    #[track_caller]
    pub fn load(&self, key: K) -> Promise<Option<V>, E> {
        let (resolver, promise) = self.0.schedule.pending();
        if let Some(resolver) = self.0.known.recall(&key, resolver) {
            self.enqueue(key, resolver);
        }
        promise
    }

    fn enqueue(&self, key: K, resolver: Resolver<Option<V>, E>) {
        let (mut waiting, departed) = self.0.schedule.waiting();
        let mut numbers = self.0.known.numbers.borrow_mut();
        let position = if numbers.is_empty() && waiting.len() < SCANNED {
            waiting.iter().position(|request| request.key == key)
        } else {
            if numbers.is_empty() {
                numbers.extend(
                    waiting
                        .iter()
                        .map(|request| request.key.clone())
                        .zip(departed..),
                );
            }
            match numbers.entry(key.clone()) {
                hash_map::Entry::Occupied(number) if *number.get() >= departed => {
                    Some((number.get() - departed) as usize)
                }
                // A number below `departed` is left from a batch that was abandoned.
                entry => {
                    entry.insert_entry(departed + waiting.len() as u64);
                    None
                }
            }
        };
        if let Some(position) = position {
            return waiting[position].join(resolver);
        }
        drop((waiting, numbers));
        self.0.schedule.push(|| Request {
            key,
            last: resolver,
            earlier: Vec::new(),
        });
    }

    /// Asks for each of `keys`, and gives their answers in that order, or the first failure among them.
    #[track_caller]
    pub fn load_many(&self, keys: impl IntoIterator<Item = K>) -> Promise<Vec<Option<V>>, E> {
        let mut loads = Vec::new();
        for key in keys {
            loads.push(self.load(key));
        }
        let (resolver, promise) = promise::pending();
        let gather = async move {
            let mut values = Vec::with_capacity(loads.len());
            for load in loads {
                match load.await {
                    Ok(value) => values.push(value),
                    Err(error) => return resolver.settle(Err(error)),
                }
            }
            resolver.resolve(values);
        };
        let spawner = &self.0.schedule.spawner;
        spawner.spawn_at(Location::caller(), "load_many", gather);
        promise
    }

    /// Sends the keys gathered so far, if there are any. The function never runs inside this call.
    pub fn flush(&self) {
        self.0.schedule.flush();
    }

    /// Puts a value in the cache, in place of any that it has or that is in flight.
    ///
    /// # Panics
    ///
    /// If the loader has no [`cache`](Self::cache).
    #[track_caller]
    pub fn prime(&self, key: K, value: V) {
        let _displaced = {
            let mut memory = self.0.known.memory.borrow_mut();
            let memory = (memory.as_mut())
                .expect("`prime` needs a cache: make the loader with `.cache(capacity)`");
            memory.in_flight.remove(&key);
            memory.cache.insert(key, Some(value))
        };
    }

    /// Forgets `key`, so that its next load is sent. An answer that is in flight is not cached.
    pub fn clear<Q: Hash + Eq + ?Sized>(&self, key: &Q)
    where
        K: Borrow<Q>,
    {
        let _cleared = self.0.known.with_memory(|memory| {
            memory.in_flight.remove(key);
            memory.cache.remove(key)
        });
    }

    /// Like [`clear`](Self::clear), for every key.
    pub fn clear_all(&self) {
        let empty = |memory: &mut Memory<K, V, E>| {
            std::mem::replace(memory, Memory::new(memory.cache.capacity()))
        };
        drop(self.0.known.with_memory(empty));
    }
}

impl<K: Hash + Eq + Clone, V, E> Memory<K, V, E> {
    fn new(capacity: usize) -> Self {
        Memory {
            cache: Cache::new(capacity),
            in_flight: HashMap::new(),
        }
    }
}

impl<K: Hash + Eq + Clone, V: Clone, E: Clone> Known<K, V, E> {
    /// What `f` returns is dropped after the borrow has ended, since values may own the loader.
    #[inline]
    fn with_memory<T>(&self, f: impl FnOnce(&mut Memory<K, V, E>) -> T) -> Option<T> {
        self.memory.borrow_mut().as_mut().map(f)
    }

    /// Answers from the cache, or joins a batch in flight. Gives the resolver back if it can do neither.
    #[inline]
    fn recall(&self, key: &K, resolver: Resolver<Option<V>, E>) -> Option<Resolver<Option<V>, E>> {
        let mut memory = self.memory.borrow_mut();
        let Some(memory) = &mut *memory else {
            return Some(resolver);
        };
        if let Some(value) = memory.cache.get(key) {
            resolver.resolve(value.clone());
        } else if let Some(latecomers) = memory.in_flight.get(key).and_then(Weak::upgrade) {
            latecomers.borrow_mut().push(resolver);
        } else {
            return Some(resolver);
        }
        None
    }

    /// Notes that a batch has started. With a cache, gives a list of latecomers for each key.
    #[inline]
    fn depart(
        &self,
        batch: &VecDeque<Request<K, V, E>>,
        others_wait: bool,
    ) -> Vec<Rc<Latecomers<V, E>>> {
        let keys = batch.iter().map(|request| &request.key);
        let mut numbers = self.numbers.borrow_mut();
        if !numbers.is_empty() {
            match others_wait {
                true => keys.clone().for_each(|key| _ = numbers.remove(key)),
                false => numbers.clear(),
            }
            trim(&mut numbers);
        }
        let watch = |memory: &mut Memory<K, V, E>| {
            Vec::from_iter(keys.map(|key| {
                let latecomers = Rc::default();
                memory
                    .in_flight
                    .insert(key.clone(), Rc::downgrade(&latecomers));
                latecomers
            }))
        };
        self.with_memory(watch).unwrap_or_default()
    }

    /// Caches the answers of a batch, unless it failed, and adds the latecomers to its callers.
    fn arrive(
        &self,
        batch: &mut VecDeque<Request<K, V, E>>,
        latecomers: Vec<Rc<Latecomers<V, E>>>,
        answers: Option<&HashMap<K, V>>,
    ) {
        for (request, latecomers) in batch.iter_mut().zip(latecomers) {
            let _displaced = self.with_memory(|memory| {
                // The map holds the only weak pointer, until the key is cleared or primed.
                if Rc::weak_count(&latecomers) == 0 {
                    return None;
                }
                let (key, _) = memory.in_flight.remove_entry(&request.key)?;
                trim(&mut memory.in_flight);
                let answer = answers?.get(&key).cloned();
                memory.cache.insert(key, answer)
            });
            latecomers
                .take()
                .into_iter()
                .for_each(|caller| request.join(caller));
        }
    }
}

/// Empties `batch`, answering its callers in order.
#[inline]
fn answer<K: Hash + Eq, V: Clone, E>(
    batch: &mut VecDeque<Request<K, V, E>>,
    answers: &mut HashMap<K, V>,
) {
    // Little is left in the map for the last key, which then needs no hashing.
    let last = batch.pop_back();
    while let Some(request) = batch.pop_front() {
        let value = answers.remove(&request.key);
        request.answer(value);
    }
    if let Some(request) = last {
        let entry = answers.extract_if(|key, _| *key == request.key).next();
        request.answer(entry.map(|(_, value)| value));
    }
}

/// Gives memory back after a burst.
#[inline]
fn trim<K: Hash + Eq, V>(map: &mut HashMap<K, V>) {
    if map.capacity() > (2 * RETAINED).max(8 * map.len()) {
        map.shrink_to(RETAINED.max(2 * map.len()));
    }
}

impl<K, V, E> Clone for Loader<K, V, E> {
    #[inline]
    fn clone(&self) -> Self {
        Loader(self.0.clone())
    }
}

impl<K, V, E> fmt::Debug for Loader<K, V, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.schedule.debug("Loader", f)
    }
}
