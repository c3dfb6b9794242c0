//! `make bench`: the figures in oc(7). Linux only, since it reads /proc. Arguments choose the parts.

#[path = "../support/mod.rs"]
mod support;

mod build;
mod fleet;
mod generate;
mod live;
mod measure;
mod press;
mod soak;
mod stream;

fn main() {
    let parts: [(&str, fn()); 10] = [
        ("stream", stream::throughput),
        ("year", stream::year),
        ("list", stream::listing),
        ("latency", live::latency),
        ("press", press::run),
        ("scale", live::scale),
        ("burst", live::burst),
        ("fleet", fleet::run),
        ("soak", soak::run),
        ("build", build::run),
    ];
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    for (name, run) in parts {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!("== {name}");
            run();
        }
    }
}
