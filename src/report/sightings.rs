//! The places in a run where each distinct fault was found.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::model::{Attempt, Exchange, Finding, RowId, Run};

#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub row: RowId,
    pub column: usize,
    pub attempt: &'a Attempt,
    pub finding: &'a Finding,
    pub is_deciding: bool,
}

impl<'a> Sighting<'a> {
    /// One for each of the attempt's problems.
    pub fn all_in(row: RowId, column: usize, attempt: &'a Attempt) -> impl Iterator<Item = Self> {
        let problems = attempt
            .findings
            .iter()
            .filter(|found| found.status.is_problem());
        problems.enumerate().map(move |(index, finding)| Self {
            row,
            column,
            attempt,
            finding,
            is_deciding: index == 0,
        })
    }

    pub fn exchange(&self) -> Option<&'a Exchange> {
        self.attempt.exchanges.get(self.finding.exchange?)
    }
}

pub fn in_row(run: &Run, row: RowId) -> impl Iterator<Item = Sighting<'_>> {
    let cells = run[row].cells.iter().enumerate();
    cells.flat_map(move |(column, cell)| {
        let attempts = cell.telling().into_iter();
        attempts.flat_map(move |attempt| Sighting::all_in(row, column, attempt))
    })
}

/// The worst fault first.
pub fn by_fault<'a>(sightings: impl Iterator<Item = Sighting<'a>>) -> Vec<Vec<Sighting<'a>>> {
    let mut faults: IndexMap<_, Vec<_>> = IndexMap::new();
    for sighting in sightings {
        let fault = (&sighting.finding.code, &sighting.finding.title);
        faults.entry(fault).or_default().push(sighting);
    }
    let mut faults: Vec<_> = faults.into_values().collect();
    faults.sort_by_cached_key(|all| Reverse(all.iter().map(|each| each.finding.status).max()));
    faults
}

/// The one that has the most evidence.
pub fn example<'a>(all: &[Sighting<'a>]) -> Sighting<'a> {
    *all.iter().find(|each| each.is_deciding).unwrap_or(&all[0])
}
