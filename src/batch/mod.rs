//! Batched calls.
