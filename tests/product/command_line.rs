use relaygrid::model::Dialect::Chat;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn exit_codes_follow_the_worst_cell() {
    let demo = demo();
    let home =
        Home::with_config(&rows(&demo, &["sound", "counts-from-one", "merges-calls", "bad-key"], &[Chat]));
    for (arguments, code) in [
        ("run --provider sound --provider counts-from-one", 0),
        ("", 1),
        ("run --provider sound --provider bad-key", 3),
        ("run --provider merges-calls --check fragments", 0),
        ("run --provider nobody", 2),
        ("run --check your-tools", 2),
        ("run --mcp", 2),
        ("--dry-run run", 2),
        ("run --output c.toml", 2),
    ] {
        assert_eq!(home.run(&format!("-c c.toml {arguments}")).code, code, "{arguments}");
    }
}

#[test]
fn without_a_terminal_the_demo_prints_results_and_progress_apart() {
    let ran = Home::new().run("demo --delay 0 --format json --check parallel --no-save");
    let report = ran.json();
    assert_eq!(
        (ran.code, &report["simulated"], report["providers"][0]["cells"].as_array().unwrap().len()),
        (1, &true.into(), 1)
    );
    assert!(ran.err.contains("merges-calls (chat) parallel: ✗ fail"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_first_run_says_what_to_do_and_never_loads_the_current_directory() {
    let (demo, home) = (demo(), Home::new());
    home.write("providers.toml", rows(&demo, &["sound"], &[Chat]));
    let ran = home.run("");
    assert_eq!((ran.code, demo.requests()), (2, 0));
    assert!(ran.err.contains("relaygrid init") && ran.err.contains("--config providers.toml"));

    assert_eq!((home.run("init").code, home.run("init").code), (0, 2));
    assert!(home.run("run --dry-run").out.contains("ACME_KEY is not set"));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_endpoint_needs_no_config_and_a_dry_run_sends_nothing() {
    let (demo, mut home) = (demo(), Home::new());
    home.variables.push(("MY_KEY", "sk-0123456789".into()));
    let arguments = format!(
        "run --url {} --model m --key-env MY_KEY --dialect Anthropic --repeat 2",
        demo.url("bearer-only")
    );
    let plan = home.run(&format!("{arguments} --dry-run")).out;
    assert!(plan.contains("/v1/messages  key from MY_KEY") && plan.contains("Up to 10 requests"), "{plan}");
    assert_eq!((demo.requests(), home.saved_runs().len()), (0, 0));
    assert!(home.run(&arguments).out.contains("✓ pass 2/2"));
}

#[test]
fn a_report_that_cannot_be_written_goes_to_standard_output() {
    let home = Home::new();
    let ran = home.run("demo --delay 0 --provider sound --output missing/report.md");
    assert!(
        ran.code == 2
            && ran.out.starts_with("# Tool calling")
            && ran.err.contains("cannot write missing/report.md")
    );
    assert_eq!(home.run("demo --delay 0 --provider sound --output report.xml").out, "");
    assert!(
        home.read("report.xml").contains("tests=\"12\" skipped=\"0\" failures=\"0\""),
        "{}",
        home.read("report.xml")
    );
}

#[test]
fn closed_pipes_do_not_change_the_outcome() {
    let home = Home::new();
    let mut child =
        home.command(Home::BINARY).args(["demo", "--delay", "50", "--provider", "sound"]).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!((child.wait().unwrap().code(), home.saved_runs().len()), (Some(0), 1));
}

#[test]
fn completions_know_the_checks() {
    assert!(Home::new().run("completions bash").out.contains("round-trip fragments parallel"));
}
