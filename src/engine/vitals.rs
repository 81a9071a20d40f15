//! Keeps a dead row cheap. Until one of its requests has been answered, its core checks send at most
//! four between them: their first three, and one that retries or adapts for all. That one goes to
//! the sender that has adapted furthest, since any other would meet an error that is known already.

use tokio::sync::watch;

use crate::model::Finding;

const AT_ONCE: u32 = 3;
const IN_ALL: u32 = 4;

#[derive(Default)]
pub struct Vitals(watch::Sender<State>);

#[derive(Default)]
struct State {
    is_alive: bool,
    sent: u32,
    in_flight: u32,
    /// How many adaptations each holder of a [`Claim`] has made.
    claims: Vec<usize>,
    last_error: Vec<Finding>,
    /// Whether that error may be about what the request held.
    is_vague: bool,
}

pub enum Admission<'a> {
    Send(Pass<'a>),
    /// The last request should be as plain as can be, to tell a dead relay from one that refuses tools.
    SendPlain(Pass<'a>),
    /// With the error that the row died of.
    Dead(Vec<Finding>),
}

/// Counts as a request in flight until it is dropped.
pub struct Pass<'a>(&'a Vitals);

/// Keeps the last request from senders with fewer adaptations, until it is dropped.
pub struct Claim<'a> {
    vitals: &'a Vitals,
    adaptations: usize,
}

/// What a reply says of the row.
pub enum Sign {
    Life,
    /// A rate limit, or a new error after an adaptation. It does not count against the row.
    Hope,
    Error {
        findings: Vec<Finding>,
        is_vague: bool,
    },
}

impl Vitals {
    pub fn claim(&self, adaptations: usize) -> Claim<'_> {
        self.0.send_modify(|state| state.claims.push(adaptations));
        Claim {
            vitals: self,
            adaptations,
        }
    }

    /// For a request with this many adaptations.
    pub async fn admit(&self, adaptations: usize) -> Admission<'_> {
        let mut changes = self.0.subscribe();
        loop {
            let mut admission = None;
            self.0.send_if_modified(|state| {
                admission = self.decide(state, adaptations);
                false
            });
            if let Some(admission) = admission {
                return admission;
            }
            // This holds the sender, so the channel stays open.
            let _ = changes.changed().await;
        }
    }

    /// None while that depends on other senders.
    fn decide(&self, state: &mut State, adaptations: usize) -> Option<Admission<'_>> {
        let is_last = !state.is_alive && state.sent >= AT_ONCE;
        if is_last && state.in_flight > 0 {
            return None;
        }
        // Requests that were cancelled leave no error to die of.
        if is_last && state.sent >= IN_ALL && !state.last_error.is_empty() {
            return Some(Admission::Dead(state.last_error.clone()));
        }
        if is_last && state.claims.iter().any(|&claim| claim > adaptations) {
            return None;
        }
        state.sent += 1;
        state.in_flight += 1;
        Some(if is_last && state.is_vague {
            Admission::SendPlain(Pass(self))
        } else {
            Admission::Send(Pass(self))
        })
    }
}

impl Pass<'_> {
    pub fn report(self, sign: Sign) {
        self.0.0.send_modify(|state| match sign {
            Sign::Life => state.is_alive = true,
            Sign::Hope => state.sent -= 1,
            Sign::Error { findings, is_vague } => {
                state.last_error = findings;
                state.is_vague = is_vague;
            }
        });
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.vitals.0.send_modify(|state| {
            let own = state
                .claims
                .iter()
                .position(|&claim| claim == self.adaptations);
            state
                .claims
                .swap_remove(own.expect("a claim is listed until it is dropped"));
        });
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.in_flight -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn cancelled_requests_do_not_kill_a_row() {
        let vitals = Vitals::default();
        for _ in 0..=IN_ALL {
            assert!(matches!(vitals.admit(0).await, Admission::Send(_)));
        }
    }
}
