//! The batch dispatcher and the loader, through the public API and on a virtual clock.

mod dispatcher;
mod failure;
mod loader;
mod model;
#[path = "../promise/support.rs"]
mod support;
