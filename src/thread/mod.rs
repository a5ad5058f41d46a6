//! Work on other threads.
