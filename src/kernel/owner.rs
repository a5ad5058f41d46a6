//! Strong and weak references to a core. The last strong one drops its coroutines.

use std::ops::Deref;
use std::rc::{Rc, Weak};

use super::core::{self, Core, Options};
use super::ending;
use super::id::TaskId;

/// The executor keeps one. Every other lives only for a call, so that a destructor can drop the
/// executor in the middle of a cancel: its coroutines are then dropped when the cancel returns.
pub struct CoreRef(Rc<Core>);

#[derive(Clone)]
pub struct WeakCore(Weak<Core>);

impl CoreRef {
    pub fn new(options: Options) -> CoreRef {
        CoreRef(Core::new(options))
    }

    #[inline]
    pub(super) fn locate(number: usize) -> Option<CoreRef> {
        core::locate(number).map(CoreRef)
    }

    /// The executor that spawned a coroutine, if it is still there.
    #[inline]
    pub fn of(id: TaskId) -> Option<CoreRef> {
        CoreRef::locate(id.word.executor()).filter(|core| core.has_spawned(id))
    }

    /// Drops the coroutines if this is the last reference. No task is running then, because whoever
    /// polls or drops one holds a reference.
    #[inline]
    pub fn shut_down(&self) {
        if Rc::strong_count(&self.0) == 1 {
            ending::drop_all(self);
        }
    }
}

impl Deref for CoreRef {
    type Target = Core;

    #[inline]
    fn deref(&self) -> &Core {
        &self.0
    }
}

impl Drop for CoreRef {
    #[inline]
    fn drop(&mut self) {
        self.shut_down();
    }
}

impl Core {
    pub fn downgrade(&self) -> WeakCore {
        WeakCore(
            CoreRef::locate(self.scheduler.address.number)
                .map_or_else(Weak::new, |core| Rc::downgrade(&core.0)),
        )
    }

    #[inline]
    pub fn has_spawned(&self, id: TaskId) -> bool {
        id.word.executor() == self.scheduler.address.number && id.serial >= self.first_serial
    }
}

impl WeakCore {
    #[inline]
    pub fn upgrade(&self) -> Option<CoreRef> {
        self.0.upgrade().map(CoreRef)
    }
}
