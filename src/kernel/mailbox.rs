//! A way for any thread to run a job on an executor's thread.

use super::core::Core;
use super::inbox::{Inbox, Job};

/// While one exists, its executor reports no deadlock.
pub struct Mailbox {
    inbox: &'static Inbox,
    tenant: u64,
}

impl Mailbox {
    pub fn new(core: &Core) -> Mailbox {
        let inbox = &core.scheduler.address.inbox;
        Mailbox::counted(inbox, inbox.tenant())
    }

    fn counted(inbox: &'static Inbox, tenant: u64) -> Mailbox {
        inbox.add_remotes(tenant, 1);
        Mailbox { inbox, tenant }
    }

    /// Has the job run, with the executor current, in its next step. Hands it back if the executor is gone.
    pub fn post(&self, job: Job) -> Result<(), Job> {
        self.inbox.post_job(self.tenant, job)
    }

    pub fn is_closed(&self) -> bool {
        self.inbox.tenant() != self.tenant
    }
}

impl Clone for Mailbox {
    fn clone(&self) -> Mailbox {
        Mailbox::counted(self.inbox, self.tenant)
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.inbox.add_remotes(self.tenant, -1);
    }
}
