//! Clean-up that also runs when a panic unwinds.

/// Calls its closure when it is dropped.
pub(super) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}
