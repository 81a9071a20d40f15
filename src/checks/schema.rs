//! The JSON Schema that MCP servers emit is accepted, and all of it reaches the model.

use futures_util::future::join_all;
use serde_json::{Value, json};
use strum::VariantArray;

use super::probe::{Failure, Outcome, Probe, anything};
use super::tool_results::fresh_code;
use super::{Check, Reach, Suite, weather};
use crate::model::{CheckId, Conversation, Fault, Observation, Reply, Tool};
use crate::text::{excerpt, list};

pub static CHECK: Check = Check {
    id: CheckId::new("schema"),
    short: "schm",
    expected: "A call with every value that only the schema holds.",
    suite: Suite::Full,
    requests: 1,
    reach: Reach::SomeTools,
    run: |probe| Box::pin(run(probe)),
};

#[derive(Clone, Copy, PartialEq, strum::Display, VariantArray)]
#[strum(serialize_all = "camelCase")]
enum Keyword {
    #[strum(to_string = "$ref with $defs")]
    Ref,
    OneOf,
    AnyOf,
    Const,
    #[strum(to_string = "$schema")]
    Schema,
    AdditionalProperties,
    #[strum(to_string = "a property named pattern")]
    PatternProperty,
}

/// A form with one field behind each keyword, whose only allowed values stand nowhere else.
struct Form {
    /// The keywords that are used. Any other's field is a plain one-value enum.
    used: Vec<Keyword>,
    values: [String; 6],
}

impl Form {
    fn using(&self, used: impl IntoIterator<Item = Keyword>) -> Self {
        Self {
            used: used.into_iter().collect(),
            values: self.values.clone(),
        }
    }

    fn conversation(&self) -> Conversation {
        let [region, channel, other_channel, level, version, pattern] = &self.values;
        let only = |value: &str| json!({"type": "string", "enum": [value]});
        let either = |keyword, with: Value, without: Value| {
            if self.used.contains(&keyword) {
                with
            } else {
                without
            }
        };
        let place = json!({"type": "object", "properties": {"region": only(region)}, "required": ["region"]});
        let pattern_name = if self.used.contains(&Keyword::PatternProperty) {
            "pattern"
        } else {
            "search"
        };
        let mut schema = json!({"type": "object", "properties": {
            "place": either(Keyword::Ref, json!({"$ref": "#/$defs/Place"}), place.clone()),
            "channel": either(Keyword::OneOf, json!({"oneOf": [only(channel), only(other_channel)]}), only(channel)),
            "level": either(Keyword::AnyOf, json!({"anyOf": [only(level), {"type": "null"}]}), only(level)),
            "version": either(Keyword::Const, json!({"type": "string", "const": version}), only(version)),
            pattern_name: only(pattern),
        }, "required": ["place", "channel", "level", "version", pattern_name]});
        for keyword in &self.used {
            match keyword {
                Keyword::Ref => schema["$defs"] = json!({"Place": place}),
                Keyword::Schema => {
                    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into()
                }
                Keyword::AdditionalProperties => schema["additionalProperties"] = false.into(),
                _ => {}
            }
        }
        let prompt = "Call the file_report tool once. Fill in every field with a string value that its schema allows, never null.";
        Conversation::new(
            prompt,
            vec![Tool::new("file_report", "File the daily report.", schema)],
        )
    }

    /// Finds each value anywhere in the arguments: that it arrived is the point, not where it was put.
    fn expect(&self, reply: &Reply) -> Result<(), Observation> {
        weather::any_call(reply)?;
        let call = &reply.calls[0];
        let arguments = call.arguments.to_uppercase();
        let has = |place: usize| arguments.contains(&self.values[place]);
        let found = [
            (Keyword::Ref, has(0)),
            (Keyword::OneOf, has(1) || has(2)),
            (Keyword::AnyOf, has(3)),
            (Keyword::Const, has(4)),
            (Keyword::PatternProperty, has(5)),
        ];
        let missed = list(
            found
                .iter()
                .filter(|(_, found)| !found)
                .map(|(keyword, _)| keyword),
        );
        let detail = format!(
            "The call lacks the value behind {missed}: {}",
            excerpt(&call.arguments, 300)
        );
        if missed.is_empty() {
            Ok(())
        } else {
            Err(Fault::SchemaValueMissed.observed(detail).at(call.offset))
        }
    }
}

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let form = Form {
        used: Keyword::VARIANTS.into(),
        values: std::array::from_fn(|_| fresh_code()),
    };
    let (asked, plain) = (form.conversation(), form.using([]).conversation());
    let expect = |reply: &Reply| form.expect(reply);
    let Err(failure) = probe.ask("a rich schema", &asked, &expect).await else {
        return Ok(());
    };
    Err(if failure.is_refusal() {
        name_refused_keywords(probe, &form, failure).await
    } else if !failure.finding.is(Fault::SchemaValueMissed) {
        probe.investigate(&asked, &expect, failure).await
    } else if probe
        .contrast(
            "with the same values in plain enums",
            &asked,
            &plain,
            &expect,
        )
        .await
    {
        probe.rename(failure, Fault::SchemaSilentlyStripped, "")
    } else {
        probe.investigate(&plain, &expect, failure).await
    })
}

async fn name_refused_keywords(
    probe: &Probe<'_>,
    form: &Form,
    failure: Box<Failure>,
) -> Box<Failure> {
    let control = probe.control();
    let send = async |label: &str, used: Vec<Keyword>| {
        control
            .ask(label, &form.using(used).conversation(), &anything)
            .await
    };
    let (usual, others): (Vec<_>, Vec<_>) = form
        .used
        .iter()
        .partition(|keyword| matches!(keyword, Keyword::Ref | Keyword::OneOf));
    let suspects = if send("without $ref and oneOf", others).await.is_ok() {
        probe.add_control("With $ref and oneOf inlined, the schema is accepted.");
        usual
    } else if send("with no keywords", Vec::new()).await.is_ok() {
        probe.add_control(
            "With $ref and oneOf inlined, it is still refused; with no keywords at all, it is accepted.",
        );
        form.used.clone()
    } else {
        probe.add_control("A plain schema is not accepted either.");
        return failure;
    };
    let alone = join_all(
        suspects
            .iter()
            .map(async |&keyword| send(&format!("with only {keyword}"), vec![keyword]).await),
    )
    .await;
    let refused = suspects
        .iter()
        .zip(alone)
        .filter(|(_, outcome)| outcome.as_ref().is_err_and(|f| f.is_refusal()));
    let mut refused = list(refused.map(|(keyword, _)| keyword));
    if refused.is_empty() {
        if !send("as at first", form.used.clone())
            .await
            .is_err_and(|again| again.is_refusal())
        {
            probe.add_control(
                "No keyword is refused alone, and sent again the whole schema is not refused.",
            );
            return failure;
        }
        refused = format!("{} together", list(suspects));
    }
    probe.rename(
        failure,
        Fault::SchemaKeywordRejected,
        &format!("Refused: {refused}."),
    )
}
