//! Lends borrowed values, found by their type, to the code further down the stack.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};

use super::finally::Finally;
use super::lifecycle::HoldCancels;

/// Lives in the frame of the `lend` call, which also holds the borrow.
struct Loan {
    kind: TypeId,
    value: NonNull<()>,
    mutable: bool,
    /// Tracks the borrows of `value`.
    borrows: RefCell<()>,
    outer: *const Loan,
}

thread_local! {
    static INNERMOST: Cell<*const Loan> = const { Cell::new(ptr::null()) };
}

/// Why a lent value could not be had.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum WithError {
    /// No value of that type is lent.
    NotLent,
    /// An enclosing `with` is using it.
    InUse,
    /// It was lent by shared reference.
    ReadOnly,
}

#[inline]
fn lend_raw<W: 'static, R>(value: NonNull<W>, mutable: bool, f: impl FnOnce() -> R) -> R {
    let outer = INNERMOST.get();
    let loan = Loan {
        kind: TypeId::of::<W>(),
        value: value.cast(),
        mutable,
        borrows: RefCell::new(()),
        outer,
    };
    let _end = Finally(move || INNERMOST.set(outer));
    INNERMOST.set(&loan);
    f()
}

#[inline]
pub fn lend<W: 'static, R>(value: &mut W, f: impl FnOnce() -> R) -> R {
    lend_raw(NonNull::from(value), true, f)
}

#[inline]
pub fn lend_ref<W: 'static, R>(value: &W, f: impl FnOnce() -> R) -> R {
    lend_raw(NonNull::from(value), false, f)
}

#[inline]
fn with_loan<W: 'static, R>(f: impl FnOnce(&Loan) -> Result<R, WithError>) -> Result<R, WithError> {
    let _hold = HoldCancels::new();
    // SAFETY: Local: each loan in the chain lives in a frame further up this thread's stack.
    let mut loans = std::iter::successors(unsafe { INNERMOST.get().as_ref() }, |loan| unsafe {
        loan.outer.as_ref()
    });
    f(loans
        .find(|loan| loan.kind == TypeId::of::<W>())
        .ok_or(WithError::NotLent)?)
}

#[inline]
pub fn with<W: 'static, R>(f: impl FnOnce(&mut W) -> R) -> Result<R, WithError> {
    with_loan::<W, R>(|loan| {
        if !loan.mutable {
            return Err(WithError::ReadOnly);
        }
        let _borrow = loan
            .borrows
            .try_borrow_mut()
            .map_err(|_| WithError::InUse)?;
        // SAFETY: the loan is of a `&mut W` that outlives this call, and `_borrow` makes this its only use.
        Ok(f(unsafe { loan.value.cast().as_mut() }))
    })
}

#[inline]
pub fn with_ref<W: 'static, R>(f: impl FnOnce(&W) -> R) -> Result<R, WithError> {
    with_loan::<W, R>(|loan| {
        let _borrow = loan.borrows.try_borrow().map_err(|_| WithError::InUse)?;
        // SAFETY: the loan is of a `W` that outlives this call, and `_borrow` keeps `with` out.
        Ok(f(unsafe { loan.value.cast().as_ref() }))
    })
}
