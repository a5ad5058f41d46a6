//! One end of a two-way protocol, as a stage: a handshake that holds requests back, a heartbeat,
//! and metrics that are dropped rather than slow anything down.
//!
//! Run it with `cargo run --example stages`. The clock is virtual, so it ends at once.

use std::time::Duration;

use rondel::channel::{Receiver, Sender, bounded};
use rondel::promise::Error;
use rondel::stage::{self, Overflow, Stage};
use rondel::{Clock, Executor, sleep, spawn, time};

const REQUESTS: u32 = 20;

#[derive(Debug, PartialEq)]
enum Frame {
    Hello,
    Welcome,
    Ping,
    Pong,
    Data(u32),
}

#[derive(Debug, Default)]
struct Session {
    unanswered: u32,
    requests_ended: bool,
    pings: u32,
    pongs: u32,
}

struct Ports {
    requests: Receiver<u32>,
    replies: Sender<u32>,
    incoming: Receiver<Frame>,
    outgoing: Sender<Frame>,
    metrics: Sender<String>,
}

fn client(ports: Ports) -> Stage<Session, String> {
    let stage = Stage::fallible("client", Session::default());
    let outgoing = stage.outlet("outgoing", ports.outgoing);
    let replies = stage.outlet("replies", ports.replies);
    let metrics = stage.outlet("metrics", ports.metrics);

    let greeting = stage.after("greeting", Duration::ZERO);
    let wire = greeting.link(&outgoing);
    greeting.on_tick(move |_| wire.push(Frame::Hello));

    // Requests wait in their channel until the peer has said welcome.
    let requests = stage.input("requests", ports.requests);
    let handshake = requests.stopper("handshake");
    let wire = requests.link(&outgoing);
    requests
        .on_end(|cx| {
            cx.state.requests_ended = true;
            if cx.state.unanswered == 0 {
                cx.stage.complete();
            }
        })
        .on_item(move |cx, number| {
            cx.state.unanswered += 1;
            wire.push(Frame::Data(number));
        });

    let incoming = stage.input("incoming", ports.incoming);
    let reply = incoming.buffered(&replies, 4, Overflow::Backpressure);
    let metric = incoming.buffered(&metrics, 2, Overflow::DropHead);
    incoming
        .on_end(|_| Err(Error::Rejected("the peer hung up".to_owned())))
        .on_item(move |cx, frame| {
            metric.push(format!("{frame:?} at {:?}", elapsed()));
            match frame {
                Frame::Welcome => handshake.lift(),
                Frame::Pong => cx.state.pongs += 1,
                Frame::Data(number) if cx.state.unanswered > 0 => {
                    cx.state.unanswered -= 1;
                    reply.push(number);
                }
                _ => return Err(format!("the peer sent {frame:?} out of turn").into()),
            }
            if cx.state.requests_ended && cx.state.unanswered == 0 {
                cx.stage.complete();
            }
            Ok(())
        });

    let heartbeat = stage.every("heartbeat", Duration::from_secs(1));
    let wire = heartbeat.link(&outgoing);
    heartbeat.on_tick(move |cx| {
        if cx.state.pings - cx.state.pongs >= 3 {
            return Err("the peer has missed three heartbeats".to_owned().into());
        }
        cx.state.pings += 1;
        wire.push(Frame::Ping);
        Ok(())
    });
    stage
}

/// The other end. It squares numbers, and takes `delay` over each frame.
async fn peer(frames: Receiver<Frame>, answers: Sender<Frame>, delay: Duration) {
    while let Some(frame) = frames.recv().await {
        sleep(delay).await;
        let answer = match frame {
            Frame::Hello => Frame::Welcome,
            Frame::Ping => Frame::Pong,
            Frame::Data(number) => Frame::Data(number * number),
            Frame::Welcome | Frame::Pong => continue,
        };
        if answers.send(answer).await.is_err() {
            return;
        }
    }
}

fn elapsed() -> Duration {
    time::now() - time::Instant::ZERO
}

/// Sends the requests to a peer, and gives the ended stage and the replies.
async fn talk(delay: Duration) -> Result<(Stage<Session, String>, Vec<u32>), Error<String>> {
    let ((request_tx, requests), (replies, reply_rx)) = (bounded(4), bounded(4));
    let ((incoming_tx, incoming), (outgoing, outgoing_rx)) = (bounded(4), bounded(4));
    let (metrics, metric_rx) = bounded(1);

    stage::source("questions", 1..=REQUESTS, request_tx).detach();
    let answers = stage::sink("answers", reply_rx, Vec::new(), Vec::push);
    spawn(peer(outgoing_rx, incoming_tx, delay));
    spawn(async move {
        while let Some(metric) = metric_rx.recv().await {
            println!("metric: {metric}");
            sleep(Duration::from_secs(1)).await;
        }
    });

    let stage = client(Ports {
        requests,
        replies,
        incoming,
        outgoing,
        metrics,
    });
    let session = stage.start().await?;
    println!("ended at {:?}: {session:?}", elapsed());
    let answers = answers
        .await
        .map_err(|error| error.map(|never| match never {}))?;
    Ok((stage, answers))
}

fn main() -> Result<(), Error<String>> {
    let executor = Executor::with_clock(Clock::Virtual);
    let (stage, answers) = executor.block_on(talk(Duration::from_millis(150)))?;
    println!("answers: {answers:?}\n\n{}", stage.mermaid());
    for link in stage.counters() {
        println!("{link}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_is_answered_and_only_metrics_are_dropped() {
        let executor = Executor::with_clock(Clock::Virtual);
        let (stage, answers) = executor.block_on(talk(Duration::from_millis(150))).unwrap();
        assert_eq!(answers, Vec::from_iter((1..=REQUESTS).map(|n| n * n)));
        for link in stage.counters() {
            assert!(link.sent > 0, "{link}");
            assert_eq!(link.dropped > 0, link.name.ends_with("metrics"), "{link}");
        }
    }

    #[test]
    fn a_silent_peer_fails_the_stage() {
        let outcome = Executor::with_clock(Clock::Virtual).block_on(talk(Duration::MAX));
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("three heartbeats")
        );
    }
}
