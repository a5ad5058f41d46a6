//! The shared allocation behind a channel, event or lock. It keeps the watch lists still, and lets
//! diagnostics find them.

use std::alloc::Layout;
use std::borrow::Cow;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::panic::Location;
use std::ptr::NonNull;

use intrusive_collections::{LinkedList, LinkedListLink, UnsafeRef, intrusive_adapter};

use super::finally::Finally;
use super::gate::Gate;
use super::id::Word;
use super::pool;
use super::signal::{Signal, Slot};

/// What a source keeps beside its watch lists.
pub trait State {
    /// A [`Gate`], [`Signal`] or [`Slot`], or a tuple of them.
    type Lists: Lists;
    /// What a waiter on each of the lists waits for, as the deadlock report puts it.
    const WAITS: &'static [&'static str];
}

/// Empty lists. Only this file can take them out, so only this file can make lists, and none can
/// be moved.
pub struct Fresh<L>(ManuallyDrop<L>);

impl<L> Fresh<L> {
    const fn new(lists: L) -> Self {
        Fresh(ManuallyDrop::new(lists))
    }

    const fn take(self) -> L {
        ManuallyDrop::into_inner(self.0)
    }
}

/// Receives the index of a list and the word of a coroutine that waits on it.
pub struct Visitor<'a>(&'a mut dyn FnMut(usize, Word));

mod sealed {
    pub trait Sealed {}
}

pub trait Lists: sealed::Sealed + Sized + 'static {
    /// A constant, so that it is stored straight into a new source.
    const FRESH: Fresh<Self>;

    fn visit(&self, index: usize, visitor: &mut Visitor<'_>);
}

macro_rules! lists {
    ($($name:ident: |$this:ident| $waiters:expr;)*) => {$(
        impl sealed::Sealed for $name {}

        impl Lists for $name {
            const FRESH: Fresh<Self> = Fresh::new($name::new());

            fn visit(&self, index: usize, visitor: &mut Visitor<'_>) {
                let $this = self;
                $waiters.for_each(|waiter| (visitor.0)(index, waiter.owner.get()));
            }
        }
    )*};
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: Lists),*> sealed::Sealed for ($($name,)*) {}

        impl<$($name: Lists),*> Lists for ($($name,)*) {
            const FRESH: Fresh<Self> = Fresh::new(($($name::FRESH.take(),)*));

            fn visit(&self, _: usize, visitor: &mut Visitor<'_>) {
                $(self.$index.visit($index, visitor);)*
            }
        }
    )*};
}

lists! {
    Gate: |gate| gate.list.iter().map(|node| &node.waiter);
    Signal: |signal| signal.list.iter().map(|node| &node.waiter);
    Slot: |slot| std::iter::once(&slot.waiter);
}
lists!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

pub(super) struct Head {
    link: LinkedListLink,
    handles: Cell<usize>,
    pub made_at: &'static Location<'static>,
    pub label: RefCell<Option<Cow<'static, str>>>,
    visit: unsafe fn(*const Head, &mut dyn FnMut(&'static str, Word)),
}

intrusive_adapter!(Adapter = UnsafeRef<Head>: Head { link => LinkedListLink });

thread_local! {
    static SOURCES: UnsafeCell<ManuallyDrop<LinkedList<Adapter>>> =
        const { UnsafeCell::new(ManuallyDrop::new(LinkedList::new(Adapter::NEW))) };
}

#[inline]
fn with_sources<R>(f: impl FnOnce(&mut LinkedList<Adapter>) -> R) -> R {
    // SAFETY: Quiet: no caller makes or drops a source meanwhile.
    SOURCES.with(|sources| f(unsafe { &mut *sources.get() }))
}

/// Reports each waiter on each source of this thread. `f` must run no user code (*Quiet*).
pub(super) fn visit_waiters(mut f: impl FnMut(&Head, &'static str, Word)) {
    with_sources(|sources| {
        let mut cursor = sources.front();
        while let Some(head) = cursor.get_ptr() {
            // SAFETY: Linked: a listed source is alive, and `visit` was made for its type.
            unsafe {
                (head.as_ref().visit)(head.as_ptr(), &mut |what, word| {
                    f(head.as_ref(), what, word)
                })
            };
            cursor.move_next();
        }
    });
}

#[repr(C)]
struct Inner<T: State> {
    head: Head,
    lists: T::Lists,
    state: T,
}

/// A counted pointer to a `T` and its watch lists.
pub struct Source<T: State> {
    inner: NonNull<Inner<T>>,
    _owns: PhantomData<Inner<T>>,
}

impl<T: State> Unpin for Source<T> {}

impl<T: State> Source<T> {
    #[inline]
    #[track_caller]
    pub fn new(state: T) -> Source<T> {
        Source::made_at(state, Location::caller())
    }

    /// A source that reports name by the place `made_at`.
    #[inline]
    pub fn made_at(state: T, made_at: &'static Location<'static>) -> Source<T> {
        /// Leaves the state alone: in a leaked source, what that borrows may be gone.
        unsafe fn visit<T: State>(head: *const Head, f: &mut dyn FnMut(&'static str, Word)) {
            // SAFETY: the head starts an `Inner<T>`, and the pointer covers all of it.
            let lists = unsafe { &(*head.cast::<Inner<T>>()).lists };
            lists.visit(0, &mut Visitor(&mut |index, word| f(T::WAITS[index], word)));
        }

        let inner = pool::allocate::<Inner<T>>();
        // SAFETY: the block is fresh. Linked: it never moves, and `destroy` unlinks it.
        unsafe {
            // Field by field: a whole `Inner` is built on the stack first, and copying it stalls.
            (&raw mut (*inner.as_ptr()).head).write(Head {
                link: LinkedListLink::new(),
                handles: Cell::new(1),
                made_at,
                label: RefCell::new(None),
                visit: visit::<T>,
            });
            (&raw mut (*inner.as_ptr()).lists).write(const { T::Lists::FRESH.take() });
            (&raw mut (*inner.as_ptr()).state).write(state);
            with_sources(|sources| sources.push_back(UnsafeRef::from_raw(inner.as_ptr().cast())));
        }
        Source {
            inner,
            _owns: PhantomData,
        }
    }

    #[inline]
    fn inner(&self) -> &Inner<T> {
        // SAFETY: this handle is counted.
        unsafe { self.inner.as_ref() }
    }

    #[inline]
    pub fn lists(&self) -> &T::Lists {
        &self.inner().lists
    }

    #[inline]
    pub fn set_label(&self, label: Cow<'static, str>) {
        self.inner().head.label.replace(Some(label));
    }

    pub fn ptr_eq(&self, other: &Self) -> bool {
        self.inner == other.inner
    }

    /// # Safety
    ///
    /// This is the last handle.
    unsafe fn destroy(&mut self) {
        let block = self.inner.cast();
        // SAFETY: the block came from the pool, and its contents have been dropped by then.
        let _free = Finally(move || unsafe { pool::free(block, Layout::new::<Inner<T>>()) });
        // SAFETY: Local: `new` put it in this thread's list. The lists are dropped, and so detach
        // any leaked nodes, before the state's destructors run (Quiet).
        unsafe {
            with_sources(|sources| {
                sources
                    .cursor_mut_from_ptr(self.inner.as_ptr().cast())
                    .remove()
            });
            self.inner.drop_in_place();
        }
    }
}

impl<T: State> Deref for Source<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.inner().state
    }
}

impl<T: State> Clone for Source<T> {
    #[inline]
    fn clone(&self) -> Self {
        let handles = &self.inner().head.handles;
        handles.set(
            handles
                .get()
                .checked_add(1)
                .expect("too many handles to one source"),
        );
        Source {
            inner: self.inner,
            _owns: PhantomData,
        }
    }
}

impl<T: State> Drop for Source<T> {
    #[inline]
    fn drop(&mut self) {
        let handles = &self.inner().head.handles;
        if handles.replace(handles.get() - 1) == 1 {
            // SAFETY: the count has reached zero.
            unsafe { self.destroy() };
        }
    }
}
