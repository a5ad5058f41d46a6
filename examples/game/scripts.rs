//! What each entity does, as coroutines. They reach the world through `with`, between waits.

use std::time::Duration;

use rondel::channel::{Receiver, Sender};
use rondel::time::interval;
use rondel::{Group, next_frame, random_u64, select, sleep, spawn_named, with};

use crate::world::{Entity, HEIGHT, Kind, Point, WIDTH, World};

const FIREFLIES: u32 = 4000;
const HIVES: u32 = 60;
const WASP_SIGHT: i32 = 18;
const CLAP_RADIUS: i32 = 16;

/// What the player can do.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Command {
    Move(Point),
    Clap,
}

fn below(bound: i32) -> i32 {
    (random_u64() % bound as u64) as i32
}

fn anywhere() -> Point {
    Point {
        x: below(WIDTH),
        y: below(HEIGHT),
    }
}

fn any_step() -> Point {
    Point {
        x: below(3) - 1,
        y: below(3) - 1,
    }
}

/// Sleeps for between `least` and twice that many milliseconds.
async fn linger(least: u64) {
    sleep(Duration::from_millis(least + random_u64() % least)).await;
}

fn edit<R>(id: usize, change: impl FnOnce(&mut Entity) -> R) -> R {
    with(|world: &mut World| change(&mut world.entities[id]))
}

/// Adds an entity, and starts the scripts of its kind.
fn add(world: &mut World, kind: Kind, at: Point) {
    let id = world.entities.insert(Entity {
        kind,
        at,
        scripts: Group::new(),
    });
    let scripts = &world.entities[id].scripts;
    match kind {
        Kind::Firefly { .. } => {
            scripts.spawn_named("drift", wander(id, 500));
            scripts.spawn_named("blink", blink(id))
        }
        Kind::Wasp { .. } => {
            scripts.spawn_named("hunt", hunt(id));
            scripts.spawn_named("age", age(id))
        }
        Kind::Hive => scripts.spawn_named("breed", breed(at)),
        Kind::Shockwave { .. } => scripts.spawn_named("spread", spread(id, at)),
    };
}

/// Fills the meadow, and starts the player's script.
pub fn populate(world: &mut World, commands: Receiver<Command>) {
    for _ in 0..FIREFLIES {
        add(world, Kind::Firefly { lit: below(3) == 0 }, anywhere());
    }
    for _ in 0..HIVES {
        let at = anywhere();
        add(world, Kind::Hive, at);
        (0..3).for_each(|_| add(world, Kind::Wasp { angry: false }, at));
    }
    spawn_named("player", obey(commands));
    spawn_named("net", catch());
}

async fn wander(id: usize, pace: u64) {
    loop {
        linger(pace).await;
        edit(id, |entity| entity.at = entity.at.moved(any_step()));
    }
}

async fn blink(id: usize) {
    loop {
        let lit = edit(id, |firefly| firefly.kind == Kind::Firefly { lit: true });
        linger(if lit { 1200 } else { 2400 }).await;
        edit(id, |firefly| firefly.kind = Kind::Firefly { lit: !lit });
    }
}

async fn breed(at: Point) {
    linger(2000).await;
    // With `catch_up`, a long frame costs no wasps.
    let mut brood = interval(Duration::from_secs(5)).catch_up();
    loop {
        with(|world| add(world, Kind::Wasp { angry: false }, at));
        brood.tick().await;
    }
}

async fn age(id: usize) {
    linger(15_000).await;
    with(|world: &mut World| world.entities.remove(id));
}

/// Wanders until the player is near, gives a warning, gives chase, and then rests.
async fn hunt(id: usize) {
    loop {
        select! {
            () = wander(id, 120) => {}
            () = spot_player(id) => {}
        }
        edit(id, |wasp| wasp.kind = Kind::Wasp { angry: true });
        linger(500).await;
        select! {
            () = reach_player(id) => break,
            () = linger(1500) => {}
        }
        edit(id, |wasp| wasp.kind = Kind::Wasp { angry: false });
        linger(1500).await;
    }
    with(|world: &mut World| {
        world.jar = 0;
        world.stings += 1;
        world.entities.remove(id);
    });
}

async fn spot_player(id: usize) {
    while with(|world: &mut World| world.entities[id].at.distance(world.player)) > WASP_SIGHT {
        linger(200).await;
    }
}

async fn reach_player(id: usize) {
    let fly = |world: &mut World| {
        let at = &mut world.entities[id].at;
        *at = at.moved(at.step_towards(world.player));
        *at == world.player
    };
    while !with(fly) {
        linger(80).await;
    }
}

/// Grows by a column every other frame, and destroys the wasps that it reaches.
async fn spread(id: usize, centre: Point) {
    for radius in 1..=CLAP_RADIUS {
        with(|world: &mut World| {
            world.entities[id].kind = Kind::Shockwave { radius };
            world.remove_where(|entity| {
                matches!(entity.kind, Kind::Wasp { .. }) && entity.at.distance(centre) <= radius
            });
        });
        next_frame().await;
        next_frame().await;
    }
    with(|world: &mut World| world.entities.remove(id));
}

async fn obey(commands: Receiver<Command>) {
    while let Some(command) = commands.recv().await {
        with(|world: &mut World| match command {
            Command::Move(step) => world.player = world.player.moved(step),
            Command::Clap if world.can_clap => {
                world.can_clap = false;
                add(world, Kind::Shockwave { radius: 0 }, world.player);
                spawn_named("recover", async {
                    sleep(Duration::from_secs(2)).await;
                    with(|world: &mut World| world.can_clap = true);
                });
            }
            Command::Clap => {}
        });
    }
}

/// Puts the lit fireflies beside the player in the jar. As many hatch elsewhere.
async fn catch() {
    loop {
        next_frame().await;
        with(|world: &mut World| {
            let player = world.player;
            let caught = world.remove_where(|entity| {
                entity.kind == Kind::Firefly { lit: true } && entity.at.distance(player) <= 2
            });
            (0..caught).for_each(|_| add(world, Kind::Firefly { lit: false }, anywhere()));
            world.jar += caught;
            world.best = world.best.max(world.jar);
        });
    }
}

/// Plays when nobody else does: walks a while in any direction, and claps.
pub async fn autopilot(commands: Sender<Command>) {
    loop {
        let walk = std::iter::repeat_n(Command::Move(any_step()), 30);
        for command in walk.chain([Command::Clap]) {
            linger(60).await;
            if commands.send(command).await.is_err() {
                return;
            }
        }
    }
}
