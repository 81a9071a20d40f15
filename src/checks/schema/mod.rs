//! The JSON Schema that MCP servers emit is accepted, and all of it reaches the model.

mod keywords;

use std::sync::Arc;

use futures_util::join;
use serde_json::{Value, json};

use super::narrowing::{Part, Parts};
use super::probe::Probe;
use super::step::{Sign, Step, Suspect, Tried, anything};
use super::weather::{self, declaring, fresh_code};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Conversation, Dialect, Experiment, Fault, Observation, Reply, Tool};
use crate::text::{excerpt, list};
use keywords::{CONST, KEYWORDS, Keyword, Place, REF};

pub static CHECK: Check = Check {
    id: CheckId::new("schema"),
    expected: "The keywords of popular MCP servers are accepted, and a call has every value that only the schema holds.",
    shown: "The schema keywords of popular MCP servers reached the model.",
    suite: Suite::Full,
    requests: 2,
    tokens: 1500,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
    run: |probe| Box::pin(run(probe)),
};

/// A form whose required fields each allow one value, which stands nowhere else.
#[derive(Clone)]
struct Form {
    /// Places in [`KEYWORDS`]. The required field of any other is a plain one-value enum.
    used: Vec<usize>,
    /// One for each keyword.
    values: Vec<String>,
}

impl Form {
    fn using(&self, used: &[usize]) -> Self {
        Self {
            used: used.into(),
            values: self.values.clone(),
        }
    }

    fn schema(&self) -> Value {
        let parse =
            |text| serde_json::from_str::<Value>(text).expect("the tests send every keyword");
        let mut schema = json!({"type": "object", "properties": {}});
        let mut required = Vec::new();
        for (index, (keyword, value)) in KEYWORDS.iter().zip(&self.values).enumerate() {
            let only = json!({"type": "string", "enum": [value]});
            match keyword.place {
                Place::Hiding(name, _) if !self.used.contains(&index) => {
                    let name = format!("plain_{name}");
                    schema["properties"][&name] = only;
                    required.push(name);
                }
                _ if !self.used.contains(&index) => {}
                Place::Hiding(name, hide) => {
                    if keyword.name == REF {
                        schema["$defs"]["Place"] = json!({"type": "object", "properties": {"region": only}, "required": ["region"]});
                    }
                    schema["properties"][name] = hide(only, value);
                    required.push(name.into());
                }
                Place::Field(name, field) => schema["properties"][name] = parse(field),
                Place::Root(name, value) => schema[name] = parse(value),
            }
        }
        schema["required"] = required.into();
        schema
    }

    fn conversation(&self) -> Conversation {
        let prompt = "Call the file_report tool once. Fill in each required field with the string value that its schema \
            allows, never null or a boolean. Leave the optional fields out.";
        let tool = Tool::new("file_report", "File the daily report.", self.schema());
        Conversation::new(prompt, vec![tool])
    }

    fn parts(&self) -> Parts {
        let part = |&index: &usize| Part {
            experiment: refusal_of(&KEYWORDS[index]),
            words: KEYWORDS[index].words.into(),
        };
        let form = self.clone();
        Parts {
            each: self.used.iter().map(part).collect(),
            build: Arc::new(move |places| {
                let used: Vec<_> = places.iter().map(|&place| form.used[place]).collect();
                form.using(&used).conversation()
            }),
        }
    }

    /// Finds each value anywhere in the arguments: that it arrived is the point, not where it was put.
    fn expect(&self, reply: &Reply) -> Result<(), Observation> {
        weather::any_call(reply)?;
        let call = &reply.calls[0];
        let arguments = call.arguments.to_uppercase();
        let missed = KEYWORDS
            .iter()
            .zip(&self.values)
            .filter(|(keyword, value)| {
                matches!(keyword.place, Place::Hiding(..)) && !arguments.contains(*value)
            });
        let missed: Vec<_> = missed.map(|(keyword, _)| keyword.name).collect();
        let fault = match missed[..] {
            [] => return Ok(()),
            [CONST] => Fault::SchemaConstIgnored,
            _ => Fault::SchemaValueMissed,
        };
        let detail = format!(
            "The call lacks the value behind {}: {}",
            list(missed),
            excerpt(&call.arguments, 300)
        );
        Err(fault.observed(detail).at(call.offset))
    }

    async fn test(&self, probe: &Probe<'_>, label: &str) -> Tried {
        let plain = self.using(&[]).conversation();
        let expect = |reply: &Reply| self.expect(reply);
        let step = Step::new(label, self.conversation(), &expect)
            .suspecting_for(&[Fault::SchemaValueMissed], Experiment::PlainSchema, &plain)
            .suspecting(Suspect {
                parts: Some(self.parts()),
                ..Suspect::new(Sign::Refusal, Experiment::PlainSchema, plain)
            });
        probe.test(&step).await
    }
}

fn refusal_of(keyword: &Keyword) -> Experiment {
    Experiment::Only(keyword.name.into())
}

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let (rich, loose) = join!(rich_schema(probe), loose_schemas(probe));
    probe.record(rich);
    loose
}

async fn rich_schema(probe: &Probe<'_>) -> Tried<()> {
    let mut form = Form {
        used: (0..KEYWORDS.len()).collect(),
        values: KEYWORDS.iter().map(|_| fresh_code()).collect(),
    };
    match form.test(probe, "a rich schema").await {
        Err(refusal) if refusal.case.works(&Experiment::TheRest) => {
            form.used
                .retain(|&index| !refusal.case.fails(&refusal_of(&KEYWORDS[index])));
            probe.record::<()>(Err(refusal));
            form.test(probe, "the rest of the schema").await.map(drop)
        }
        tried => tried.map(drop),
    }
}

/// Valid schemas that some first-party APIs refuse too, so they go apart from the rest.
async fn loose_schemas(probe: &Probe<'_>) -> Tried<()> {
    let rows = json!({"type": "object", "properties": {"rows": {"type": "array"}}});
    let mut loose = vec![
        (
            "an array with no items",
            Tool::new("add_rows", "Add rows to a table.", rows),
        ),
        (
            "a root with no properties",
            Tool::new(
                "count_tables",
                "Count the tables.",
                json!({"type": "object"}),
            ),
        ),
    ];
    // Codex passes a root that is a union on with no type. The other clients' APIs refuse that themselves.
    if probe.dialect() == Dialect::Responses {
        let by = |name: &str| json!({"type": "object", "properties": {name: {"type": "string"}}, "required": [name]});
        let union = json!({"properties": {}, "anyOf": [by("id"), by("name")]});
        loose.push((
            "a root with no type",
            Tool::new("find_table", "Find a table.", union),
        ));
    }
    let part = |(name, _): &(&str, Tool)| Part {
        experiment: Experiment::Only((*name).into()),
        words: Vec::new(),
    };
    let each = loose.iter().map(part).collect();
    let tools: Vec<_> = loose.into_iter().map(|(_, tool)| tool).collect();
    let step =
        Step::new("loose schemas", declaring(tools.clone()), &anything).suspecting(Suspect {
            parts: Some(Parts {
                each,
                build: Arc::new(move |places| {
                    declaring(places.iter().map(|&place| tools[place].clone()).collect())
                }),
            }),
            ..Suspect::new(
                Sign::Refusal,
                Experiment::StrictSchema,
                declaring(weather::tools()),
            )
        });
    probe.test(&step).await.map(drop)
}
