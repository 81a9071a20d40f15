//! How much a row's core checks leave for the others to build on.

use super::conclusion::is_limit;
use crate::checks::{self, Ability, Check};
use crate::model::{Blame, Cell, CheckId, Finding, Row, Status};

pub struct Shortfall<'a> {
    pub ability: Ability,
    pub check: &'a CheckId,
    pub finding: &'a Finding,
}

/// None if the core checks doom nothing. One that has passed once is no obstacle, whatever else it did.
pub fn shortfall(row: &Row) -> Option<Shortfall<'_>> {
    let core: Vec<_> = row
        .cells
        .iter()
        .filter(|cell| checks::find(&cell.check).is_some_and(Check::is_core))
        .collect();
    let any_passed = core.iter().any(|cell| cell.passed() > 0);
    let accepts_tools = any_passed || core.iter().any(|cell| got_a_reply(cell));
    let shortfalls = core
        .into_iter()
        .filter(|cell| cell.passed() == 0)
        .filter_map(|cell| {
            let finding = cell.finding()?;
            let ability = match finding.status {
                _ if !accepts_tools => Ability::Nothing,
                Status::Inconclusive if finding.blame == Blame::Account => Ability::Nothing,
                // Whatever else kept one check from its end while another passed was a passing matter.
                Status::Inconclusive if any_passed => return None,
                _ if !is_limit(finding) => Ability::AcceptsTools,
                _ if finding.blame == Blame::Gateway => Ability::CompletesTrips,
                _ => Ability::KeepsCalls,
            };
            Some(Shortfall {
                ability,
                check: &cell.check,
                finding,
            })
        });
    shortfalls.min_by_key(|shortfall| shortfall.ability)
}

fn got_a_reply(cell: &Cell) -> bool {
    let mut tests = cell.attempts.iter().flat_map(|attempt| attempt.tests());
    tests.any(|exchange| exchange.first_token_ms.is_some())
}
