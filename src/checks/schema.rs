//! The JSON Schema that MCP servers emit is accepted, and all of it reaches the model.

use serde_json::{Value, json};
use strum::VariantArray;

use super::probe::Probe;
use super::step::{Sign, Step, Suspect, Tried};
use super::weather::{self, fresh_code};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Conversation, Experiment, Fault, Observation, Reply, Tool};
use crate::text::{excerpt, list};

pub static CHECK: Check = Check {
    id: CheckId::new("schema"),
    short: "schm",
    expected: "A call with every value that only the schema holds.",
    suite: Suite::Full,
    requests: 1,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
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
        let has = |index: usize| arguments.contains(&self.values[index]);
        let found = [
            (Keyword::Ref, has(0)),
            (Keyword::OneOf, has(1) || has(2)),
            (Keyword::AnyOf, has(3)),
            (Keyword::Const, has(4)),
            (Keyword::PatternProperty, has(5)),
        ];
        let missed: Vec<_> = found
            .iter()
            .filter(|(_, found)| !found)
            .map(|&(keyword, _)| keyword)
            .collect();
        let fault = match missed[..] {
            [] => return Ok(()),
            [Keyword::Const] => Fault::SchemaConstIgnored,
            _ => Fault::SchemaValueMissed,
        };
        let detail = format!(
            "The call lacks the value behind {}: {}",
            list(missed),
            excerpt(&call.arguments, 300)
        );
        Err(fault.observed(detail).at(call.offset))
    }
}

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let form = Form {
        used: Keyword::VARIANTS.into(),
        values: std::array::from_fn(|_| fresh_code()),
    };
    let plain = form.using([]).conversation();
    let alone = |&keyword: &Keyword| {
        (
            Experiment::Only(keyword.to_string()),
            form.using([keyword]).conversation(),
        )
    };
    let expect = |reply: &Reply| form.expect(reply);
    let step = Step::new("a rich schema", form.conversation(), &expect)
        .suspecting(Suspect {
            parts: form.used.iter().map(alone).collect(),
            ..Suspect::new(Sign::Refusal, Experiment::PlainSchema, plain.clone())
        })
        .suspecting(Suspect::new(
            Sign::Fault(Fault::SchemaValueMissed),
            Experiment::PlainSchema,
            plain,
        ));
    probe.test(&step).await.map(drop)
}
