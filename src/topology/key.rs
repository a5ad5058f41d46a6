//! What values are published under.

use std::fmt;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

/// A type that can be the key of a bus: anything that is `Hash`, `Eq` and `ToOwned`.
///
/// As with [`Cow`](std::borrow::Cow), a bus is named by the borrowed form of its key. A
/// `Bus<str, _>` is published to under a `&str` and keeps a `String` for each entity.
pub trait BusKey: Hash + Eq + ToOwned<Owned: Hash + Eq> + 'static {}

impl<K: ?Sized + Hash + Eq + ToOwned<Owned: Hash + Eq> + 'static> BusKey for K {}

/// Ends each part. It never occurs in UTF-8, so parts can hold any text.
const END: u8 = 0xff;

/// A key made of parts, such as `["source", "first"]`.
///
/// A key whose parts take up to 24 bytes, counting one more for each part, does not allocate.
///
/// ```
/// use rondel::topology::Key;
///
/// let key = Key::from(["source", "first"]);
/// assert!(key.starts_with(["source"]));
/// assert_eq!(key.part(1), Some("first"));
/// assert_eq!(key.with("total"), Key::from(["source", "first", "total"]));
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Key(SmallVec<[u8; 24]>);

impl Key {
    /// The parts, in order.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0
            .split_inclusive(|&byte| byte == END)
            .map(|part| str::from_utf8(&part[..part.len() - 1]).expect("parts are made from text"))
    }

    /// The part at `index`, counting from 0.
    pub fn part(&self, index: usize) -> Option<&str> {
        self.parts().nth(index)
    }

    /// Whether the first parts are `prefix`.
    pub fn starts_with(&self, prefix: impl IntoIterator<Item: AsRef<str>>) -> bool {
        let mut parts = self.parts();
        prefix
            .into_iter()
            .all(|part| parts.next() == Some(part.as_ref()))
    }

    /// This key with one more part at its end.
    #[must_use]
    pub fn with(&self, part: impl AsRef<str>) -> Key {
        let mut key = self.clone();
        key.push(part.as_ref());
        key
    }

    fn push(&mut self, part: &str) {
        self.0.extend_from_slice(part.as_bytes());
        self.0.push(END);
    }
}

impl<P: AsRef<str>> FromIterator<P> for Key {
    fn from_iter<I: IntoIterator<Item = P>>(parts: I) -> Key {
        let mut key = Key::default();
        parts.into_iter().for_each(|part| key.push(part.as_ref()));
        key
    }
}

impl<P: AsRef<str>, const N: usize> From<[P; N]> for Key {
    fn from(parts: [P; N]) -> Key {
        parts.into_iter().collect()
    }
}

impl From<&str> for Key {
    /// A key of one part.
    fn from(part: &str) -> Key {
        Key::from([part])
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Key) -> std::cmp::Ordering {
        self.parts().cmp(other.parts())
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.parts()).finish()
    }
}

#[cfg(any(feature = "store", feature = "redis"))]
impl serde::Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parts().collect::<Vec<_>>().serialize(serializer)
    }
}

#[cfg(any(feature = "store", feature = "redis"))]
impl<'de> serde::Deserialize<'de> for Key {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Key::from_iter)
    }
}

/// Chooses a key's shard or partition: 64-bit FNV-1a, multiplied by the golden ratio so that every
/// byte reaches the high bits. It is part of the stored format, and the same in every build.
pub(super) struct Placement(u64);

impl Placement {
    pub fn new() -> Placement {
        Placement(0xcbf2_9ce4_8422_2325)
    }

    /// The place, out of `places`, of what has been written.
    pub fn among(&self, places: usize) -> usize {
        ((u128::from(self.finish()) * places as u128) >> 64) as usize
    }
}

impl Hasher for Placement {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// Owned keys that have been delivered, kept so that queueing the next ones does not allocate.
pub(super) struct SpareKeys<K: ?Sized + BusKey>(Vec<K::Owned>);

impl<K: ?Sized + BusKey> SpareKeys<K> {
    const MOST: usize = 4096;
    const OWNS_MEMORY: bool = std::mem::needs_drop::<K::Owned>();

    pub fn new() -> Self {
        SpareKeys(Vec::new())
    }

    #[inline]
    pub fn copy(&mut self, key: &K) -> K::Owned {
        if Self::OWNS_MEMORY
            && let Some(mut spare) = self.0.pop()
        {
            key.clone_into(&mut spare);
            return spare;
        }
        key.to_owned()
    }

    #[inline]
    pub fn recycle(&mut self, key: K::Owned) {
        if Self::OWNS_MEMORY && self.0.len() < Self::MOST {
            self.0.push(key);
        }
    }
}
