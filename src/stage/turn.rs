//! Waiting out a blocker, and sharing an outlet among busy handlers.

use std::rc::Rc;

use super::demand::{Blocker, OutletCore};
use crate::select;

/// The outlet that a handler last had to wait for, until the handler runs out of work.
///
/// A channel gives each waiter one slot, and the rest to whoever runs first. Without a share, that
/// would be the same handler every time.
#[derive(Default)]
pub(super) struct Turn(Option<Rc<OutletCore>>);

impl Turn {
    /// The most calls that the handler should make in a row.
    #[inline]
    pub fn share(&self) -> usize {
        match &self.0 {
            Some(outlet) if outlet.contenders.get() > 1 => {
                (outlet.capacity / outlet.contenders.get()).max(1)
            }
            _ => usize::MAX,
        }
    }

    #[inline]
    pub fn leave(&mut self) {
        if let Some(outlet) = self.0.take() {
            outlet.contenders.update(|count| count - 1);
        }
    }

    /// Waits until `blocker` may have cleared.
    #[inline]
    pub async fn wait(&mut self, blocker: Blocker) {
        self.leave();
        match blocker {
            Blocker::Stopper(lifted) => lifted.wait().await,
            Blocker::Buffer(link) => link.freed.wait().await,
            Blocker::Outlet(link) => {
                let Some(channel) = link.outlet.channel.borrow().clone() else {
                    return;
                };
                link.outlet.contenders.update(|count| count + 1);
                self.0 = Some(link.outlet.clone());
                // The channel serves handlers, buffers and outside senders in the order of arrival.
                select! {
                    biased;
                    () = channel.writable() => link.count_turn(),
                    () = link.freed.wait() => {}
                }
            }
            Blocker::Over => {}
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.leave();
    }
}
