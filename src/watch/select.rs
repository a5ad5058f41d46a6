//! `select!`: the first of several futures.

use std::task::{Context, Poll};

use crate::kernel::{self, budget};

/// Polls the arms that are not `disabled`, until one wins. `None` if all are disabled.
///
/// `arm` polls one, and gives `Ready(None)` if its output did not match its pattern.
#[inline(always)]
pub fn poll_arms<const N: usize, T>(
    cx: &mut Context<'_>,
    biased: bool,
    disabled: &mut [bool; N],
    mut arm: impl FnMut(usize, &mut Context<'_>) -> Poll<Option<T>>,
) -> Poll<Option<T>> {
    budget::metered(
        cx,
        #[inline(always)]
        |cx| {
            let refusals = budget::refusals();
            let mut order: [u8; N] = std::array::from_fn(|index| index as u8);
            let mut waiting = false;
            for turn in 0..N {
                // A shuffle, unlike a random start, does not favour the arm that follows idle ones.
                if !biased && turn + 1 < N {
                    order.swap(turn, turn + kernel::pick(N - turn));
                }
                let index = usize::from(order[turn]);
                if disabled[index] {
                    continue;
                }
                match arm(index, cx) {
                    Poll::Ready(Some(output)) => return Poll::Ready(Some(output)),
                    Poll::Ready(None) => disabled[index] = true,
                    // The arm was ready but made to yield, so no later one may win in its place.
                    Poll::Pending if budget::refusals() != refusals => return Poll::Pending,
                    Poll::Pending => waiting = true,
                }
            }
            if waiting {
                Poll::Pending
            } else {
                Poll::Ready(None)
            }
        },
    )
}

/// Waits on several futures, and runs the body of the first to finish.
///
/// ```text
/// select! {
///     biased;                                   // optional
///     pattern = future => body,
///     pattern = future, if guard => body,
///     else => body,                             // optional
/// }
/// ```
///
/// - If several arms are ready, each is equally likely, by the executor's seed. With `biased;` the
///   first one wins.
/// - A false guard, or an output that does not match its pattern, disables the arm. `else` runs
///   when all are disabled; with no `else`, that panics.
/// - Every future is dropped before the winner's body runs. Bodies are part of the surrounding
///   function: `?`, `break`, `return` and `.await` work in them.
/// - An arm takes anything that is `IntoFuture`, such as a [`Watch`](crate::Watch). There can be 64.
///
/// ```
/// use std::time::Duration;
/// use rondel::{channel, select, sleep};
///
/// rondel::block_on(async {
///     let (tx, numbers) = channel::unbounded();
///     let (_tx, words) = channel::unbounded::<&str>();
///     tx.try_send(7).unwrap();
///
///     let seen = select! {
///         Some(number) = numbers.recv() => number.to_string(),
///         Some(word) = words.recv() => word.to_owned(),
///         () = sleep(Duration::from_secs(1)) => "nothing".to_owned(),
///     };
///     assert_eq!(seen, "7");
/// });
/// ```
///
/// # Cancel safety
///
/// Exactly one arm finishes. With this crate's operations as arms, the others have no effect: a
/// `recv` that loses has taken nothing, and a `send` has delivered nothing. An `async` block that
/// loses is dropped at whatever `.await` it had reached.
#[macro_export]
macro_rules! select {
    (biased; $($arms:tt)+) => { $crate::__select!(@start true; $($arms)+) };
    ($($arms:tt)+) => { $crate::__select!(@start false; $($arms)+) };
}

/// Reads the arms one at a time. Each gets an index, a variant from the list, and a variable that
/// hygiene keeps apart from the others.
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    (@start $biased:tt; $($arms:tt)+) => {
        $crate::__select!($biased (0) [] [
            A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12 A13 A14 A15 A16 A17 A18 A19 A20 A21
            A22 A23 A24 A25 A26 A27 A28 A29 A30 A31 A32 A33 A34 A35 A36 A37 A38 A39 A40 A41 A42 A43
            A44 A45 A46 A47 A48 A49 A50 A51 A52 A53 A54 A55 A56 A57 A58 A59 A60 A61 A62 A63
        ] $($arms)+)
    };

    ($biased:tt $count:tt [$(($name:ident $future:ident $index:tt ($($guard:expr)?) $pattern:pat, $make:expr, $body:expr))*]
        $names:tt else => $otherwise:expr $(,)?
    ) => {{
        enum __Winner<$($name),*> { $($name($name)),* }

        let winner = {
            let mut disabled: [bool; $count] = [$(false $(|| !$guard)?),*];
            $(let mut $future = ::core::pin::pin!(::core::future::IntoFuture::into_future($make));)*
            ::core::future::poll_fn(|cx| {
                $crate::__private::poll_arms(cx, $biased, &mut disabled, |index, cx| {
                    $(
                        #[allow(unused_variables, unused_mut, unreachable_code, unreachable_patterns, clippy::all)]
                        if index == $index {
                            let mut output = ::core::task::ready!(::core::future::Future::poll($future.as_mut(), cx));
                            // A guard that fails tests the pattern without moving out of the output.
                            let mut matched = false;
                            match output {
                                $pattern if { matched = true; false } => ::core::unreachable!(),
                                _ => {}
                            }
                            return ::core::task::Poll::Ready(matched.then_some(__Winner::$name(output)));
                        }
                    )*
                    ::core::task::Poll::Pending
                })
            })
            .await
        };
        #[allow(unused_mut)]
        let mut winner = winner;
        match winner {
            $(::core::option::Option::Some(__Winner::$name($pattern)) => $body,)*
            _ => $otherwise,
        }
    }};
    ($biased:tt $count:tt $done:tt $names:tt) => {
        $crate::__select!($biased $count $done $names else => ::core::panic!("every arm of `select!` is disabled: add an `else` arm"))
    };

    ($biased:tt ($($count:tt)*) [$($done:tt)*] [$name:ident $($names:ident)*]
        $pattern:pat = $make:expr $(, if $guard:expr)? => $body:block, $($rest:tt)*
    ) => {
        $crate::__select!($biased ($($count)* + 1) [$($done)* ($name future ($($count)*) ($($guard)?) $pattern, $make, $body)] [$($names)*] $($rest)*)
    };
    ($biased:tt ($($count:tt)*) [$($done:tt)*] [$name:ident $($names:ident)*]
        $pattern:pat = $make:expr $(, if $guard:expr)? => $body:block $($rest:tt)*
    ) => {
        $crate::__select!($biased ($($count)* + 1) [$($done)* ($name future ($($count)*) ($($guard)?) $pattern, $make, $body)] [$($names)*] $($rest)*)
    };
    ($biased:tt ($($count:tt)*) [$($done:tt)*] [$name:ident $($names:ident)*]
        $pattern:pat = $make:expr $(, if $guard:expr)? => $body:expr $(, $($rest:tt)*)?
    ) => {
        $crate::__select!($biased ($($count)* + 1) [$($done)* ($name future ($($count)*) ($($guard)?) $pattern, $make, $body)] [$($names)*] $($($rest)*)?)
    };
    ($biased:tt $count:tt $done:tt [] $($rest:tt)+) => {
        ::core::compile_error!("`select!` takes at most 64 arms: use `wait_any` for more")
    };
}
