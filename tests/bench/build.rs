//! A clean `make`, with the crates already downloaded.

use std::process::Command;
use std::time::Instant;

use crate::support::PROJECT;

pub fn run() {
    let target = tempfile::tempdir().unwrap();
    let mut make = Command::new("make");
    make.current_dir(PROJECT);
    make.env("CARGO_TARGET_DIR", target.path());
    let began = Instant::now();
    let built = make.output().unwrap();
    let complaints = String::from_utf8_lossy(&built.stderr);
    assert!(built.status.success(), "{complaints}");
    println!("a clean make: {:.0?}", began.elapsed());
}
