//! Tests of the built programs.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod blind;
mod bot;
mod buttons;
mod chaos;
mod clean;
mod control;
mod delivery;
mod doctor;
mod fleet;
mod fmt;
mod forecast;
mod gate;
mod health;
mod layout;
mod manual;
mod merge;
mod monitor;
mod phone;
mod post;
mod prices;
mod pulse;
mod real;
mod remote;
mod report;
mod runtimes;
mod search;
mod sessions;
mod store_database;
mod store_setting;
mod storm;
mod tail_limits;
mod tail_meaning;
mod tail_moved;
mod tail_once;
mod tail_wording;
mod tg;
mod tls;
mod upstream;
mod views;
mod wake;
mod watchdog;
mod wire;
