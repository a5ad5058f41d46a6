//! Instants, and the clock of one executor.

use std::cell::Cell;
use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// The deadline that no clock reaches.
pub(super) const NEVER: u64 = u64::MAX;

/// A duration in nanoseconds. Anything from about 584 years on is "never".
#[inline]
pub fn nanos(duration: Duration) -> u64 {
    duration
        .as_secs()
        .saturating_mul(1_000_000_000)
        .saturating_add(duration.subsec_nanos().into())
}

/// A reading of an executor's clock, in whole nanoseconds.
///
/// A virtual clock starts at [`Instant::ZERO`]. All real clocks of a process agree with each other.
/// Arithmetic saturates: adding [`Duration::MAX`] gives [`Instant::NEVER`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Instant(pub(super) u64);

impl Instant {
    /// Where a virtual clock starts.
    pub const ZERO: Instant = Instant(0);
    /// Later than any clock can read. A timer set for it never fires.
    pub const NEVER: Instant = Instant(NEVER);

    /// The instant this many nanoseconds after [`Instant::ZERO`].
    pub const fn from_nanos(nanos: u64) -> Instant {
        Instant(nanos)
    }

    /// The nanoseconds since [`Instant::ZERO`].
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    #[inline]
    pub fn duration_since(self, earlier: Instant) -> Duration {
        if self == Instant::NEVER && earlier < self {
            return Duration::MAX;
        }
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;

    #[inline]
    fn add(self, duration: Duration) -> Instant {
        Instant(self.0.saturating_add(nanos(duration)))
    }
}

impl Sub<Duration> for Instant {
    type Output = Instant;

    #[inline]
    fn sub(self, duration: Duration) -> Instant {
        if self == Instant::NEVER {
            self
        } else {
            Instant(self.0.saturating_sub(nanos(duration)))
        }
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Instant) -> Duration {
        self.duration_since(earlier)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Instant::NEVER => f.write_str("Instant::NEVER"),
            Instant(nanos) => write!(f, "Instant({:?})", Duration::from_nanos(nanos)),
        }
    }
}

/// Tells clocks apart whose readings cannot be compared.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct ClockId(usize);

impl ClockId {
    pub const NONE: ClockId = ClockId(0);
    /// Agrees with every clock.
    pub const ANY: ClockId = ClockId(1);
    const REAL: ClockId = ClockId(2);
}

pub struct Clock {
    pub(super) id: ClockId,
    /// `None` on a virtual clock.
    origin: Option<std::time::Instant>,
    seen: Cell<u64>,
}

impl Clock {
    pub(super) fn new(real: bool) -> Clock {
        static ORIGIN: OnceLock<std::time::Instant> = OnceLock::new();
        static VIRTUAL_CLOCKS: AtomicUsize = AtomicUsize::new(0);
        let id = if real {
            ClockId::REAL
        } else {
            ClockId(VIRTUAL_CLOCKS.fetch_add(4, Ordering::Relaxed) | 3)
        };
        Clock {
            id,
            origin: real.then(|| *ORIGIN.get_or_init(std::time::Instant::now)),
            seen: Cell::new(0),
        }
    }

    #[inline]
    pub fn is_real(&self) -> bool {
        self.origin.is_some()
    }

    #[inline]
    pub fn now(&self) -> Instant {
        if let Some(origin) = &self.origin {
            self.read(origin);
        }
        self.seen()
    }

    #[inline(never)]
    fn read(&self, origin: &std::time::Instant) {
        self.seen
            .set(self.seen.get().max(origin.elapsed().as_nanos() as u64));
    }

    /// The latest reading. It is never ahead of the clock.
    #[inline]
    pub fn seen(&self) -> Instant {
        Instant(self.seen.get())
    }

    /// Moves a virtual clock forward.
    pub fn jump_to(&self, to: Instant) {
        debug_assert!(!self.is_real());
        self.seen.set(to.0.clamp(self.seen.get(), NEVER - 1));
    }
}
