//! Linked stages, through the public API and on a virtual clock.

mod deadlock;
mod ending;
mod fairness;
mod links;
mod misuse;
mod property;
mod ready_made;
mod support;
mod timers;
