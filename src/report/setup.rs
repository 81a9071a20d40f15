//! A client's configuration for one row, from what that row's requests really were.

use url::Url;

use super::commands::key_variable;
use crate::clients::setup::{self, Tested};
use crate::clients::{agent, profile};
use crate::model::{
    Auth, Cell, Client, Exchange, Fault, KEY_PLACEHOLDER, Row, RowId, Run, SECRET_PLACEHOLDER,
    Status, Support,
};
use crate::text::list;
use crate::verdict::{Outlook, RowVerdict, Verdicts};
use crate::wording;

/// Every client sends its own.
const CLIENTS_HEADERS: [&str; 4] = [
    "user-agent",
    "content-type",
    "anthropic-version",
    "anthropic-beta",
];

pub struct Setup {
    /// As the client takes it, with no key in it.
    pub text: String,
    pub remarks: Vec<String>,
}

/// Of these rows, the one that this client should use. If `is_insisted`, it need not work.
pub fn best(
    run: &Run,
    verdicts: &Verdicts,
    client: Client,
    rows: &[RowId],
    is_insisted: bool,
) -> Result<RowId, String> {
    let mut order = verdicts.order(run, &[client]);
    order.retain(|row| rows.binary_search(row).is_ok());
    let is_promising = |&row: &RowId| {
        let verdict = &verdicts[row];
        match verdict.support(client) {
            Support::Works | Support::Degraded => true,
            Support::NotTested => verdict.outlook().works(),
            Support::Breaks => !settings(&run[row], client).is_empty(),
        }
    };
    let found = order.iter().copied().find(is_promising);
    found.or(order.first().copied().filter(|_| is_insisted)).ok_or_else(|| {
        format!("no row has been seen to work for {}. --provider gives one's configuration all the same.", profile(client).name)
    })
}

fn settings(row: &Row, client: Client) -> Vec<String> {
    let attempts = row
        .cells
        .iter()
        .flat_map(|cell| &cell.attempts)
        .filter(|_| client == agent(row.dialect));
    let all: indexmap::IndexSet<_> = attempts
        .flat_map(|attempt| attempt.needed_settings())
        .collect();
    all.into_iter().cloned().collect()
}

/// The first request that the relay answered. It has the URL and the headers that work.
fn answered(row: &Row) -> Option<&Exchange> {
    let attempts = row.cells.iter().flat_map(|cell| &cell.attempts);
    let mut exchanges = attempts.flat_map(|attempt| &attempt.exchanges);
    exchanges.find(|exchange| {
        exchange.request.body.is_some() && matches!(exchange.status, Some(200..300))
    })
}

impl Setup {
    pub fn of(run: &Run, verdicts: &Verdicts, id: RowId, client: Client) -> Result<Self, String> {
        let (row, verdict) = (&run[id], &verdicts[id]);
        let title = wording::row_title(row);
        let name = &profile(client).name;
        if !profile(client).speaks(row.dialect) {
            return Err(format!("{name} does not speak {}.", row.dialect));
        }
        let untested = || format!("{title} has answered no request, so no URL of it is tested.");
        let request = &answered(row).ok_or_else(untested)?.request;
        let key_header = request
            .headers
            .iter()
            .find(|(_, value)| value.contains(KEY_PLACEHOLDER));
        // Those of a real client's request are the client's own.
        let is_ours = request
            .headers
            .iter()
            .any(|(_, value)| value.starts_with("relaygrid/"));
        let configured = request.headers.iter().filter(|header| {
            is_ours && !CLIENTS_HEADERS.contains(&header.0.as_str()) && Some(*header) != key_header
        });
        let tested = Tested {
            dialect: row.dialect,
            url: Url::parse(&request.url).map_err(|_| untested())?,
            model: &row.model,
            auth: key_header.map(|(name, _)| name.parse().unwrap_or(Auth::Bearer)),
            key_variable: key_variable(row),
            headers: configured.cloned().collect(),
            settings: settings(row, client),
            working_models: setup::working_models(run, row, |id| {
                match verdicts[id].support(client) {
                    Support::NotTested => verdicts[id].outlook() == Outlook::Works,
                    support => support == Support::Works,
                }
            }),
        };
        let configuration = setup::write(client, &tested)?;
        let mut remarks = vec![format!(
            "{name} through {title}. {}",
            how_far(row, verdict, client, &tested.settings)
        )];
        remarks.push(match tested.auth {
            Some(_) => format!("First set {} to this relay's key.", tested.key_variable),
            None => "This relay took no key.".into(),
        });
        if configuration.text.contains("***") || configuration.text.contains(SECRET_PLACEHOLDER) {
            remarks.push(
                "A secret in the URL or a header is masked; copy it from your config.".into(),
            );
        }
        remarks.extend(configuration.remarks);
        Ok(Self {
            text: configuration.text,
            remarks,
        })
    }
}

fn how_far(row: &Row, verdict: &RowVerdict, client: Client, settings: &[String]) -> String {
    let has_run = |cell: &Cell| {
        cell.status().is_some_and(Status::worked)
            && cell.findings().any(|found| found.is(Fault::AgentRan))
    };
    let cause = verdict
        .clients
        .get(&client)
        .and_then(|each| each.cause.as_ref());
    let cause = cause
        .map(|cause| format!(": {}", cause.title))
        .unwrap_or_default();
    let is_agent = profile(client).is_agent();
    let extent = match verdict.support(client) {
        _ if !settings.is_empty() => format!(
            "Its own request shape was tested, and works only with {}.",
            list(settings)
        ),
        Support::Breaks => format!("It was seen to break here{cause}."),
        Support::Degraded => format!("It works here with limits{cause}."),
        Support::NotTested if is_agent && !verdict.shape_tested => {
            format!(
                "Its own request shape was not tested, only basic tools; `relaygrid run --client {client}` tests it."
            )
        }
        Support::NotTested => format!("Its handling of this relay was not tested{cause}."),
        Support::Works if row.traffic().is_some() => {
            "Its own traffic was tested, and works.".into()
        }
        Support::Works if is_agent && row.cells.iter().any(has_run) => {
            "The client itself was tested, and works.".into()
        }
        Support::Works if is_agent => {
            "Its own request shape was tested and works; the client itself was not run.".into()
        }
        Support::Works => {
            "The three rounds were tested and work; the SDK itself was not run.".into()
        }
    };
    format!("{extent} Based on {}.", wording::sample(verdict.sample))
}
