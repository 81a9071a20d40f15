//! More checks, which are added only once the user has seen their cost and agreed.

use super::entry::Entry;
use super::page::{Page, Topic};
use super::pager::Pager;
use super::theme;
use crate::checks::{self, Suite};
use crate::clients::profile;
use crate::engine::{Plan, Scheduler};
use crate::mcp::{self, Detail};
use crate::model::{Client, Run};
use crate::text::count;
use crate::wording::{self, TOOLS_ARE_SENT};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    FullSuite,
    Mcp,
    Agent,
    /// `client-shape`, for the rows that this client can use.
    Client(Client),
}

impl Offer {
    pub fn plan(self, present: &Plan) -> Plan {
        match self {
            Self::FullSuite => present.with_checks(checks::of_suite(Suite::Full)),
            Self::Mcp => present.with_checks(checks::of_suite(Suite::Mcp)),
            Self::Agent => present.with_checks(checks::of_suite(Suite::Agent)),
            Self::Client(client) => present.with_client(client),
        }
    }

    /// What it adds to a run, as in "10 requests and about 4400 tokens for 2 rows". None if it adds nothing.
    pub fn cost(self, present: &Plan, run: &Run) -> Option<String> {
        let plan = self.plan(present);
        let added = run
            .rows
            .iter()
            .map(|row| plan.cost_beyond(present, row.dialect));
        let added: Vec<_> = added.filter(|cost| cost.requests > 0).collect();
        let rows = count(added.len(), "row");
        (!added.is_empty())
            .then(|| format!("{} for {rows}", wording::cost(added.into_iter().sum())))
    }

    pub fn title(self) -> String {
        match self {
            Self::FullSuite => "Add the full suite?".into(),
            Self::Mcp => "Test the MCP servers and their tools?".into(),
            Self::Agent => "Run your installed agent CLIs through these relays?".into(),
            Self::Client(client) => {
                format!("Test with requests like {}'s own?", profile(client).name)
            }
        }
    }

    /// The error is why there is nothing to ask.
    pub fn question(
        self,
        scheduler: &Scheduler,
        run: &Run,
        detail: Detail,
    ) -> Result<Page, &'static str> {
        let present = scheduler.plan();
        let cost = self.cost(present, run);
        let cost_line = cost.as_ref().map_or(String::new(), |cost| {
            format!("This sends up to {cost}, and more to narrow down a failure.")
        });
        let entries = match self {
            Self::Mcp if scheduler.servers().is_empty() => {
                return Err("The config has no [[mcp_server]].");
            }
            Self::Mcp if !present.starts_servers() => servers(scheduler, detail, cost_line),
            _ if cost.is_none() => return Err("Those checks would add nothing to the matrix."),
            _ => {
                let mut entries = vec![Entry::prose(cost_line, theme::STRONG), Entry::blank()];
                let plan = self.plan(present);
                for check in &plan.checks {
                    if run.rows.iter().any(|row| {
                        plan.runs(check, row.dialect) && !present.runs(check, row.dialect)
                    }) {
                        entries.push(Entry::field(&check.id, check.expected));
                    }
                }
                if self == Self::Agent {
                    let agents = wording::agents(run.rows.iter().map(|row| row.dialect));
                    entries.push(Entry::blank());
                    entries.extend(
                        agents
                            .into_iter()
                            .map(|line| Entry::prose(line, theme::PLAIN)),
                    );
                }
                entries
            }
        };
        Ok(Page {
            topic: Topic::Question(self),
            pager: Pager::new(entries),
        })
    }
}

fn servers(scheduler: &Scheduler, detail: Detail, cost_line: String) -> Vec<Entry<'static>> {
    let mut entries = vec![
        Entry::prose(
            "These commands will be started and these URLs contacted:",
            theme::STRONG,
        ),
        Entry::blank(),
    ];
    for server in scheduler.servers() {
        entries.push(Entry::field(
            &server.name,
            scheduler.describe(server, detail),
        ));
        entries.extend(
            mcp::surroundings(server)
                .into_iter()
                .map(|line| Entry::field("", line)),
        );
    }
    entries.extend([
        Entry::blank(),
        Entry::prose(TOOLS_ARE_SENT, theme::STRONG),
        Entry::prose(cost_line, theme::PLAIN),
    ]);
    entries
}
