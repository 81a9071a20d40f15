//! One request of a check: what is sent, what must come back, and what to suspect if it does not.

use super::narrowing::Parts;
use super::relay::Answer;
use crate::diagnose::blame::Case;
use crate::diagnose::{ApiError, Chance, Class, catalogue};
use crate::model::{
    Adaptation, Conversation, Experiment, Fault, Finding, Observation, Reply, Status,
};

pub type Expect<'a> = &'a (dyn Fn(&Reply) -> Result<(), Observation> + Sync);
pub type Tried<T = Answer> = Result<T, Box<Failure>>;

pub fn anything(_: &Reply) -> Result<(), Observation> {
    Ok(())
}

pub struct Step<'a> {
    pub label: &'a str,
    pub conversation: Conversation,
    pub expect: Expect<'a>,
    /// Tried in order, before the controls that suit any request.
    pub suspects: Vec<Suspect>,
    /// The results that the answer has yet to show.
    pub awaited: Vec<Issued>,
    /// The first answer to those results, if the model has made more calls since.
    pub first_answer: Option<Answer>,
    /// It takes too many tokens to contrast, or its check has controls of its own: a failure gets one
    /// request for a suspect, and no other. Only a vague error is still contrasted.
    pub is_sparing: bool,
}

/// Something particular to a request that may be why it fails.
#[derive(Clone)]
pub struct Suspect {
    pub sign: Sign,
    pub experiment: Experiment,
    /// The request without it.
    pub cleared: Conversation,
    /// Bisected when it proves to be the cause of a refusal.
    pub parts: Option<Parts>,
}

/// The kind of failure that a suspect can explain.
#[derive(Clone, Copy)]
pub enum Sign {
    Refusal,
    RefusedHistory,
    Fault(Fault),
}

/// What a fake tool said, none of which a model could guess.
#[derive(Clone)]
pub struct Issued {
    pub code: String,
    /// A temperature or a time. An answer that has it, but not the code, shows that the result arrived.
    pub fact: String,
}

/// An answer that a check cannot go on from.
pub struct Failure {
    pub case: Case,
    pub answer: Answer,
}

impl<'a> Step<'a> {
    pub fn new(label: &'a str, conversation: Conversation, expect: Expect<'a>) -> Self {
        Self {
            label,
            conversation,
            expect,
            suspects: Vec::new(),
            awaited: Vec::new(),
            first_answer: None,
            is_sparing: false,
        }
    }

    pub fn suspecting(mut self, suspect: Suspect) -> Self {
        self.suspects.push(suspect);
        self
    }

    /// One suspect for several kinds of bad reply.
    pub fn suspecting_for(
        mut self,
        faults: &[Fault],
        experiment: Experiment,
        cleared: &Conversation,
    ) -> Self {
        let suspect =
            |&fault| Suspect::new(Sign::Fault(fault), experiment.clone(), cleared.clone());
        self.suspects.extend(faults.iter().map(suspect));
        self
    }

    pub fn sparing(self) -> Self {
        Self {
            is_sparing: true,
            ..self
        }
    }
}

impl Suspect {
    pub fn new(sign: Sign, experiment: Experiment, cleared: Conversation) -> Self {
        Self {
            sign,
            experiment,
            cleared,
            parts: None,
        }
    }

    pub fn explains(&self, case: &Case) -> bool {
        match self.sign {
            Sign::Refusal => case.is_refusal(),
            Sign::RefusedHistory => case.may_be_about_history(),
            Sign::Fault(fault) => case.is(fault),
        }
    }
}

impl Failure {
    /// Whether luck can have caused it, so that it must repeat before it counts.
    pub fn may_be_chance(&self) -> bool {
        let case = &self.case;
        if let Some(error) = &case.error {
            return is_vague(error) || error.entry.chance.is_some();
        }
        let all = || std::iter::once(&case.finding).chain(&case.others);
        let is_cut = all().any(|finding| chance(finding) == Some(Chance::Connection));
        // No converter runs values together in a reply that it never cut into fragments.
        let is_own_writing = case.is_run_together() && !case.context.streamed;
        is_cut || is_own_writing || all().all(|finding| chance(finding).is_some())
    }

    /// Whether it is of a kind that comes in bursts, as a model's slips do not.
    pub fn may_be_burst(&self) -> bool {
        chance(&self.case.finding) != Some(Chance::Model) && !self.case.is_run_together()
    }

    /// Whether it says anything of the request, as a spent quota or an outage does not.
    pub fn is_telling(&self) -> bool {
        let is_passing = self
            .case
            .error
            .as_ref()
            .is_some_and(|error| error.entry.transient);
        let is_about_request =
            self.case.finding.status == Status::Fail || (self.case.is_refusal() && !is_passing);
        self.answer.exchange.is_some() && is_about_request
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.answer.exchange.is_some() && self.case.finding.code == other.case.finding.code
    }

    /// Whether it is an error that a lower output limit may get past.
    pub fn may_be_about_limit(&self) -> bool {
        self.case.error.as_ref().is_some_and(|error| {
            is_vague(error) || error.entry.adapt.contains(&Adaptation::LowerLimit)
        })
    }

    pub fn error_text(&self) -> &str {
        self.case.error.as_ref().map_or("", |error| &error.text)
    }
}

/// A passing error does not count, since it has been retried already.
fn is_vague(error: &ApiError) -> bool {
    error.entry.class == Class::Opaque && !error.entry.transient
}

pub fn chance(finding: &Finding) -> Option<Chance> {
    catalogue()[&finding.code].chance
}
