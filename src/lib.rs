//! A single-threaded async runtime.
