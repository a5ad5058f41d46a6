//! `join!` and `try_join!`: all of several futures, in one coroutine.

use std::pin::Pin;
use std::task::{Context, Poll};

/// Polls a branch unless it has finished, and drops it as soon as it does. Returns whether it has.
#[inline]
pub fn poll_branch<F: Future>(
    mut branch: Pin<&mut Option<F>>,
    output: &mut Option<F::Output>,
    cx: &mut Context<'_>,
) -> bool {
    if let Some(Poll::Ready(value)) = branch.as_mut().as_pin_mut().map(|future| future.poll(cx)) {
        *output = Some(value);
        branch.set(None);
    }
    output.is_some()
}

/// Like [`poll_branch`], but hands an error back.
#[inline]
pub fn try_poll_branch<T, E, F: Future<Output = Result<T, E>>>(
    branch: Pin<&mut Option<F>>,
    output: &mut Option<T>,
    cx: &mut Context<'_>,
) -> Result<bool, E> {
    let mut result = None;
    if poll_branch(branch, &mut result, cx) {
        *output = result.transpose()?;
    }
    Ok(output.is_some())
}

/// Runs several futures side by side in this coroutine, and gives a tuple of their outputs.
///
/// They are polled in the order written, so `biased;` is accepted and changes nothing.
///
/// ```
/// rondel::block_on(async {
///     let (tx, rx) = rondel::channel::bounded(1);
///     let (received, sent) = rondel::join!(rx.recv(), tx.send(5));
///     assert_eq!((received, sent), (Some(5), Ok(())));
/// });
/// ```
///
/// # Cancel safety
///
/// The outputs of branches that have finished are dropped with it.
#[macro_export]
macro_rules! join {
    ($(biased;)?) => { () };
    (biased; $($future:expr),+ $(,)?) => { $crate::__join!(all [] $($future,)+) };
    ($($future:expr),+ $(,)?) => { $crate::__join!(all [] $($future,)+) };
}

/// Like [`join!`] for futures that give a `Result`. The first error drops the others and is returned.
///
/// ```
/// rondel::block_on(async {
///     let never = std::future::pending::<Result<u8, &str>>();
///     assert_eq!(rondel::try_join!(never, async { Err::<u8, _>("no") }), Err("no"));
/// });
/// ```
///
/// # Cancel safety
///
/// The outputs of branches that have finished are dropped with it, and on an error.
#[macro_export]
macro_rules! try_join {
    ($(biased;)?) => { ::core::result::Result::Ok(()) };
    (biased; $($future:expr),+ $(,)?) => { $crate::__join!(try [] $($future,)+) };
    ($($future:expr),+ $(,)?) => { $crate::__join!(try [] $($future,)+) };
}

/// Gives each branch two variables, which hygiene keeps apart from the others'.
#[doc(hidden)]
#[macro_export]
macro_rules! __join {
    ($mode:tt [$($done:tt)*] $make:expr, $($rest:expr,)*) => {
        $crate::__join!($mode [$($done)* (branch output $make)] $($rest,)*)
    };
    ($mode:tt [$(($branch:ident $output:ident $make:expr))*]) => {{
        $(
            let mut $branch = ::core::pin::pin!(::core::option::Option::Some(::core::future::IntoFuture::into_future($make)));
            let mut $output = ::core::option::Option::None;
        )*
        let outputs = ::core::future::poll_fn(|cx| {
            if true $(& $crate::__join!(@poll $mode $branch $output cx))* {
                ::core::task::Poll::Ready($crate::__join!(@wrap $mode ($($output.take().unwrap(),)*)))
            } else {
                ::core::task::Poll::Pending
            }
        });
        outputs.await
    }};
    (@poll all $branch:ident $output:ident $cx:ident) => {
        $crate::__private::poll_branch($branch.as_mut(), &mut $output, $cx)
    };
    (@poll try $branch:ident $output:ident $cx:ident) => {
        match $crate::__private::try_poll_branch($branch.as_mut(), &mut $output, $cx) {
            ::core::result::Result::Ok(finished) => finished,
            ::core::result::Result::Err(error) => return ::core::task::Poll::Ready(::core::result::Result::Err(error)),
        }
    };
    (@wrap all $outputs:expr) => { $outputs };
    (@wrap try $outputs:expr) => { ::core::result::Result::Ok($outputs) };
}
