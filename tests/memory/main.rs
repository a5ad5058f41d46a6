//! What the runtime costs in allocations, heap and idle time, seen through a counting allocator.

mod heap;

mod burst_release;
#[cfg(target_os = "linux")]
mod idle_cost;
mod wait_cost;
