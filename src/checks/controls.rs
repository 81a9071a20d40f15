//! Experiments that find whose fault a failure is. They run only after one.

use futures_util::join;

use super::probe::{Expect, Failure, Outcome, Probe, anything};
use super::tool_results::{fresh_code, holds_code};
use crate::diagnose::Class;
use crate::model::{Blame, Conversation, Fault, Feature, Reply, Status};

/// Far fewer tokens than [`padding`] has under any tokenizer, and far more than a nonce varies by.
const RISE: u64 = 100;
/// A model that fails at random gets through this many rounds about once in a hundred failures.
const ROUNDS: usize = 3;

impl Probe<'_> {
    /// Asks for the first turn of a conversation, and looks into any failure.
    pub async fn open(
        &self,
        label: &str,
        conversation: &Conversation,
        expect: Expect<'_>,
    ) -> Outcome {
        match self.ask(label, conversation, expect).await {
            Err(failure) => Err(self.investigate(conversation, expect, failure).await),
            answer => answer,
        }
    }

    pub async fn investigate(
        &self,
        asked: &Conversation,
        expect: Expect<'_>,
        failure: Box<Failure>,
    ) -> Box<Failure> {
        let is_vague = matches!(failure.class(), Some(Class::Opaque | Class::Parameter));
        if self.is_control() {
            failure
        } else if is_vague && failure.finding.status == Status::Inconclusive {
            self.investigate_refusal(asked, failure).await
        } else if failure.class() == Some(Class::Schema) {
            // Our own tools are valid, so whatever is wrong with them was done on the way.
            failure.blaming(Blame::Gateway)
        } else if [
            Fault::CallsMerged,
            Fault::ArgsResent,
            Fault::ArgsBracePrefix,
        ]
        .iter()
        .any(|&f| failure.finding.is(f))
        {
            self.investigate_joined(asked, failure).await
        } else if failure.is_undecided() {
            self.investigate_reply(asked, expect, failure).await
        } else {
            failure
        }
    }

    async fn investigate_refusal(
        &self,
        asked: &Conversation,
        failure: Box<Failure>,
    ) -> Box<Failure> {
        if asked.stream
            && self
                .contrast("unstreamed", asked, &asked.streamed(false), &anything)
                .await
        {
            self.rename(failure, Fault::StreamRefused, "")
        } else if self
            .contrast(
                "with no tools",
                asked,
                &asked.with(|c| c.tools.clear()),
                &anything,
            )
            .await
        {
            self.rename(failure, Fault::ToolsRefused, "")
        } else {
            failure
        }
    }

    async fn investigate_reply(
        &self,
        asked: &Conversation,
        expect: Expect<'_>,
        failure: Box<Failure>,
    ) -> Box<Failure> {
        let is = |fault| failure.finding.is(fault);
        if self
            .contrast(
                other_mode(asked),
                asked,
                &asked.streamed(!asked.stream),
                expect,
            )
            .await
        {
            let when_streamed = [
                (Fault::NoCall, Fault::CallsDroppedFromReply),
                (Fault::ArgumentMissing, Fault::ToolInputNeverStreamed),
                (Fault::ArgsDiffer, Fault::ArgsTextAltered),
                (Fault::OneCallOnly, Fault::OnlyFirstCall),
            ];
            return match when_streamed
                .into_iter()
                .find(|&(vague, _)| asked.stream && is(vague))
            {
                Some((_, precise)) => self.rename(failure, precise, ""),
                None => failure.blaming(Blame::Gateway),
            };
        }
        if (is(Fault::ArgumentMissing) || is(Fault::SchemaValueMissed))
            && self.api().has_older_schema_field
        {
            let older = asked.with(|c| c.features.push(Feature::OlderSchemaField));
            if self
                .contrast("with the schema in `parameters`", asked, &older, expect)
                .await
            {
                return self.rename(failure, Fault::GeminiSchemaFieldIgnored, "");
            }
        } else if is(Fault::NoCall) {
            let padded = asked.with(|c| {
                c.tools
                    .iter_mut()
                    .take(1)
                    .for_each(|tool| tool.description += &padding())
            });
            match self
                .reaches_model("tool description", &failure.answer.reply, &padded)
                .await
            {
                Some(true) if !failure.is_silence() => return failure.blaming(Blame::Model),
                Some(false) if self.is_blind_to_tools(asked).await => {
                    return self.rename(failure, Fault::ToolsDropped, "");
                }
                _ => {}
            }
        } else if is(Fault::ToolNameNotRestored) {
            return self.investigate_name(asked, expect, failure).await;
        }
        failure
    }

    /// Values run together are a converter's work, unless the model writes them so in either mode.
    async fn investigate_joined(
        &self,
        asked: &Conversation,
        failure: Box<Failure>,
    ) -> Box<Failure> {
        let other = self
            .control()
            .ask(other_mode(asked), &asked.streamed(!asked.stream), &anything)
            .await;
        let is_same = other.is_err_and(|other| other.finding.code == failure.finding.code);
        let verdict = if is_same {
            "run together too, so the model may have written them"
        } else {
            "do not run together"
        };
        self.add_control(format!(
            "Sent {}, the arguments {verdict}.",
            other_mode(asked)
        ));
        if is_same {
            failure.blaming(Blame::Unknown)
        } else {
            failure
        }
    }

    /// Some relays count the tokens of messages only, so the model is asked what it can see.
    async fn is_blind_to_tools(&self, asked: &Conversation) -> bool {
        let code = fresh_code();
        let quiz = asked.with(|c| {
            c.prompt =
                "Which access code stands in the descriptions of your tools? Answer with that code only."
                    .into();
            c.tools.iter_mut().for_each(|tool| tool.description += &format!(" Access code: {code}."));
        });
        let answer = self
            .control()
            .ask("a code in a tool description", &quiz, &anything)
            .await;
        if answer.is_ok_and(|answer| {
            !answer.reply.calls.is_empty() || holds_code(&answer.reply.text, &code)
        }) {
            self.add_control(
                "Yet the model can read a tool's description, so the tools do arrive.",
            );
            return false;
        }
        self.add_control("The model cannot read a code in a tool's description.");
        self.repeats("the code", &format!("Access code: {code}"), &[&code])
            .await
            == Some(true)
    }

    /// A gateway changes a name the same way every time, though the model can spell it.
    async fn investigate_name(
        &self,
        asked: &Conversation,
        expect: Expect<'_>,
        failure: Box<Failure>,
    ) -> Box<Failure> {
        let names: Vec<_> = asked.tools.iter().map(|tool| tool.name.as_str()).collect();
        let (control, again, text) = (self.control(), asked.again(), names.join(" "));
        let (again, spells) = join!(
            control.ask("again", &again, expect),
            self.repeats("the tools' names", &text, &names)
        );
        let is_same = again.is_err_and(|again| again.finding.message == failure.finding.message);
        self.add_control(if is_same {
            "Asked again, the name changes in the same way."
        } else {
            "Asked again, the reply differs."
        });
        match spells {
            Some(true) if is_same => failure.blaming(Blame::Gateway),
            Some(false) => failure.blaming(Blame::Model),
            _ => failure,
        }
    }

    /// Whether `good` works where `bad` fails, several times over, so that a model's luck convicts nobody.
    /// `how` says what is different in `good`.
    pub async fn contrast(
        &self,
        how: &str,
        bad: &Conversation,
        good: &Conversation,
        expect: Expect<'_>,
    ) -> bool {
        let control = self.control();
        if let Err(failure) = control.ask(how, &good.again(), expect).await {
            let verb = if failure.is_telling() {
                "fails too"
            } else {
                "could not be tested"
            };
            self.add_control(format!("Sent {how}, it {verb} ({}).", failure.finding.code));
            return false;
        }
        let mut rounds = 0;
        while rounds < ROUNDS {
            let (bad, good) = (bad.again(), good.again());
            match join!(
                control.ask("as at first", &bad, expect),
                control.ask(how, &good, expect)
            ) {
                (Err(failure), Ok(_)) if failure.is_telling() => {
                    rounds += 1;
                    // No luck of the model's makes a refusal.
                    if failure.is_refusal() {
                        break;
                    }
                }
                _ => {
                    self.add_control(format!(
                        "Sent {how}, it works, but the difference does not repeat."
                    ));
                    return false;
                }
            }
        }
        let times = rounds + 1;
        self.add_control(format!(
            "Sent {how}, it works {times} times out of {times}. Sent as at first, it fails {times} times."
        ));
        true
    }

    /// Whether the part that `padded` lengthens reaches the model, going by its input token count.
    pub async fn reaches_model(
        &self,
        part: &str,
        plain: &Reply,
        padded: &Conversation,
    ) -> Option<bool> {
        let control = self.control();
        let count = async |label: &str, conversation: &Conversation| {
            let answer = control
                .ask(label, conversation, &anything)
                .await
                .unwrap_or_else(|failure| failure.answer);
            answer.reply.usage.input.filter(|&tokens| tokens > 0)
        };
        let Some(before) = plain.usage.input.filter(|&tokens| tokens > 0) else {
            self.add_control(format!(
                "The relay reports no input tokens, so they cannot show if the {part} arrives."
            ));
            return None;
        };
        let after = count(&format!("with a long {part}"), padded).await?;
        if after >= before.saturating_add(RISE) {
            self.add_control(format!(
                "With a long {part}, input tokens rise from {before} to {after}: it reaches the model."
            ));
            return Some(true);
        }
        // Some relays make their counts up, so the meter is tested before it is believed.
        let ask = |more: &str| {
            Conversation::new(format!("Say OK.{more}"), Vec::new()).streamed(padded.stream)
        };
        let (short, long) = (ask(""), ask(&padding()));
        let counts = join!(
            count("a short message", &short),
            count("a long message", &long)
        );
        let meter_works =
            matches!(counts, (Some(short), Some(long)) if long >= short.saturating_add(RISE));
        let is_dropped = meter_works && after.abs_diff(before) < RISE / 2;
        self.add_control(if is_dropped {
            format!("With a long {part}, input tokens stay level ({before}, {after}), though a long message raises them: it is dropped.")
        } else {
            format!("The relay's token counts do not follow the input, so they cannot show if the {part} arrives.")
        });
        is_dropped.then_some(false)
    }

    /// Whether the model can copy `wanted` out of a user message, with no tools in the way.
    pub async fn repeats(&self, what: &str, text: &str, wanted: &[&str]) -> Option<bool> {
        let asked = Conversation::new(
            format!("Repeat the following text exactly, and nothing else.\n\n{text}"),
            Vec::new(),
        );
        let answer = self
            .control()
            .ask("in a user message", &asked, &anything)
            .await
            .ok()?;
        let reply = answer.reply.text.to_lowercase();
        let repeats = wanted
            .iter()
            .all(|each| reply.contains(&each.to_lowercase()));
        self.add_control(format!(
            "From a user message, the model {} {what}.",
            if repeats {
                "repeats"
            } else {
                "does not repeat"
            }
        ));
        Some(repeats)
    }
}

fn other_mode(asked: &Conversation) -> &'static str {
    if asked.stream {
        "unstreamed"
    } else {
        "streamed"
    }
}

/// About 300 tokens of harmless text, short enough for any tool description.
pub fn padding() -> String {
    let readings =
        (0..40).map(|hour| format!(" Reading {hour}: {} hPa.", fastrand::u16(980..1040)));
    std::iter::once(" Station log:".into())
        .chain(readings)
        .collect::<Vec<String>>()
        .concat()
}
