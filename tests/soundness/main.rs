//! Safe programs that go out of their way to break the kernel's invariants.
//!
//! Each asserts the behaviour that it can see. Memory errors show when this binary runs under
//! AddressSanitizer or valgrind, built with `--cfg rondel_no_recycling`.

mod cancelling;
mod forgetting;
mod hosts;
mod identity;
mod support;
mod threads;
mod wakers;
