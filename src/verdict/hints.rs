//! What other rows say about a cell. Names can lie, so a hint sets no status and no blame.

use std::collections::{BTreeSet, HashMap};

use url::Url;

use crate::diagnose::{Class, catalogue};
use crate::model::{Finding, Row, RowId, Run, Status};

#[derive(Clone, Copy)]
pub enum Hint<'a> {
    /// A model of the same name passed the check in this row.
    PassedElsewhere(&'a Row),
    /// The same host serves the model in this row's dialect, so neither the host nor the name is wrong.
    OtherApiOnly(&'a Row),
}

/// The rows in which a model of some name has passed the check in some column.
#[derive(Default)]
pub(super) struct Passes(HashMap<(String, usize), BTreeSet<RowId>>);

impl Passes {
    pub fn note(&mut self, run: &Run, row: RowId) {
        for (column, cell) in run[row].cells.iter().enumerate() {
            if cell.status().is_some_and(Status::worked) {
                let key = (model_family(&run[row].model), column);
                self.0.entry(key).or_default().insert(row);
            }
        }
    }

    pub fn hint<'a>(&self, run: &'a Run, id: RowId, column: usize) -> Option<Hint<'a>> {
        let row = &run[id];
        let finding = row.cells[column].finding()?;
        let others = self.0.get(&(model_family(&row.model), column))?;
        let mut others = others
            .iter()
            .map(|&other| &run[other])
            .filter(|other| other.cells[column].status().is_some_and(Status::worked));
        match finding.status {
            Status::Fail => others.next().map(Hint::PassedElsewhere),
            Status::Inconclusive if finds_nothing_there(finding) => {
                let own = origin(row)?;
                let is_sibling = |other: &&Row| {
                    other.model == row.model
                        && other.dialect != row.dialect
                        && origin(other).as_ref() == Some(&own)
                };
                others.find(is_sibling).map(Hint::OtherApiOnly)
            }
            _ => None,
        }
    }
}

fn finds_nothing_there(finding: &Finding) -> bool {
    let entry = catalogue().get(&finding.code);
    entry.is_some_and(|entry| entry.class == Class::Model || entry.statuses.contains(&404))
}

fn origin(row: &Row) -> Option<url::Origin> {
    Url::parse(&row.base_url).ok().map(|url| url.origin())
}

pub(super) fn model_family(model: &str) -> String {
    model.rsplit('/').next().unwrap_or(model).to_lowercase()
}
