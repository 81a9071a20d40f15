//! The run as JUnit XML: a suite for each row, a case for each cell.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::model::{CheckId, Finding, Run, Status};
use crate::text::visible;
use crate::verdict::Verdicts;
use crate::wording::{self, plain};

pub fn render(run: &Run, verdicts: &Verdicts) -> String {
    let mut report = Report::new("relaygrid");
    for (row, verdict) in run.rows.iter().zip(verdicts.iter()) {
        let name = visible(&wording::row_title(row)).into_owned();
        let mut suite = TestSuite::new(&name);
        suite.add_property((
            "conclusion",
            &*visible(&wording::conclusion(&verdict.conclusion)),
        ));
        suite.add_test_cases(row.cells.iter().map(|cell| {
            let findings = cell.deciding().map_or(&[][..], |attempt| &attempt.findings);
            case(
                &name,
                cell.check.as_str(),
                cell.status(),
                findings,
                Some(&cell.check),
                cell.total_ms(),
            )
        }));
        report.add_test_suite(suite);
    }
    if !run.servers.is_empty() {
        let mut suite = TestSuite::new("MCP servers");
        suite.add_test_cases(run.servers.iter().map(|s| {
            case(
                "MCP servers",
                &s.name,
                s.status,
                &s.findings,
                None,
                s.total_ms,
            )
        }));
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to a String cannot fail")
}

fn case(
    suite: &str,
    name: &str,
    status: Option<Status>,
    findings: &[Finding],
    check: Option<&CheckId>,
    ms: Option<u32>,
) -> TestCase {
    let explanation: String = findings
        .iter()
        .map(|finding| plain(finding, check))
        .collect();
    let mut outcome = match status {
        Some(Status::Pass | Status::Warn) => TestCaseStatus::success(),
        Some(Status::Skipped) => TestCaseStatus::skipped(),
        Some(Status::Fail) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Some(Status::Inconclusive) | None => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    if let Some(first) = findings.first() {
        outcome
            .set_message(&*visible(&first.title))
            .set_type(&*visible(first.code.as_str()))
            .set_description(&explanation);
    }
    let mut case = TestCase::new(&*visible(name), outcome);
    case.set_classname(suite)
        .set_time(Duration::from_millis(ms.unwrap_or(0).into()));
    if status.is_some_and(Status::worked) && !explanation.is_empty() {
        case.set_system_out(explanation);
    }
    case
}
