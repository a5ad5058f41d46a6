//! What the `store` and `redis` wirings share.

mod bus;
mod error;
mod helper;
mod schema;
mod stored;
mod turn;

#[cfg(feature = "store")]
pub(super) use bus::AHEAD;
pub(super) use bus::{Changes, DurableBus, Entity};
pub use error::{Error, ErrorKind};
pub(super) use helper::Helper;
pub(super) use schema::{FORMAT, Schema, StateReader, check_format, check_schema};
pub use stored::StoredKey;
pub(super) use turn::Turn;
#[cfg(feature = "redis")]
pub(super) use {bus::unencodable, stored::is_plain_name, stored::read_back};
