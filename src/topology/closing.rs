//! The order in which a closing topology ends its entities.
//!
//! Subscriptions are ended one by one, oldest first, and the topology drains after each. What they
//! give may make entities in subscriptions that have had their turn, so rounds go on until one finds
//! nothing.

/// Rounds allowed beyond one for each subscription. A cycle may make new entities for ever.
const SPARE_ROUNDS: u64 = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Closing {
    next_id: u64,
    round: u64,
    found: bool,
}

pub(super) enum Step {
    /// End the entities of this subscription.
    End(u64),
    Done,
    GiveUp,
}

pub(super) const GAVE_UP: &str = "a topology cannot finish closing: what its entities give as they end keeps making new entities";

impl Closing {
    /// `found` says whether the last step ended anything, and `first_from` finds a subscription's id.
    pub fn step(
        &mut self,
        found: bool,
        subscriptions: u64,
        first_from: impl Fn(u64) -> Option<u64>,
    ) -> Step {
        self.found |= found;
        loop {
            if let Some(id) = first_from(self.next_id) {
                self.next_id = id + 1;
                return Step::End(id);
            }
            if !self.found {
                return Step::Done;
            }
            if self.round > subscriptions + SPARE_ROUNDS {
                return Step::GiveUp;
            }
            *self = Closing {
                next_id: 0,
                round: self.round + 1,
                found: false,
            };
        }
    }
}
