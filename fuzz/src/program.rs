//! The programs that the fuzzer writes. Each part runs at most once, so each program ends.
//!
//! A number that names a source, slot or coroutine is taken modulo how many there are.

use arbitrary::{Arbitrary, Unstructured};

#[derive(Debug)]
pub struct Program {
    pub settings: Settings,
    pub ops: Vec<Op>,
}

/// Uses all of the input, where a derived list would stop at the first even byte.
impl<'a> Arbitrary<'a> for Program {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Program> {
        let (settings, mut ops) = (input.arbitrary()?, Vec::new());
        while !input.is_empty() {
            // Most operations matter only once something waits.
            ops.push(match input.arbitrary::<u8>()? % 8 {
                0 | 1 => Op::Spawn {
                    on: input.arbitrary()?,
                    body: Wait::Sequence(vec![input.arbitrary()?, input.arbitrary()?]),
                    on_drop: Vec::new(),
                },
                2 => Op::Settle,
                _ => input.arbitrary()?,
            });
        }
        Ok(Program { settings, ops })
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Settings {
    pub seed: u8,
    pub shuffle: bool,
    pub random_receivers: bool,
    pub small_budget: bool,
    pub on_unhandled: bool,
    /// Whether coroutines give their wakers away. If they do, no deadlock can be reported.
    pub lends_wakers: bool,
}

/// What the host, a coroutine, a waker or a destructor can do without waiting.
#[derive(Arbitrary, Debug)]
pub enum Op {
    /// Steps as a host that does only what it is told, then checks that no wait is stranded.
    Settle,
    Tick(u8),
    Frame(u8),
    Advance(u8, Span),
    BlockOn(u8, Wait),
    ReplaceExecutor(u8),
    Dump(u8),
    /// What the next `on_wake` does.
    OnWake(Vec<Op>),

    Spawn {
        on: Target,
        body: Wait,
        on_drop: Vec<Op>,
    },
    Cancel(u8),
    CancelRemotely(u8),
    CancelGroup(u8),
    DropHandle {
        task: u8,
        tied: bool,
    },
    /// With the right number, spawns or cancels enough coroutines to resize the task table.
    Crowd(u8, u8),

    TrySend(u8, Vec<Op>),
    TryRecv(u8),
    Close(u8),
    ReplaceChannel(u8),
    Set(u8),
    Reset(u8),
    Pulse(u8),
    AddPermit,
    ReplaceEventsAndSemaphore,
    WakeStashed {
        waker: u8,
        consume: bool,
    },

    /// Starts a wait that the host polls whenever its waker is woken.
    HostWait {
        slot: u8,
        executor: u8,
        wait: Wait,
        waker: Script,
    },
    PollHostWait(u8, Script),
    DropHostWait(u8),
    /// Polls a wait once and never runs its destructor.
    Forget(u8, Source),

    With(Vec<Op>),
    Panic,
}

#[derive(Arbitrary, Debug)]
pub enum Target {
    Executor(u8),
    Group(u8),
    /// The executor of the coroutine that does this, even while that executor is being dropped.
    Own,
}

#[derive(Arbitrary, Debug)]
pub enum Wait {
    Yield,
    Recv(u8),
    RecvMany(u8),
    Send(u8),
    /// Holds the room or the permits during the inner wait.
    Reserve(u8, Box<Wait>),
    Acquire(bool, Box<Wait>),
    Sleep {
        span: Span,
        reset_to: Option<Span>,
    },
    Watch(Source),
    Any(Source, Vec<Source>),
    All(Vec<Source>),
    Handle {
        task: u8,
        tied: bool,
    },
    NextFrame,
    Idle,
    /// Hands out the waker, and waits until it is used.
    Stash,
    /// Spends all but a few operations of the poll's budget.
    Spend(u8),

    Do(Box<Op>),
    Sequence(Vec<Wait>),
    Select(Box<Wait>, Box<Wait>),
    Join(Box<Wait>, Box<Wait>),
    Timeout(Span, Box<Wait>),
    /// Polls it once, and keeps it unpolled to the end.
    Abandon(Box<Wait>),
    /// Polls it with a waker of another crate's kind.
    Via(Script, Box<Wait>),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Source {
    Readable(u8),
    Writable(u8),
    Event(u8),
    Exit(u8),
    Timer(Span),
}

/// What a waker does besides waking, once.
#[derive(Arbitrary, Debug)]
pub struct Script(pub Option<(Moment, Vec<Op>)>);

#[derive(Arbitrary, Clone, Copy, PartialEq, Debug)]
pub enum Moment {
    Clone,
    Wake,
    Drop,
}

/// One byte that reaches most levels of the timer wheel.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Span(u8);

impl Span {
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_nanos(u64::from(self.0 % 16) << (self.0 / 16 * 3))
    }
}
