//! What a finding does to each client.

use super::catalogue::catalogue;
use crate::clients::{profile, speaking};
use crate::model::{Dialect, Finding, Status, Support};

/// Adds the effects, and raises the status to match: a deviation that breaks the dialect's agent CLI
/// fails, and one that harms any client warns. The measurements are of streams, and the agent CLIs
/// use nothing else.
pub fn weigh(mut finding: Finding, dialect: Dialect, streamed: bool) -> Finding {
    let measured = |client| {
        profile(client)
            .measured(dialect, &finding.code)
            .filter(|_| streamed)
    };
    let is_measured = speaking(dialect).any(|client| measured(client).is_some());
    let loses_calls = !catalogue()[&finding.code].keeps_calls;
    let mut status = finding.status;
    finding.clients.clear();
    for client in speaking(dialect) {
        let is_agent = profile(client).is_agent();
        let support = match (measured(client), finding.status) {
            (Some(support), _) => support,
            // A call or a result that is lost is lost to every client.
            (None, Status::Fail) if loses_calls => Support::Breaks,
            (None, Status::Warn) if is_agent && !streamed => Support::Works,
            (None, Status::Fail | Status::Warn) => Support::NotTested,
            (None, _) if is_measured => Support::NotTested,
            (None, _) => continue,
        };
        status = match support {
            Support::Breaks if is_agent => Status::Fail,
            Support::Breaks | Support::Degraded => status.max(Status::Warn),
            Support::Works | Support::NotTested => status,
        };
        finding.clients.insert(client, support);
    }
    finding.status = status;
    finding
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::model::Client;

    #[test]
    fn the_clients_name_only_known_findings() {
        for code in Client::VARIANTS
            .iter()
            .flat_map(|&client| profile(client).measured_codes())
        {
            assert!(catalogue().contains_key(code), "{code}");
        }
    }
}
