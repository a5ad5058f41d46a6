//! Marking an operator's state for storage.

use std::cell::Cell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::topology::key::BusKey;
use crate::topology::operator::{Context, Operator, Outline, Storable, Then};
use crate::topology::record;
use crate::topology::shared::Time;
use crate::topology::subscribe::Chain;

/// A [`BusKey`] that can be stored and sent: any whose borrowed and owned forms serialize alike.
///
/// Equal keys must serialize to equal bytes.
pub trait StoredKey: BusKey<Owned: DeserializeOwned> + Serialize {}

impl<K: ?Sized + BusKey<Owned: DeserializeOwned> + Serialize> StoredKey for K {}

impl<K: ?Sized + BusKey, V, O: Storable<K, V>, S> Chain<K, V, O, S> {
    /// Gives the state of the operator just before it a name and version to be stored under.
    ///
    /// A topology that runs on a store or on Redis needs this after each stateful operator. Under any
    /// other wiring it does nothing. Raise the version when the state's type or meaning changes: state
    /// from another version is then refused, not misread.
    ///
    /// # Panics
    ///
    /// If `name` has anything but ASCII letters, digits, `-`, `_` and `.`.
    #[track_caller]
    pub fn stored(
        self,
        name: &str,
        version: u32,
    ) -> Chain<K, V, impl Operator<K, V, Out = O::Out> + use<K, V, O, S>, S>
    where
        O::Kept: Serialize + DeserializeOwned,
    {
        assert!(
            is_plain_name(name),
            "the stored name {name:?} must be made of ASCII letters, digits, `-`, `_` and `.`"
        );
        let (before, operator) = self.operators.split();
        Chain {
            head: self.head,
            operators: Then(
                before,
                Stored {
                    operator,
                    name: name.into(),
                    version,
                    saves: Cell::new(0),
                },
            ),
        }
    }
}

pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Postcard writes some types that it cannot read, such as untagged enums. Reading a sample of what is
/// written finds those before anything relies on them.
pub fn read_back<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<(), String> {
    let read = record::whole::<T>(bytes).map(drop);
    read.map_err(|why| format!("{what} cannot be read back: {why}"))
}

struct Stored<O> {
    operator: O,
    name: String,
    version: u32,
    saves: Cell<u64>,
}

impl<K: ?Sized + BusKey, In, O: Operator<K, In, State: Serialize + DeserializeOwned>>
    Operator<K, In> for Stored<O>
{
    type Out = O::Out;
    type State = O::State;

    const TIMED: bool = O::TIMED;

    fn outline(&self, into: &mut Vec<Outline>) {
        self.operator.outline(into);
        into.last_mut().expect("an operator has an outline").stored =
            Some((self.name.clone(), self.version));
    }

    #[inline]
    fn start(&self) -> O::State {
        self.operator.start()
    }

    #[inline]
    fn push(
        &mut self,
        state: &mut O::State,
        value: In,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(O::Out),
    ) {
        self.operator.push(state, value, cx, next);
    }

    #[inline]
    fn deadline(&self, state: &O::State) -> Time {
        self.operator.deadline(state)
    }

    fn wake(&mut self, state: &mut O::State, cx: &Context<'_, K>, next: &mut impl FnMut(O::Out)) {
        self.operator.wake(state, cx, next);
    }

    fn flush(
        &mut self,
        state: &mut O::State,
        index: usize,
        cx: &Context<'_, K>,
        next: &mut impl FnMut(O::Out),
    ) {
        self.operator.flush(state, index, cx, next);
    }

    fn save(&self, state: &O::State, record: &mut Vec<u8>) -> Result<(), String> {
        let (start, what) = (record.len(), || format!("the state of {:?}", self.name));
        record::put_state(state, record).map_err(|why| format!("{}: {why}", what()))?;
        self.saves.update(|saves| saves + 1);
        if self.saves.get().is_power_of_two() {
            read_back::<O::State>(&what(), record::take(&mut &record[start..])?)?;
        }
        Ok(())
    }

    fn load(&self, state: &mut O::State, record: &mut &[u8]) -> Result<(), String> {
        *state = record::whole(record::take(record)?)?;
        Ok(())
    }
}
