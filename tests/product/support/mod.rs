mod home;
mod mock;
pub mod screen;
mod simulation;
#[cfg(unix)]
mod terminal;
mod watchdog;

use std::path::Path;
use std::time::Duration;

use relaygrid::testing::checks::{CHECKS, Suite};
use relaygrid::testing::config::Config;
use relaygrid::testing::demo::{Demo, Pace};
use relaygrid::testing::engine::{Plan, Session};
use relaygrid::testing::model::{Capture, Cell, Dialect, RequestFacts, Row, RowId, Run, Status};
use relaygrid::testing::report::bug;
use relaygrid::testing::verdict::{RowVerdict, Verdicts};

pub use home::Home;
pub use mock::{BEIJING, Mock, Seen, chunk, head, reply, streamed_call};
pub use simulation::{Fate, Sent, simulate, simulated_row};

#[cfg(unix)]
pub use terminal::Terminal;

pub const CORE: &[&str] = &["round-trip", "fragments", "parallel"];

pub fn demo() -> Demo {
    Demo::start(0, Pace::Fixed(Duration::ZERO)).unwrap()
}

/// One row for each of the demo's relays in these dialects.
pub fn rows(demo: &Demo, relays: &[&str], dialects: &[Dialect]) -> String {
    relays
        .iter()
        .map(|relay| demo.provider(relay, relay, dialects))
        .collect()
}

pub fn provider(name: &str, url: &str, more: &str) -> String {
    format!("[[provider]]\nname = {name:?}\nbase_url = {url:?}\nmodel = \"m\"\n{more}\n")
}

pub fn parse(config: &str) -> Config {
    watchdog::arm();
    Config::parse(config, Path::new("test.toml"), &|_| None).unwrap()
}

pub fn up_to(suite: Suite) -> Vec<&'static str> {
    CHECKS
        .iter()
        .filter(|check| check.suite <= suite)
        .map(|check| check.id.as_str())
        .collect()
}

pub fn plan(checks: &[&str], repeat: usize) -> Plan {
    let checks = CHECKS
        .iter()
        .copied()
        .filter(|check| checks.contains(&check.id.as_str()));
    Plan::new(checks, repeat)
}

pub fn session(config: &str, checks: &[&str], repeat: usize) -> Session {
    Session::new(parse(config), plan(checks, repeat))
}

pub fn row_id(run: &Run, number: usize) -> RowId {
    run.row_ids().nth(number).unwrap()
}

pub fn cell<'a>(row: &'a Row, check: &str) -> &'a Cell {
    row.cells
        .iter()
        .find(|cell| cell.check.as_str() == check)
        .unwrap()
}

/// The row's conclusion, as the reports word it.
#[track_caller]
pub fn assert_judged(body: Vec<u8>, facts: &RequestFacts, status: Status, code: &str) {
    let capture = Capture {
        body,
        ..Capture::default()
    };
    let judgement = relaygrid::testing::diagnose::judge(&capture, facts);
    let first = judgement
        .findings
        .first()
        .map_or("", |finding| finding.code.as_str());
    assert_eq!(
        (judgement.status(), first),
        (status, code),
        "{:#?}",
        judgement.findings
    );
}

pub fn conclusion(row: &Row) -> String {
    relaygrid::testing::wording::conclusion(&RowVerdict::of(row).conclusion)
}

pub async fn finish(session: &mut Session) {
    while session.is_running() {
        session.next().await;
    }
}

pub async fn run_repeated(config: &str, checks: &[&str], repeat: usize) -> Run {
    let mut session = session(config, checks, repeat);
    session.start();
    finish(&mut session).await;
    session.run
}

pub async fn run(config: &str, checks: &[&str]) -> Run {
    run_repeated(config, checks, 1).await
}

/// For what another process does in its own time.
pub fn wait_for(mut is_done: impl FnMut() -> bool) {
    for _ in 0..600 {
        if is_done() {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    panic!("it did not happen within a minute");
}

/// The status and the deciding code.
pub fn verdict(cell: &Cell) -> (Status, &str) {
    (
        cell.status().unwrap(),
        cell.finding().map_or("", |finding| finding.code.as_str()),
    )
}

/// By the number of the row.
pub fn ranks(run: &Run) -> Vec<usize> {
    let standings = Verdicts::of(run).standings_by_row(run, &[]);
    standings.iter().map(|standing| standing.rank).collect()
}

/// The one that `b` gives on this cell.
pub fn bug_report(run: &Run, row: usize, column: usize) -> Option<String> {
    let chosen = bug::Chosen {
        row: row_id(run, row),
        column,
        attempt: Some(&run.rows[row].cells[column].attempts[0]),
    };
    bug::render(run, chosen)
}
