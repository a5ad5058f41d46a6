//! The runtime's contracts, tested through its public API.

mod scenes;
mod support;

mod api_misuse;
mod api_traits;
mod channel_queue;
mod channel_single;
#[cfg(feature = "futures")]
mod feature_futures;
#[cfg(feature = "tracing")]
mod feature_tracing;
mod host_diagnostics;
mod host_simulation;
mod host_steps;
mod host_wakes;
mod interop_threads;
mod model_queues;
mod model_timers;
mod scenario_coroutines;
mod sync_locks;
mod task_budget;
mod task_cancel;
mod task_context;
mod task_group;
mod task_order;
mod task_panics;
mod time_timers;
mod wait_handover;
mod wait_soundness;
mod watch_select;
mod watch_sets;
