use relaygrid::testing::model::Dialect::Chat;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn exit_codes_follow_the_worst_cell() {
    let demo = demo();
    let home = Home::with_config(&rows(
        &demo,
        &["sound", "counts-from-one", "merges-calls", "bad-key"],
        &[Chat],
    ));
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
        assert_eq!(
            home.run(&format!("-c c.toml {arguments}")).code,
            code,
            "{arguments}"
        );
    }
}

#[test]
fn without_a_terminal_the_demo_prints_results_and_progress_apart() {
    let ran = Home::new().run("demo --delay 0 --format json --check parallel --no-save");
    let report = ran.json();
    assert_eq!(
        (
            ran.code,
            &report["simulated"],
            report["providers"][0]["cells"].as_array().unwrap().len()
        ),
        (1, &true.into(), 1)
    );
    assert!(
        ran.err
            .contains("merges-calls (simulated-model, chat) parallel: ✗ fail")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_first_run_says_what_to_do_and_never_loads_the_current_directory() {
    let (demo, home) = (demo(), Home::new());
    home.write("providers.toml", rows(&demo, &["sound"], &[Chat]));
    let ran = home.run("");
    assert_eq!((ran.code, demo.requests()), (2, 0));
    assert!(ran.err.contains("relaygrid init") && ran.err.contains("--config providers.toml"));

    assert_eq!((home.run("init").code, home.run("init").code), (0, 2));
    assert!(
        home.run("run --dry-run")
            .out
            .contains("ACME_KEY is not set")
    );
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
    assert!(
        plan.contains("/v1/messages  key from MY_KEY") && plan.contains("Up to 10 requests"),
        "{plan}"
    );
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
    assert_eq!(
        home.run("demo --delay 0 --provider sound --output report.xml")
            .out,
        ""
    );
    assert!(
        home.read("report.xml")
            .contains("tests=\"12\" skipped=\"0\" failures=\"0\""),
        "{}",
        home.read("report.xml")
    );
}

#[cfg(unix)]
#[test]
fn a_report_that_does_not_fit_the_disk_leaves_the_earlier_one_whole() {
    use std::os::unix::fs::PermissionsExt;

    let home = Home::new();
    home.write("report.json", "earlier");
    std::fs::set_permissions(home.path("report.json"), PermissionsExt::from_mode(0o640)).unwrap();
    let arguments = "demo --delay 0 --provider sound --no-save --output report.json";
    let script = format!(
        "trap '' XFSZ; ulimit -f 8; exec {} {arguments}",
        Home::BINARY
    );
    let output = home.command("sh").args(["-c", &script]).output().unwrap();
    assert_eq!(
        (output.status.code(), home.read("report.json").as_str()),
        (Some(2), "earlier")
    );
    assert!(output.stdout.ends_with(b"}\n"));
    assert_eq!(home.path("").read_dir().unwrap().count(), 1);

    assert_eq!(home.run(arguments).code, 0);
    assert!(home.read("report.json").ends_with("}\n"));
    assert_eq!(
        home.path("report.json")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}

#[test]
fn model_and_dialect_choose_rows_and_what_cannot_apply_is_refused() {
    let both = "dialect = ['chat', 'messages']";
    let home =
        Home::with_config(&provider("a", "localhost:9", both).replace("\"m\"", "['one', 'two']"));
    for (options, rows) in [
        ("--model two", "2 rows"),
        ("--model two --dialect anthropic", "for 1 row,"),
    ] {
        assert!(
            home.run(&format!("run -c c.toml --dry-run {options}"))
                .out
                .contains(rows),
            "{options}"
        );
    }
    for (arguments, cause) in [
        (
            "run -c c.toml --model three",
            "no chosen row has the model three; there are one, two",
        ),
        (
            "run -c c.toml --dialect gemini",
            "no chosen row has the API gemini",
        ),
        (
            "run -c c.toml --model one --key-env KEY",
            "--key-env needs --url",
        ),
        (
            "-c c.toml run --url localhost:9 --model one",
            "takes no --config",
        ),
        ("run --url localhost:9", "No connection could be made"),
        ("demo -c c.toml", "takes no --config"),
        ("demo --serve --provider sound", "--serve runs no checks"),
    ] {
        let ran = home.run(arguments);
        assert!(
            ran.code == 2 && ran.err.contains(cause),
            "{arguments}: {}",
            ran.err
        );
    }
}

#[test]
fn closed_pipes_do_not_change_the_outcome() {
    let home = Home::new();
    let mut child = home
        .command(Home::BINARY)
        .args(["demo", "--delay", "50", "--provider", "sound"])
        .spawn()
        .unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(
        (child.wait().unwrap().code(), home.saved_runs().len()),
        (Some(0), 1)
    );
}

#[test]
fn completions_know_the_checks() {
    assert!(
        Home::new()
            .run("completions bash")
            .out
            .contains("round-trip fragments parallel")
    );
}
