//! Queue channels as `Stream` and `Sink`. Those traits have no future to keep a node in, so each
//! half allocates one at its first use.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use futures_sink::Sink;

use super::error::SendError;
use super::receiver::Receiver;
use super::sender::Sender;
use crate::kernel::budget;

impl<T> Stream for Receiver<T> {
    type Item = T;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Receiver { stream_node, queue } = self.get_mut();
        let node = stream_node.get_or_insert_with(Pin::default).as_ref();
        budget::metered(cx, |cx| queue.poll_recv(node, cx))
    }
}

impl<T> Sink<T> for Sender<T> {
    type Error = SendError<()>;

    fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        let Sender { queue, sink } = self.get_mut();
        let node = sink.node.get_or_insert_with(Pin::default).as_ref();
        if !sink.reserved {
            if sink.closed
                || !ready!(budget::metered(cx, |cx| queue
                    .slots()
                    .poll_take(node, cx, 1)))
            {
                return Poll::Ready(Err(SendError(())));
            }
            queue.reserve();
            sink.reserved = true;
        }
        Poll::Ready(Ok(()))
    }

    fn start_send(self: Pin<&mut Self>, value: T) -> Result<(), Self::Error> {
        let Sender { queue, sink } = self.get_mut();
        assert!(
            std::mem::take(&mut sink.reserved),
            "`start_send` needs a successful `poll_ready` before it"
        );
        let heard = queue.receivers.get() > 0;
        queue.redeem(Some(value));
        if heard { Ok(()) } else { Err(SendError(())) }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.get_mut().release();
        Poll::Ready(Ok(()))
    }
}
