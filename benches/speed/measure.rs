use std::process::Stdio;
use std::time::{Duration, Instant};

use relaygrid::testing::demo::{Demo, Pace};
use relaygrid::testing::model::Dialect;
use strum::VariantArray;

use crate::support::Home;

pub const DELAY: Duration = Duration::from_millis(300);

pub fn slow_demo() -> Demo {
    Demo::start(0, Pace::Fixed(DELAY)).unwrap()
}

/// Rows that take turns at these relays and at the four dialects, each with a key of its own.
pub fn fleet(demo: &Demo, rows: usize, relays: &[&str]) -> String {
    let row = |n: usize| {
        demo.provider(
            &format!("relay-{n}"),
            relays[n % relays.len()],
            &[Dialect::VARIANTS[n % 4]],
        )
    };
    (0..rows).map(row).collect()
}

pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// The median time and the largest peak memory of five runs. Standard output is left in `out`.
pub fn cost(home: &Home, before: &str, arguments: &str) -> Cost {
    // A child's peak starts at its parent's, so a small parent takes the measure.
    let script = format!(
        "{before} exec /usr/bin/time -q -o peak -f %M {} {arguments} >out",
        Home::BINARY
    );
    let (mut times, mut peak) = (Vec::new(), 0.0_f64);
    for _ in 0..5 {
        let started = Instant::now();
        let status = home
            .command("sh")
            .args(["-c", &script])
            .stderr(Stdio::null())
            .status()
            .unwrap();
        times.push(started.elapsed().as_secs_f64());
        assert!(
            matches!(status.code(), Some(0 | 1)),
            "{script}: {status} (is GNU time installed?)"
        );
        peak = peak.max(home.read("peak").trim().parse().unwrap());
    }
    Cost {
        seconds: percentile(&mut times, 50),
        megabytes: peak * 1024.0 / 1e6,
    }
}

pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

/// User and system time so far, to the kernel's 10 ms.
pub fn cpu_seconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    stat.rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}
