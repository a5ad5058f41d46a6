//! `select!`: the first of several futures.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::kernel::{self, Peek, budget};

/// Method lookup on `(&mut Arm(future))` tries [`PeekArm`] before [`AnyArm`].
#[derive(Debug)]
pub struct Arm<'a, F>(pub Pin<&'a mut F>);

/// Asks a future that can tell whether it is waiting.
pub trait PeekArm {
    /// See [`Peek::is_waiting`].
    fn is_waiting(&mut self) -> bool;
}

impl<F: Peek> PeekArm for Arm<'_, F> {
    #[inline(always)]
    fn is_waiting(&mut self) -> bool {
        self.0.as_mut().is_waiting()
    }
}

/// Answers for any other future.
pub trait AnyArm {
    /// Only a poll can tell.
    #[inline(always)]
    fn is_waiting(&mut self) -> bool {
        false
    }
}

impl<F> AnyArm for &mut Arm<'_, F> {}

/// One poll of a `select!`. Arms are bits.
#[derive(Debug)]
pub struct Round {
    /// The arms that may be ready. They are polled first, in a drawn order.
    drawn: u64,
    /// The arms that only need to start or go on waiting.
    waiting: u64,
    refusals: u32,
}

impl Round {
    /// Pending if the coroutine must yield first.
    #[inline(always)]
    pub fn start(cx: &mut Context<'_>, enabled: u64, waiting: u64) -> Poll<Round> {
        ready!(budget::admit(cx));
        Poll::Ready(Round {
            drawn: enabled & !waiting,
            waiting: enabled & waiting,
            refusals: budget::refusals(),
        })
    }

    /// The arms to poll next, in the order written: one that may be ready, or else all the rest.
    #[inline(always)]
    pub fn next_arms(&mut self, biased: bool) -> Option<u64> {
        let mut rest = self.drawn;
        if rest == 0 {
            return Some(std::mem::take(&mut self.waiting)).filter(|&arms| arms != 0);
        }
        if !biased && !rest.is_power_of_two() {
            (0..kernel::pick(rest.count_ones() as usize)).for_each(|_| rest &= rest - 1);
        }
        let arm = rest & rest.wrapping_neg();
        self.drawn ^= arm;
        Some(arm)
    }

    /// Whether an arm was ready but made to yield, so that no other may win in its place.
    #[inline(always)]
    pub fn is_cut_short(&self) -> bool {
        budget::refusals() != self.refusals
    }

    /// Ends the `select!`.
    #[inline(always)]
    pub fn finish<T>(self, winner: Option<T>) -> Poll<Option<T>> {
        budget::charge(Poll::Ready(winner))
    }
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
    ($(biased;)? else => $otherwise:expr $(,)?) => { $otherwise };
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
            let mut enabled = 0u64 $(| (u64::from(true $(&& $guard)?) << $index))*;
            $(let mut $future = ::core::pin::pin!(::core::future::IntoFuture::into_future($make));)*
            #[allow(unused_variables, unused_mut, unused_imports, unreachable_code, unreachable_patterns, clippy::all)]
            let arms = ::core::future::poll_fn(|cx| {
                use $crate::__private::{AnyArm as _, PeekArm as _};

                let waiting = 0u64 $(| u64::from((&mut $crate::__private::Arm($future.as_mut())).is_waiting()) << $index)*;
                let mut round = ::core::task::ready!($crate::__private::Round::start(cx, enabled, waiting));
                while let ::core::option::Option::Some(arms) = round.next_arms($biased) {$(
                    if arms >> $index & 1 != 0 {
                        if let ::core::task::Poll::Ready(mut output) = ::core::future::Future::poll($future.as_mut(), cx) {
                            // A guard that fails tests the pattern without moving out of the output.
                            let mut matched = false;
                            match output {
                                $pattern if { matched = true; false } => ::core::unreachable!(),
                                _ => {}
                            }
                            if matched {
                                return round.finish(::core::option::Option::Some(__Winner::$name(output)));
                            }
                            enabled &= !(1 << $index);
                        } else if round.is_cut_short() {
                            return ::core::task::Poll::Pending;
                        }
                    }
                )*}
                if enabled == 0 { round.finish(::core::option::Option::None) } else { ::core::task::Poll::Pending }
            });
            arms.await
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
        $pattern:pat = $make:expr $(, if $guard:expr)? => { $($body:tt)* }, $($rest:tt)*
    ) => {
        $crate::__select!($biased ($($count)* + 1) [$($done)* ($name future ($($count)*) ($($guard)?) $pattern, $make, { $($body)* })] [$($names)*] $($rest)*)
    };
    ($biased:tt ($($count:tt)*) [$($done:tt)*] [$name:ident $($names:ident)*]
        $pattern:pat = $make:expr $(, if $guard:expr)? => { $($body:tt)* } $($rest:tt)*
    ) => {
        $crate::__select!($biased ($($count)* + 1) [$($done)* ($name future ($($count)*) ($($guard)?) $pattern, $make, { $($body)* })] [$($names)*] $($rest)*)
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
