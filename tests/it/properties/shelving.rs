//! Turns that leave memory come back as they were, and take in what arrives later.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use spanwatch_model::{Batch, Reloaded, Shelf, Shelved, Shelving, Time, World};

use super::account::{self, assert_same};
use super::long_runs::{self, Trace};
use super::long_turns::TINY;
use super::{below, rounds, shuffled_with_repeats};
use crate::fixtures::{self, much_later};
use crate::screens::IS_IN_JOB;
use crate::script::Script;

#[derive(Default)]
pub struct CountingShelf {
    is_full: bool,
    puts: usize,
    pub reads: Arc<Reads>,
}

#[derive(Default)]
pub struct Reads {
    pub all: AtomicUsize,
    pub outside_jobs: AtomicUsize,
}

struct Bytes(Vec<u8>, Arc<Reads>);

impl Shelf for CountingShelf {
    fn put(&mut self, bytes: &[u8]) -> Option<Arc<dyn Shelved>> {
        self.puts += 1;
        if self.is_full { None } else { Some(Arc::new(Bytes(bytes.to_vec(), self.reads.clone()))) }
    }

    fn has_room(&self) -> bool {
        true
    }
}

impl Shelved for Bytes {
    fn read(&self) -> Vec<u8> {
        self.1.all.fetch_add(1, Ordering::Relaxed);
        self.1.outside_jobs.fetch_add(usize::from(!IS_IN_JOB.get()), Ordering::Relaxed);
        self.0.clone()
    }
}

pub fn shelve_all(world: &mut World, shelf: &mut CountingShelf) {
    world.shelve(Shelving { shelf, keep: 0, reloaded: Reloaded::Go });
}

fn parting_world() -> World {
    let mut world = account::priced_world();
    world.part_long_turns(TINY);
    world
}

fn check(arrivals: &[Batch], shelf: &mut CountingShelf, name: &str) {
    let mut shelving = parting_world();
    let mut holding = parting_world();
    for (count, batch) in arrivals.iter().enumerate() {
        // Sessions are open until the last step.
        let now = if count + 1 == arrivals.len() { much_later() } else { Time::MIN };
        holding.add(batch.clone(), None);
        shelving.add(batch.clone(), None);
        shelving.sessions(now);
        shelve_all(&mut shelving, shelf);
        let actual = account::of_world(&mut shelving, now);
        assert_same(&account::of_world(&mut holding, now), &actual, &format!("{name}, {count}"));
        shelve_all(&mut shelving, shelf);
    }
}

#[test]
fn shelving_every_turn_at_every_step_equals_never_shelving() {
    let mut shelf = CountingShelf::default();
    for view in fixtures::views() {
        let (mut batch, _) = fixtures::observe_paths(&view.inputs);
        for (round, mut rng) in rounds().take(2).enumerate() {
            if round > 0 {
                batch = shuffled_with_repeats(&batch, &mut rng);
            }
            let size = batch.len() / (3 + below(4, &mut rng)) + 1;
            let arrivals: Vec<Batch> = batch.chunks(size).map(<[_]>::to_vec).collect();
            check(&arrivals, &mut shelf, &view.name);
        }
    }
    assert!(shelf.puts > 1000, "{}", shelf.puts);
}

#[test]
fn the_parts_of_a_growing_turn_can_be_shelved_and_stay_whole_on_a_full_shelf() {
    for (is_full, mut rng) in [false, true].into_iter().zip(rounds()) {
        let mut shelf = CountingShelf { is_full, ..CountingShelf::default() };
        check(&long_runs::transcript(&mut rng), &mut shelf, "transcript");
        check(&long_runs::trace(Trace::AgentAskedAgain, &mut rng), &mut shelf, "trace");
        assert!(shelf.puts > 0);
    }
}

#[test]
fn a_sessions_totals_and_roots_need_nothing_from_the_shelf() {
    let mut shelf = CountingShelf::default();
    let mut world = parting_world();
    world.add(long_runs::transcript(&mut rounds().next().unwrap()).concat(), None);
    let before = world.sessions(much_later())[0].clone();
    shelve_all(&mut world, &mut shelf);
    let after = world.sessions(much_later())[0].clone();

    assert_eq!(after.totals, before.totals);
    assert_eq!(after.title(), Some("work until it is done"));
    assert_eq!(after.turns[1].version(), before.turns[1].version());
    assert_eq!(shelf.reads.all.load(Ordering::Relaxed), 0);
    assert_eq!(after.turns[1].node(1).key(), before.turns[1].node(1).key());
    assert_eq!(shelf.reads.all.load(Ordering::Relaxed), 1);
}

#[test]
fn the_task_list_needs_nothing_from_the_shelf_and_a_loaded_turn_is_not_written_again() {
    let mut script = Script::old();
    for number in 1..=3 {
        let task = json!({"subject": format!("task {number}")});
        script.prompt("go").used("TaskCreate", task, "created");
        script.amend("/toolUseResult", json!({"task": {"id": number.to_string()}})).reply("Done.");
    }
    let (mut world, mut shelf) = (World::default(), CountingShelf::default());
    world.add(long_runs::read(script.take()), None);
    world.sessions(much_later());
    shelve_all(&mut world, &mut shelf);
    let session = world.sessions(much_later())[0].clone();
    assert_eq!(session.tasks().unwrap().checklist.len(), 3);
    assert_eq!((shelf.puts, shelf.reads.all.load(Ordering::Relaxed)), (3, 0));

    let nodes = session.nodes().filter(|node| !node.is_open()).count();
    shelve_all(&mut world, &mut shelf);
    let session = world.sessions(much_later())[0].clone();
    assert_eq!(session.nodes().filter(|node| !node.is_open()).count(), nodes);
    assert_eq!((shelf.puts, shelf.reads.all.load(Ordering::Relaxed)), (3, 6));
}
