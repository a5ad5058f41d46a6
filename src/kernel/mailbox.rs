//! A way for any thread to run a job on an executor's thread.

use super::core::Core;
use super::inbox::{Inbox, Job};

/// Carries jobs to one executor. It does not count as something that could wake a coroutine.
#[derive(Clone, Copy)]
pub struct Courier {
    inbox: &'static Inbox,
    tenant: u64,
}

impl Core {
    pub fn courier(&self) -> Courier {
        let inbox = &self.scheduler.address.inbox;
        let tenant = inbox.tenant();
        Courier { inbox, tenant }
    }
}

impl Courier {
    /// Has the job run, with the executor current, in its next step. Hands it back if the executor is gone.
    pub fn post(&self, job: Job) -> Result<(), Job> {
        self.inbox.post_job(self.tenant, job)
    }
}

/// A courier that counts: while one exists, its executor reports no deadlock.
pub struct Mailbox(Courier);

impl Mailbox {
    pub fn new(core: &Core) -> Mailbox {
        Mailbox::counted(core.courier())
    }

    fn counted(courier: Courier) -> Mailbox {
        courier.inbox.add_remotes(courier.tenant, 1);
        Mailbox(courier)
    }

    pub fn post(&self, job: Job) -> Result<(), Job> {
        self.0.post(job)
    }

    pub fn is_closed(&self) -> bool {
        self.0.inbox.tenant() != self.0.tenant
    }
}

impl Clone for Mailbox {
    fn clone(&self) -> Mailbox {
        Mailbox::counted(self.0)
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.0.inbox.add_remotes(self.0.tenant, -1);
    }
}
