//! An executor ends while other threads still use its wakers and remotes.

use std::sync::Arc;

use loom::{model, thread};

use crate::executor::{Executor, Waker};

#[test]
fn exactly_one_party_frees_the_executors_number() {
    model(|| {
        let mut executor = Executor::new(None);
        let cloner = executor.lend(1, |waker| {
            let clone = waker.duplicate();
            assert!(!waker.discard(), "the clone still carries the number");
            clone.discard()
        });
        let waker = executor.lend(2, Waker::wake);
        let freed = [
            executor.close(),
            cloner.join().unwrap(),
            waker.join().unwrap(),
        ];
        assert_eq!(freed.into_iter().filter(|&freed| freed).count(), 1);
    });
}

#[test]
fn a_job_never_reaches_the_next_executor() {
    model(|| {
        let executor = Executor::new(None);
        let (inbox, tenant) = (executor.inbox.clone(), executor.inbox.tenant());
        let token = Arc::new(());
        let (remote, held) = (inbox.clone(), token.clone());
        let poster = thread::spawn(move || drop(remote.post_job(tenant, Box::new(|| drop(held)))));
        executor.close();
        inbox.open(None).unwrap();
        poster.join().unwrap();
        assert!(!inbox.has_mail());
        assert!(inbox.collect(&mut Vec::new()).is_empty());
        assert_eq!(Arc::strong_count(&token), 1, "the job is dropped");
    });
}
