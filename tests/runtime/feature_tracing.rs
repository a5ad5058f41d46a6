//! Each coroutine has a span, entered for each poll.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::{executor, hold};

#[derive(Default)]
struct Spans {
    /// The fields of each span, and whether it is open.
    made: Vec<(String, bool)>,
    entered: Vec<u64>,
    /// The spans that each event was in.
    events: Vec<Vec<u64>>,
}

#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Spans>>);

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut fields = String::new();
        span.record(&mut |field: &Field, value: &dyn Debug| {
            fields += &format!("{field}={value:?} ")
        });
        let made = &mut self.0.lock().unwrap().made;
        made.push((fields, true));
        Id::from_u64(made.len() as u64)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {
        let mut spans = self.0.lock().unwrap();
        let entered = spans.entered.clone();
        spans.events.push(entered);
    }

    fn enter(&self, id: &Id) {
        self.0.lock().unwrap().entered.push(id.into_u64());
    }

    fn exit(&self, _: &Id) {
        self.0.lock().unwrap().entered.pop();
    }

    fn try_close(&self, id: Id) -> bool {
        self.0.lock().unwrap().made[id.into_u64() as usize - 1].1 = false;
        true
    }
}

#[test]
fn events_land_in_the_span_of_their_coroutine() {
    async fn chatter() {
        tracing::info!("before");
        rondel::yield_now().await;
        tracing::info!("after");
        hold(()).await;
    }
    // While only one subscriber exists, `tracing` caches for all threads what the first thread to
    // reach a call site thinks of it. Other tests spawn with no subscriber.
    let _second = tracing::Dispatch::new(Recorder::default());
    let recorder = Recorder::default();
    tracing::subscriber::with_default(recorder.clone(), || {
        let executor = executor();
        let (first, line) = (executor.spawn_named("first", chatter()), line!());
        executor.spawn(chatter());
        executor.tick();
        first.cancel();
        tracing::info!("host");
        let spans = std::mem::take(&mut recorder.0.lock().unwrap().events);
        assert_eq!(spans, [vec![1], vec![2], vec![1], vec![2], vec![]]);
        let made = recorder.0.lock().unwrap().made.clone();
        let [(fields, false), (_, true)] = &made[..] else {
            panic!("{made:?}")
        };
        assert!(
            fields.contains("first") && fields.contains(&format!("{}:{line}:", file!())),
            "{fields}"
        );
    });
}
