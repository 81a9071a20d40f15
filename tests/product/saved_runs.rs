#[cfg(unix)]
use std::io::{BufRead, BufReader};
use std::process::Child;

use relaygrid::testing::demo::Demo;
use serde_json::{Value, json};

use crate::support::*;

/// Written by the first release. It must open, whole, in every later one.
const VERSION_1: &str = include_str!("../fixtures/run-v1.json");

/// Only an object's fields may have grown.
fn assert_holds(new: &Value, old: &Value) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (name, value) in old {
                assert_holds(&new[name], value);
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (new, old) in new.iter().zip(old) {
                assert_holds(new, old);
            }
        }
        _ => assert_eq!(new, old),
    }
}

#[test]
fn a_run_of_format_version_1_opens_whole() {
    let home = Home::new();
    home.write("old.json", VERSION_1);
    // These are derived by rules and wording that may improve.
    let mut stored: Value = serde_json::from_str(VERSION_1).unwrap();
    for row in stored["providers"].as_array_mut().unwrap() {
        for derived in ["conclusion", "rank", "speed", "clients"] {
            row.as_object_mut().unwrap().remove(derived);
        }
    }
    assert_holds(&home.run("report old.json --format json").json(), &stored);
    assert!(
        home.run("report old.json --format markdown")
            .out
            .contains(r#"{"city": "Beijing"}{"city": "Shanghai"}"#)
    );
}

#[test]
fn a_client_of_a_later_release_damages_no_file() {
    let mut report: Value = serde_json::from_str(VERSION_1).unwrap();
    report["ranked_for"] = json!(["later", "codex"]);
    report["providers"][0]["cells"][0]["traffic"] = json!({
        "client": "later", "sound": 1, "failed": 0, "inconclusive": 0, "set_aside": 0,
        "round_trips": 1, "repeated": [], "input_tokens": 0, "output_tokens": 0,
    });
    let run = relaygrid::testing::format::parse(report.to_string().as_bytes()).unwrap();
    assert_eq!(run.clients, [relaygrid::testing::model::Client::Codex]);
    assert_eq!(run.rows[0].traffic().unwrap().client, None);
}

#[test]
fn the_saved_run_is_the_json_report_and_instances_do_not_collide() {
    let home = Home::new();
    let start = || {
        home.command(Home::BINARY)
            .args("demo --delay 0 --provider sound --format json".split(' '))
            .spawn()
            .unwrap()
    };
    let mut printed = [start(), start()]
        .map(|child| String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap());
    home.run("demo --delay 0 --provider sound --no-save");
    let mut saved: Vec<_> = home
        .saved_runs()
        .iter()
        .map(|path| home.read(path))
        .collect();
    printed.sort();
    saved.sort();
    assert_eq!(saved, printed);
}

#[test]
fn damaged_and_newer_files_are_named_and_do_not_hide_the_rest() {
    let home = Home::new();
    home.run("demo --delay 0 --provider sound");
    let good = home.saved_runs().remove(0);
    let (cut, newer) = (
        good.replace(".json", "-cut.json"),
        good.replace(".json", "-newer.json"),
    );
    home.write(&cut, &VERSION_1.as_bytes()[..2000]);
    home.write(
        &newer,
        VERSION_1.replace("\"schema_version\": 1", "\"schema_version\": 2"),
    );
    let listing = home.run("history");
    assert!(
        listing.code == 0
            && listing.out.lines().count() == 1
            && listing
                .out
                .contains("4 rows (4 pass), 20 requests, simulated")
    );
    assert!(
        listing.err.contains("-cut.json: it is damaged")
            && listing.err.contains("-newer.json: it has format version 2")
    );
    assert_eq!(
        (home.read(&cut).len(), home.saved_runs()),
        (2000, vec![good])
    );
    home.write("cut.json", &VERSION_1.as_bytes()[..2000]);
    assert_eq!(home.run("report cut.json").code, 2);
}

#[test]
fn an_older_run_is_never_opened_in_place_of_a_damaged_latest() {
    let home = Home::new();
    for _ in 0..3 {
        home.run("demo --delay 0 --provider sound");
    }
    let [newest, middle, oldest] = &home.saved_runs()[..] else {
        panic!("three runs were saved")
    };
    home.write(oldest, &home.read(oldest)[..2000]);
    assert_eq!(home.run("report").code, 0);
    for damaged in [&home.read(newest)[..2000], ""] {
        home.write(newest, damaged);
        let ran = home.run("report");
        assert!(
            ran.code == 2 && ran.err.contains(newest) && ran.err.contains(middle),
            "{}",
            ran.err
        );
    }
}

/// Its first row ends, and its second never gets an answer.
fn start_a_run_that_half_ends(demo: &Demo) -> (Home, Child) {
    let silent = Mock::new(|_, stream| std::io::Read::read(stream, &mut [0]).map(drop));
    let config = provider("quick", &demo.url("sound"), "") + &provider("silent", &silent.url, "");
    let home = Home::with_config(&config);
    let child = home
        .command(Home::BINARY)
        .args("run -c c.toml --check fragments".split(' '))
        .spawn()
        .unwrap();
    (home, child)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_is_killed_keeps_the_rows_that_had_ended() {
    let demo = demo();
    let (home, mut child) = start_a_run_that_half_ends(&demo);
    wait_for(|| !home.saved_runs().is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    let saved = home.run("report --format json").json();
    assert_eq!(saved["providers"][0]["status"], "pass");
    assert_eq!(
        saved["providers"][1]["cells"][0]["findings"][0]["code"],
        "interrupted"
    );
}

#[test]
fn a_run_that_cannot_be_saved_is_still_reported() {
    let home = Home::new();
    [".local", "Library", "relaygrid"]
        .iter()
        .for_each(|name| home.write(name, "a file where a directory should be"));
    let ran = home.run("demo --delay 0 --provider sound");
    assert!(
        ran.code == 0 && ran.out.contains("4 pass") && ran.err.contains("the run was not saved")
    );
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn an_interrupted_run_is_saved_and_exits_130() {
    let demo = demo();
    let (home, mut child) = start_a_run_that_half_ends(&demo);
    BufReader::new(child.stderr.take().unwrap())
        .lines()
        .find(|line| line.as_ref().unwrap().contains("[1/2]"));
    home.command("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .output()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let saved: Value = serde_json::from_str(&home.read(&home.saved_runs()[0])).unwrap();
    assert_eq!(saved["providers"][0]["status"], "pass");
    assert_eq!(
        saved["providers"][1]["cells"][0]["findings"][0]["code"],
        "interrupted"
    );
}
