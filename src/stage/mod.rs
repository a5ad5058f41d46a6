//! Linked stages.
