//! Wakers of another crate's kind, which run operations when they are cloned, woken or dropped.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::program::{Moment, Script};
use crate::world::world;

struct Scripted {
    script: RefCell<Script>,
    wake: Box<dyn Fn()>,
}

impl Scripted {
    fn play(&self, now: Moment) {
        if now == Moment::Wake {
            (self.wake)();
        }
        let script = self.script.borrow_mut().0.take_if(|script| script.0 == now);
        if let Some((_, ops)) = script {
            world().call_back(ops, None);
        }
    }
}

fn raw(scripted: Rc<Scripted>) -> RawWaker {
    world().counts.wakers_live.update(|count| count + 1);
    RawWaker::new(Rc::into_raw(scripted).cast(), &VTABLE)
}

/// # Safety
///
/// `data` is that of a live waker.
unsafe fn share(data: *const (), moment: Moment) -> Rc<Scripted> {
    // SAFETY: `raw` gave the waker one count of this `Rc`.
    let scripted = unsafe {
        Rc::increment_strong_count(data.cast::<Scripted>());
        Rc::from_raw(data.cast::<Scripted>())
    };
    scripted.play(moment);
    scripted
}

/// # Safety
///
/// `data` is that of a live waker, which is not used again.
unsafe fn consume(data: *const (), moment: Moment) {
    world().counts.wakers_live.update(|count| count - 1);
    // SAFETY: `raw` gave the waker one count of this `Rc`.
    unsafe { Rc::from_raw(data.cast::<Scripted>()) }.play(moment);
}

// SAFETY: a `Waker` calls each function as it requires.
static VTABLE: RawWakerVTable = RawWakerVTable::new(
    |data| raw(unsafe { share(data, Moment::Clone) }),
    |data| unsafe { consume(data, Moment::Wake) },
    |data| drop(unsafe { share(data, Moment::Wake) }),
    |data| unsafe { consume(data, Moment::Drop) },
);

pub fn scripted(script: Script, wake: impl Fn() + 'static) -> Waker {
    let scripted = Rc::new(Scripted {
        script: RefCell::new(script),
        wake: Box::new(wake),
    });
    // SAFETY: the vtable keeps the count, and a program has only one thread.
    unsafe { Waker::from_raw(raw(scripted)) }
}
