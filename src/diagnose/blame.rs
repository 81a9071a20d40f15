//! Decides what a failure is called and whose fault it is, from the controls that were run on it.
//!
//! The first of the [`RULES`] that applies decides; where none does, the catalogue's entry stands. Nothing
//! outside this file changes a case's finding. What a rule changes, and all that follows from it:
//!
//! - A name or a status: the cell, the clients, the conclusion, the rank and the exit code. A case that
//!   is no problem before its controls gets none (`checks::investigation`).
//! - Blame: the remedy and the conclusion's sentence, and three more things. `Gateway` makes a one-call
//!   row skip more checks, as `Account` does any row (`verdict::groundwork`). `Gateway`, or `Unknown` for
//!   an error, earns a failed round trip its streamed control (`checks::round_trip`). `Config` moves a
//!   failure to the MCP server's side (`verdict::summary`).

use super::catalogue::{Chance, Class, catalogue, finding};
use super::effects::weigh;
use super::errors::ApiError;
use crate::clients::{agent, profile};
use crate::model::{
    Blame, Control, Dialect, Experiment, Fault, Feature, Finding, Outcome, Part, Settings, Status,
    Support,
};
use crate::text::list;

/// Something that a check found, with all that is known of it.
#[derive(Clone)]
pub struct Case {
    /// As it was observed.
    pub finding: Finding,
    /// Whatever else stopped the check in the same reply.
    pub others: Vec<Finding>,
    pub error: Option<ApiError>,
    pub controls: Vec<Control>,
    pub context: Context,
}

/// Where a case arose.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub dialect: Dialect,
    pub is_gemini_model: bool,
    pub is_gpt_model: bool,
    pub streamed: bool,
    /// The request set `tool_choice`, or the switch for parallel calls.
    pub sets_choice: bool,
    /// It asked for thinking, outside any agent CLI's shape.
    pub asks_to_think: bool,
    /// The reply held neither text nor a call.
    pub is_silent: bool,
}

struct Rule {
    when: fn(&Case) -> bool,
    then: Ruling,
}

enum Ruling {
    /// The finding becomes this one, with that entry's status and blame.
    Rename(Fault),
    RenameBlaming(Fault, Blame),
    Blame(Blame),
    /// It keeps its name, and weighs no more than this.
    Lighten(Status),
    LightenBlaming(Status, Blame),
    /// As the catalogue has it, whatever later rules would say.
    Stands,
}

const fn rule(when: fn(&Case) -> bool, then: Ruling) -> Rule {
    Rule { when, then }
}

#[rustfmt::skip]
const RULES: &[Rule] = {
    use Experiment::*;
    use Fault::*;
    use Ruling::{Lighten, LightenBlaming, Rename, RenameBlaming};

    &[
        // The agent CLIs stream, so a fault that spares streams is a warning.
        rule(|case| case.works(&StreamedTrip), Rename(UnstreamedOnly)),
        // A failure that takes a new form each time points at nobody.
        rule(|case| case.is_untested(&Again), Ruling::Blame(Blame::Unknown)),

        // --- Errors: what the endpoint says of itself ---
        rule(|case| case.context.sets_choice && case.has_class(&[Class::ToolChoice, Class::Thinking]), Lighten(Status::Pass)),
        rule(|case| case.context.asks_to_think && case.has_class(&[Class::Thinking]), Rename(NoReasoning)),

        // --- Errors: what gets a request accepted names what is refused ---
        rule(|case| case.is_error() && case.works(&NoThinking), Rename(NoReasoning)),
        rule(|case| case.is_error() && case.works(&NoChoice), Rename(ToolChoiceRefused)),
        rule(|case| case.works(&StrictSchema) && case.is_openais_own_rule(), Lighten(Status::Pass)),
        rule(|case| case.works(&StrictSchema), Rename(SchemaLooseRejected)),
        rule(|case| case.works(&BlandValues) && case.finding.status != Status::Fail, Rename(ArgsValueRefused)),
        rule(|case| case.is_error() && case.works(&PlainSchema), Rename(SchemaKeywordRejected)),
        rule(|case| case.works(&FewTools) && case.is_about_limit(), RenameBlaming(ToolCountCapped, Blame::Model)),
        rule(|case| case.works(&FewTools) && case.is_error(), Rename(ToolCountCapped)),
        // A weak model may lose its way among tools that all reach it.
        rule(|case| case.works(&FewTools), RenameBlaming(ToolCountCapped, Blame::Unknown)),
        rule(|case| case.works(&ShortNames), Rename(LongToolNameRefused)),
        rule(|case| case.works(&PlainHistory), Rename(HistoryFormRefused)),
        rule(|case| case.is_error() && case.works(&PlainTools), Rename(ToolNameRefused)),
        rule(|case| case.is_error() && case.works(&NoPicture) && case.has_class(&[Class::Image]), RenameBlaming(ImageRefused, Blame::Model)),
        rule(|case| case.is_error() && case.works(&NoPicture), Rename(ImageRefused)),
        rule(|case| case.is_about_limit() && (case.works(&ShortHistory) || case.works(&ShortCall)), Rename(ModelLimit)),
        rule(|case| case.is_about_limit() && case.fails(&Adding(Feature::OutputLimit)), Rename(ClientLimitRefused)),
        rule(|case| case.is_error() && case.works(&ShortHistory), Rename(LongHistoryRefused)),
        rule(|case| case.works(&NoAssistantText), Rename(AssistantTextRefused)),
        // We wrote that history, so if it fails when it is short too, the fault may be ours.
        rule(|case| case.is_error() && case.outcome(&ShortHistory).is_some(), Lighten(Status::Inconclusive)),
        rule(|case| (case.fails(&ShortHistory) || case.is_untested(&ShortHistory)) && !case.fails(&Padded(Part::Result)), Rename(LongHistoryUnproven)),
        rule(|case| case.is_error() && case.works(&Without(Feature::ToolSearch)), Rename(ToolSearchLost)),
        rule(|case| case.works(&PlainSearch), Rename(ToolSearchLost)),
        rule(|case| case.works(&PlainShape) && case.has_class(&[Class::Thinking]), RenameBlaming(ClientShapeRefused, Blame::Model)),
        rule(|case| case.works(&PlainShape), Rename(ClientShapeRefused)),
        rule(|case| case.works(&AsFunction), Rename(CustomToolLost)),
        // Claude Code does send text beside its results.
        rule(|case| case.works(&NoSideText) && case.context.dialect != Dialect::Messages, Rename(TextAfterResultRefused)),
        rule(|case| case.works(&NoSideText) || case.works(&FirstTurn), Rename(TurnTwoRefused)),
        rule(|case| case.is_error() && case.context.streamed && case.works_in_other_mode(), Rename(StreamRefused)),
        rule(|case| case.works(&NoTools), Rename(ToolsRefused)),
        // What no provider takes is for the MCP server to mend.
        rule(|case| case.is(YourToolRefused) && (case.works(&ValidTool) || case.calls_tool_invalid()), Ruling::Blame(Blame::Config)),
        // Our own tools are valid, so whatever is wrong with them was done on the way.
        rule(|case| case.has_class(&[Class::Schema]), Ruling::Blame(Blame::Gateway)),

        // --- Replies: a change that is the model's business alone makes no steady difference ---
        rule(|case| case.works(&ParallelFlag), Rename(ParallelNeedsFlag)),
        rule(|case| case.works(&PlainSchema), Rename(SchemaSilentlyStripped)),
        rule(|case| case.works(&OlderSchemaField), Rename(GeminiSchemaFieldIgnored)),
        rule(|case| case.works(&Without(Feature::Namespace)), Rename(NamespaceToolLost)),
        rule(|case| case.works(&Without(Feature::AdditionalTools)), Rename(AdditionalToolsLost)),
        // A weak model may not manage a search that reaches it whole.
        rule(|case| case.works(&Without(Feature::ToolSearch)), Rename(ToolSearchUnused)),
        // No model writes a short text whole and a long one as nothing, or as half of its JSON, each time.
        rule(|case| case.works(&ShortCall), RenameBlaming(LongCallLost, Blame::Gateway)),
        rule(|case| case.works(&ShortHistory) && case.fails(&Padded(Part::Result)), Rename(LongHistoryCut)),
        rule(|case| case.works(&ShortHistory), Rename(LongHistoryUnread)),
        rule(|case| case.is(NoCall) && case.is_lost_in_streams(), Rename(CallsDroppedFromReply)),
        rule(|case| case.is(ArgumentMissing) && case.is_lost_in_streams(), Rename(ToolInputNeverStreamed)),
        rule(|case| case.is(ArgsDiffer) && case.is_lost_in_streams(), Rename(ArgsTextAltered)),
        rule(|case| case.is(OneCallOnly) && case.is_lost_in_streams(), Rename(OnlyFirstCall)),
        // Many chat templates pair results by position. Only Messages promises otherwise.
        rule(|case| case.is(ResultsSwapped) && case.context.dialect != Dialect::Messages, Lighten(Status::Warn)),
        rule(|case| case.works_in_other_mode() || case.works(&InCallOrder), Ruling::Blame(Blame::Gateway)),
        // Values that run together in either mode may be the model's own writing.
        rule(|case| case.is_run_together() && case.fails_in_other_mode(), Ruling::Blame(Blame::Unknown)),
        rule(|case| case.is(SchemaConstIgnored) && case.context.is_gemini_model, Lighten(Status::Pass)),

        // --- Replies: whether a part reached the model. A count of tokens that stays level shows a
        // loss. One that rises clears nobody, since a relay may count our request and forward less ---
        rule(|case| case.is(ResultMissing) && case.works(&OtherFacts), Rename(ResultIgnored)),
        rule(|case| case.fails(&Padded(Part::Result)), Rename(ToolHistoryDropped)),
        rule(|case| case.fails(&Padded(Part::SideText)), Rename(SiblingTextLost)),
        rule(|case| case.fails(&Padded(Part::Instructions)), Rename(InstructionsLost)),
        // Models are trained to keep their instructions to themselves.
        rule(|case| case.is(InstructionsMissing) && case.fails(&CopyFromMessage) && !case.context.is_silent, LightenBlaming(Status::Warn, Blame::Model)),
        rule(|case| case.is(InstructionsMissing), Lighten(Status::Warn)),
        rule(|case| case.works(&QuoteResult), Rename(ImageAsText)),
        rule(|case| case.fails(&PictureUncounted), Rename(ImageDropped)),
        rule(|case| case.is(ImageUnread), Lighten(Status::Warn)),
        // Some relays count the tokens of messages only, so the model must also fail to read a tool.
        rule(|case| case.fails(&Padded(Part::Description)) && case.fails(&CodeInDescription) && case.works(&CopyFromMessage), Rename(ToolsDropped)),
        // An empty reply may have been emptied on its way, so it is never held against the model.
        rule(|case| case.context.is_silent, Ruling::Stands),
        rule(|case| case.works(&ForcedCall) || case.works(&CodeInDescription), Ruling::Blame(Blame::Model)),
        rule(|case| case.is(ResultMissing) && case.fails(&CopyFromMessage), Rename(ResultIgnored)),
        // What filters markup from calls may filter it from text too.
        rule(|case| case.is(ArgsMarkupChanged) && case.fails(&CopyFromMessage), Ruling::Stands),
        rule(|case| (case.is(ArgsDiffer) || case.is_converters_work()) && case.fails(&CopyFromMessage), Ruling::Blame(Blame::Model)),
        // The same mechanical change each time, and no other, from a model that can copy the text.
        rule(|case| case.is_converters_work() && case.works(&CopyFromMessage), Ruling::Blame(Blame::Gateway)),
        rule(|case| case.is(ToolNameNotRestored) && case.fails(&CopyFromMessage), Ruling::Blame(Blame::Model)),
        // The name changed each time, though the model can spell it.
        rule(|case| case.is(ToolNameNotRestored) && case.works(&CopyFromMessage), Ruling::Blame(Blame::Gateway)),
    ]
};

/// The findings that a case comes to, the deciding one first.
pub fn decide(case: &Case) -> Vec<Finding> {
    let ruling = RULES
        .iter()
        .find(|rule| (rule.when)(case))
        .map(|rule| &rule.then);
    let mut decided = match ruling {
        None | Some(Ruling::Stands) => case.finding.clone(),
        Some(&Ruling::Rename(fault)) => renamed(case, fault),
        Some(&Ruling::RenameBlaming(fault, blame)) => blamed(renamed(case, fault), blame),
        Some(&Ruling::Blame(blame)) => blamed(case.finding.clone(), blame),
        Some(&Ruling::Lighten(status)) => lightened(case.finding.clone(), status, case.context),
        Some(&Ruling::LightenBlaming(status, blame)) => {
            blamed(lightened(case.finding.clone(), status, case.context), blame)
        }
    };
    // The two controls that are whole trips say how far the harm goes, whoever is at fault.
    if case.works(&Experiment::OneAtATime) {
        for support in decided.clients.values_mut() {
            *support = Support::Degraded;
        }
    }
    if case.is_untested(&Experiment::StreamedTrip) || case.is_untested(&Experiment::OneAtATime) {
        decided = lightened(decided, Status::Inconclusive, case.context);
    }
    if let Some(settings) = case.curing_settings() {
        let client = &profile(agent(case.context.dialect)).name;
        decided.remedy = format!("Run {client} with {settings}. A round trip then works.");
    }
    let others = case
        .others
        .iter()
        .map(|other| lightened(other.clone(), decided.status, case.context));
    let others: Vec<_> = others.collect();
    [vec![decided], others].concat()
}

fn renamed(case: &Case, fault: Fault) -> Finding {
    let observed = &case.finding;
    let message = match (fault, culprits(&case.controls)) {
        (Fault::UnstreamedOnly, _) => format!("{}. {}", observed.title, observed.message),
        (Fault::ModelLimit, _) if case.works(&Experiment::ShortCall) => {
            format!("A call of 12 KB does not fit. {}", observed.message)
        }
        (Fault::ModelLimit, _) => format!("A history of 100 KB does not fit. {}", observed.message),
        (_, Some(culprits)) => format!("{culprits} {}", observed.message),
        (_, None) => observed.message.clone(),
    };
    let renamed = Finding {
        exchange: observed.exchange,
        offset: observed.offset,
        ..finding(fault.observed(message))
    };
    weigh(renamed, case.context.dialect, true)
}

/// The parts of a refused request that controls singled out.
fn culprits(controls: &[Control]) -> Option<String> {
    let refused = controls
        .iter()
        .filter_map(|control| match &control.experiment {
            _ if control.outcome != Outcome::Fails => None,
            Experiment::Only(part) => Some(part.clone()),
            Experiment::Adding(feature) => Some(feature.to_string()),
            _ => None,
        });
    let refused = list(refused);
    let has_more = |control: &Control| {
        control.experiment == Experiment::TheRest && control.outcome == Outcome::Fails
    };
    let more = if controls.iter().any(has_more) {
        ", and more"
    } else {
        ""
    };
    (!refused.is_empty()).then(|| format!("Refused: {refused}{more}."))
}

fn blamed(finding: Finding, blame: Blame) -> Finding {
    Finding {
        blame,
        remedy: catalogue()[&finding.code].remedy(blame),
        ..finding
    }
}

fn lightened(finding: Finding, most: Status, context: Context) -> Finding {
    if finding.status <= most {
        return finding;
    }
    let reweighed = weigh(
        Finding {
            status: most,
            ..finding
        },
        context.dialect,
        context.streamed,
    );
    Finding {
        status: most,
        ..reweighed
    }
}

impl Case {
    pub fn is(&self, fault: Fault) -> bool {
        self.finding.is(fault)
    }

    pub fn works(&self, experiment: &Experiment) -> bool {
        self.outcome(experiment) == Some(Outcome::Works)
    }

    pub fn fails(&self, experiment: &Experiment) -> bool {
        self.outcome(experiment) == Some(Outcome::Fails)
    }

    pub fn works_in_other_mode(&self) -> bool {
        self.outcome_in_other_mode() == Some(Outcome::Works)
    }

    pub fn fails_in_other_mode(&self) -> bool {
        self.outcome_in_other_mode() == Some(Outcome::Fails)
    }

    /// Whichever mode that was: the controls may be those of a like failure in the other one.
    fn outcome_in_other_mode(&self) -> Option<Outcome> {
        let mut controls = self.controls.iter();
        let control = controls.find(|each| matches!(each.experiment, Experiment::OtherMode(_)))?;
        Some(control.outcome)
    }

    fn is_untested(&self, experiment: &Experiment) -> bool {
        self.outcome(experiment) == Some(Outcome::Untested)
    }

    fn outcome(&self, experiment: &Experiment) -> Option<Outcome> {
        let control = self
            .controls
            .iter()
            .find(|control| control.experiment == *experiment)?;
        Some(control.outcome)
    }

    pub fn is_error(&self) -> bool {
        self.error.is_some()
    }

    pub fn has_class(&self, classes: &[Class]) -> bool {
        self.error
            .as_ref()
            .is_some_and(|error| classes.contains(&error.entry.class))
    }

    /// Refused, perhaps for something that the request held.
    pub fn is_refusal(&self) -> bool {
        self.error
            .as_ref()
            .is_some_and(|error| error.entry.class.may_be_content())
    }

    /// Servers complain of a broken call in the history as they do of one that the model has just made.
    pub fn may_be_about_history(&self) -> bool {
        let is_about_call = |error: &ApiError| error.entry.chance == Some(Chance::Model);
        self.is_refusal() || self.error.as_ref().is_some_and(is_about_call)
    }

    pub fn is_run_together(&self) -> bool {
        [
            Fault::CallsMerged,
            Fault::ArgsResent,
            Fault::ArgsBracePrefix,
        ]
        .iter()
        .any(|&fault| self.is(fault))
    }

    /// A change to dictated arguments of a kind that converters and parsers make.
    pub fn is_converters_work(&self) -> bool {
        use Fault::*;
        let kinds = [
            ArgsOptionalFilled,
            ArgsEmptyLost,
            ArgsLastLost,
            ArgsTypeChanged,
            ArgsBlanksChanged,
            ArgsMarkupChanged,
        ];
        kinds.iter().any(|&fault| self.is(fault))
    }

    fn curing_settings(&self) -> Option<&Settings> {
        self.controls
            .iter()
            .find_map(|control| match &control.experiment {
                Experiment::Settings(settings) if control.works() => Some(settings),
                _ => None,
            })
    }

    /// The window or the output limit is in the way, by the relay's own word.
    pub fn is_about_limit(&self) -> bool {
        self.has_class(&[Class::Window, Class::OutputLimit]) || self.is(Fault::TokenLimit)
    }

    fn is_openais_own_rule(&self) -> bool {
        let rules = [
            "array schema missing items",
            "object schema missing properties",
        ];
        let is_worded_so = |error: &ApiError| rules.iter().any(|rule| error.text.contains(rule));
        self.context.is_gpt_model && self.error.as_ref().is_some_and(is_worded_so)
    }

    fn calls_tool_invalid(&self) -> bool {
        self.has_class(&[Class::Schema])
            && self
                .error
                .as_ref()
                .is_some_and(|error| error.entry.blame == Blame::Config)
    }

    fn is_lost_in_streams(&self) -> bool {
        self.context.streamed && self.works_in_other_mode()
    }
}
