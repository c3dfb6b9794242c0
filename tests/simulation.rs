//! The real follower, planner and outbox, with queues for pipes and a number for the clock.
//!
//! Nothing sleeps, so a failing seed fails again: `SEEDS=17..18 cargo test --test simulation`.

mod support;

mod simulation {
    mod faults;
    mod network;
    mod seeded;
    mod stages;
    mod writer;
}
