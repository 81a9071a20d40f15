//! Times the real binary through each interface, on loopback: `cargo bench`, or `cargo bench -- relays`
//! for one group. It reads `/proc`, so it runs on Linux only.

#[cfg(target_os = "linux")]
mod commands;
#[cfg(target_os = "linux")]
mod dashboard;
#[cfg(target_os = "linux")]
mod long_replies;
#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod relays;
#[cfg(target_os = "linux")]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/product/support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
fn main() {
    rlimit::increase_nofile_limit(16_384).unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let _context = runtime.enter();
    let chosen: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    for (name, group) in [
        ("relays", relays::run as fn()),
        ("dashboard", dashboard::run),
        ("commands", commands::run),
        ("long", long_replies::run),
    ] {
        if chosen.is_empty() || chosen.iter().any(|each| each == name) {
            println!("\n{name}");
            group();
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("The benchmarks run on Linux only.");
}
