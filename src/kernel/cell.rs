//! A task's one allocation: header, future or output, and name.

use std::alloc::Layout;
use std::borrow::Cow;
use std::mem::{ManuallyDrop, offset_of};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::core::Core;
use super::failure::Panic;
use super::header::{DROPPED, HANDLE, Header, OUTPUT, QUEUED, RawTask, Vtable};
use super::id::TaskId;
use super::scheduler::HostCall;
use super::table::Entry;
use super::{current, pool, waker};

/// A task's name, or `()` for a task that spends no memory on one.
pub trait Name: sealed::Sealed + 'static {
    #[cfg_attr(not(feature = "tracing"), allow(dead_code))]
    fn text(&self) -> Option<&str>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl Sealed for std::borrow::Cow<'static, str> {}
}

impl Name for () {
    fn text(&self) -> Option<&str> {
        None
    }
}

impl Name for Cow<'static, str> {
    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

#[repr(C)]
union Stage<F: Future> {
    future: ManuallyDrop<F>,
    output: ManuallyDrop<F::Output>,
    panic: ManuallyDrop<Box<Panic>>,
}

#[repr(C)]
struct Cell<F: Future, N> {
    header: Header,
    stage: Stage<F>,
    name: N,
}

impl<F: Future, N: Name> Cell<F, N> {
    const VTABLE: &'static Vtable = &Vtable {
        poll: Self::poll,
        drop_future: Self::drop_future,
        layout: Layout::new::<Self>(),
        stage_offset: offset_of!(Self, stage),
        name_offset: if size_of::<N>() == 0 {
            None
        } else {
            Some(offset_of!(Self, name))
        },
    };

    #[inline]
    fn stage<T>(task: RawTask) -> *mut T {
        task.cast::<u8>()
            .wrapping_add(offset_of!(Self, stage))
            .cast()
    }

    /// # Safety
    ///
    /// The task is of this type and not `DROPPED`, and the caller has set `RUNNING`.
    unsafe fn poll(task: RawTask) -> bool {
        // Done here, beside the future's code, so that its tests for its own waker fold away.
        let word = task.word.get();
        current::begin_task(task, word);
        let waker = waker::borrowed(word);
        let cx = &mut Context::from_waker(&waker);
        let future = Self::stage::<F>(task);
        // SAFETY: Staged; the future stays where it is until it is dropped.
        let Poll::Ready(output) = unsafe { Pin::new_unchecked(&mut *future) }.poll(cx) else {
            return false;
        };
        task.set(DROPPED);
        // SAFETY: Staged. The flag is set first, so a destructor that panics does not run twice.
        unsafe { future.drop_in_place() };
        if task.is(HANDLE) {
            task.set(OUTPUT);
            // SAFETY: Staged: the stage is empty.
            unsafe { Self::stage::<F::Output>(task).write(output) };
        }
        true
    }

    /// # Safety
    ///
    /// The task is of this type, and the caller has set `RUNNING` and has just set `DROPPED`.
    unsafe fn drop_future(task: RawTask) {
        // SAFETY: Staged.
        unsafe { Self::stage::<F>(task).drop_in_place() };
    }
}

/// A task with a handle and these flags, and nothing in its stage.
#[inline]
pub(super) fn allocate<F: Future, N: Name>(id: TaskId, flags: u64, name: N) -> RawTask {
    let cell = pool::allocate::<Cell<F, N>>();
    // SAFETY: the block is fresh, and is laid out as the vtable says.
    unsafe {
        (&raw mut (*cell.as_ptr()).header).write(Header::new(
            Cell::<F, N>::VTABLE,
            id,
            HANDLE | flags,
        ));
        (&raw mut (*cell.as_ptr()).name).write(name);
        RawTask::new(cell.cast())
    }
}

/// Puts a task in the table and the queue. The caller owns its handle.
///
/// # Safety
///
/// The future and its output are dropped before anything that they borrow.
#[inline]
pub(super) unsafe fn spawn<F: Future, N: Name>(
    core: &Core,
    future: F,
    name: N,
    site: &'static Location<'static>,
) -> (RawTask, HostCall) {
    let task = core.scheduler.table(|table| {
        let task = allocate::<F, N>(table.next_id(), QUEUED, name);
        table.insert(Entry { task, site });
        task
    });
    // SAFETY: Staged: the stage is empty, and nothing has looked at it.
    unsafe { Cell::<F, N>::stage::<F>(task).write(future) };
    (task, core.scheduler.push(task))
}
