//! Which controls a failure calls for. What they then mean is in `diagnose::blame`.

use super::controls::{contrast, copies, once, reaches_model, reads_description};
use super::narrowing::narrow;
use super::probe::Probe;
use super::step::{Failure, Step, anything};
use super::weather::{any_call, fresh_code, holds_code};
use crate::diagnose::Class;
use crate::diagnose::blame::{Case, decide};
use crate::dialect::api;
use crate::model::{
    Blame, Control, Conversation, Experiment, Fault, Feature, Mode, Outcome, Part, Reading, Status,
    ToolChoice,
};
use crate::text::list;

/// Runs controls, cheapest first, until one explains the failure. `probe` is one for controls.
pub async fn investigate(probe: &Probe<'_>, step: &Step<'_>, failure: &Failure) -> Vec<Control> {
    let mut investigation = Investigation {
        probe,
        step,
        failure,
        controls: Vec::new(),
    };
    let case = &failure.case;
    let is_unsteady = case
        .controls
        .iter()
        .any(|control| control.outcome == Outcome::Untested);
    if failure.answer.exchange.is_none() || is_unsteady || !decide(case)[0].status.is_problem() {
        return Vec::new();
    }
    if investigation.is_explained_by_a_suspect().await || step.is_sparing {
        return investigation.controls;
    }
    if case.is_error() {
        investigation.error().await;
    } else if case.is_run_together() {
        investigation.run_together().await;
    } else if case.finding.status == Status::Fail && case.finding.blame == Blame::Unknown {
        investigation.reply().await;
    }
    investigation.controls
}

struct Investigation<'a> {
    probe: &'a Probe<'a>,
    step: &'a Step<'a>,
    failure: &'a Failure,
    controls: Vec<Control>,
}

impl Investigation<'_> {
    fn case(&self) -> &Case {
        &self.failure.case
    }

    fn add(&mut self, control: Control) -> Outcome {
        let outcome = control.outcome;
        self.controls.push(control);
        outcome
    }

    /// Whether the changed request steadily works where the step's own steadily fails.
    async fn is_cured(&mut self, experiment: Experiment, changed: &Conversation) -> bool {
        let control = if self.step.is_sparing && !self.case().has_class(&[Class::Opaque]) {
            let expect = if self.case().is_error() {
                &anything
            } else {
                self.step.expect
            };
            once(self.probe, experiment, changed, expect, self.failure).await
        } else {
            contrast(self.probe, experiment, changed, self.step, self.failure).await
        };
        self.add(control) == Outcome::Works
    }

    fn in_other_mode(&self) -> (Experiment, Conversation) {
        let other = self
            .step
            .conversation
            .streamed(!self.step.conversation.stream);
        let mode = if other.stream {
            Mode::Streamed
        } else {
            Mode::Unstreamed
        };
        (Experiment::OtherMode(mode), other)
    }

    async fn is_cured_by_other_mode(&mut self) -> bool {
        let (experiment, other) = self.in_other_mode();
        self.is_cured(experiment, &other).await
    }

    async fn is_explained_by_a_suspect(&mut self) -> bool {
        let probe = self.probe;
        let case = &self.failure.case;
        for suspect in self
            .step
            .suspects
            .iter()
            .filter(|suspect| suspect.explains(case))
        {
            if self
                .is_cured(suspect.experiment.clone(), &suspect.cleared)
                .await
            {
                if let Some(parts) = &suspect.parts {
                    self.controls
                        .extend(narrow(probe, parts, self.failure).await);
                }
                return true;
            }
        }
        false
    }

    /// An error that names a fault needs no control. A vague one may hide any.
    async fn error(&mut self) {
        let conversation = &self.step.conversation;
        let finding = &self.case().finding;
        if finding.status != Status::Inconclusive {
            return;
        }
        if !conversation.turns.is_empty() {
            // Relays pass off a refused turn as an outage too, and an outage can begin between turns.
            if self.case().is_refusal() || finding.blame == Blame::Gateway {
                self.is_cured(
                    Experiment::FirstTurn,
                    &conversation.with(|c| c.turns.clear()),
                )
                .await;
            }
            return;
        }
        let may_be_tools = if self.case().has_class(&[Class::Denial]) {
            // Beyond the core checks, a relay may be denying what looks like another client.
            self.probe.is_core()
        } else {
            self.case().is_refusal()
                && !(conversation.stream && self.is_cured_by_other_mode().await)
        };
        if may_be_tools {
            self.is_cured(Experiment::NoTools, &conversation.with(|c| c.tools.clear()))
                .await;
        }
    }

    async fn run_together(&mut self) {
        let (experiment, other) = self.in_other_mode();
        let mut control = once(self.probe, experiment, &other, &anything, self.failure).await;
        // Only the same fault says anything of who wrote it.
        if control.outcome == Outcome::Fails
            && control.reading != Reading::Finding(self.case().finding.code.clone())
        {
            control.outcome = Outcome::Untested;
        }
        self.add(control);
    }

    async fn reply(&mut self) {
        if self.case().is(Fault::ResultMissing) && self.shows_other_facts() {
            // Unless streaming cuts the answer short before the code.
            if !(self.step.conversation.stream && self.is_cured_by_other_mode().await) {
                self.add(Control::new(
                    Experiment::OtherFacts,
                    Outcome::Works,
                    Reading::Once,
                ));
            }
            return;
        }
        if self.is_cured_by_other_mode().await {
            return;
        }
        let conversation = &self.step.conversation;
        if self.case().is(Fault::ResultMissing) {
            self.missing_result().await;
        } else if self.case().is(Fault::NoCall) {
            self.missing_call().await;
        } else if self.case().is(Fault::ToolNameNotRestored) {
            let names: Vec<_> = conversation
                .tools
                .iter()
                .map(|tool| tool.name.as_str())
                .collect();
            self.add(copies(self.probe, &names.join(" "), &names).await);
        } else if self.case().is(Fault::ArgumentMissing)
            && api(self.probe.dialect()).has_older_schema_field
        {
            let older = conversation.with(|c| c.features.push(Feature::OlderSchemaField));
            self.is_cured(Experiment::OlderSchemaField, &older).await;
        }
    }

    fn shows_other_facts(&self) -> bool {
        let text = &self.failure.answer.reply.text;
        self.step
            .awaited
            .iter()
            .all(|issued| holds_code(text, &issued.code) || text.contains(&issued.fact))
    }

    async fn missing_result(&mut self) {
        let text = &self.failure.answer.reply.text;
        let codes = self.step.awaited.iter().map(|issued| issued.code.as_str());
        let absent: Vec<_> = codes.filter(|code| !holds_code(text, code)).collect();
        let answer = self
            .step
            .first_answer
            .as_ref()
            .unwrap_or(&self.failure.answer);
        if self.add(reaches_model(self.probe, Part::Result, answer, &absent).await)
            != Outcome::Fails
        {
            self.add(
                copies(
                    self.probe,
                    &format!("Report code: {}", list(&absent)),
                    &absent,
                )
                .await,
            );
        }
    }

    async fn missing_call(&mut self) {
        let conversation = &self.step.conversation;
        let forced = conversation.with(|c| c.choice = ToolChoice::Required);
        let control = once(
            self.probe,
            Experiment::ForcedCall,
            &forced,
            &any_call,
            self.failure,
        )
        .await;
        if self.add(control) == Outcome::Works {
            return;
        }
        if self.add(reads_description(self.probe, conversation).await) != Outcome::Fails {
            return;
        }
        if self.add(reaches_model(self.probe, Part::Description, &self.failure.answer, &[]).await)
            == Outcome::Fails
        {
            let code = fresh_code();
            self.add(copies(self.probe, &format!("Access code: {code}"), &[&code]).await);
        }
    }
}
