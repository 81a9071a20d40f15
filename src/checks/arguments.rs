//! Arguments arrive exactly: none at all, nested ones, and a long awkward string.

use futures_util::join;
use serde_json::{Value, json};

use super::controls::copies;
use super::probe::Probe;
use super::step::{Step, Tried, anything};
use super::tool_results::FakeTools;
use super::weather::{self, fresh_code};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Conversation, Experiment, Fault, Observation, Reply, Tool};
use crate::text::{around, excerpt};

pub static CHECK: Check = Check {
    id: CheckId::new("arguments"),
    short: "args",
    expected: "An empty call with no arguments, and a call with the dictated arguments exactly.",
    suite: Suite::Full,
    requests: 3,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
    run: |probe| Box::pin(run(probe)),
};

const AWKWARD: [&str; 4] = [
    "北京今天天气晴朗，上海明天有小雨，请记得带伞。🌤️🚄🎉",
    "She said \"hello\" and saved it as C:\\Users\\me\\notes.txt.",
    "第二行：故宫、长城、外滩、豫园，一个都不能少。🐼🥟",
    "Bookkeeper Mississippi 1000000 {\"a\": [1, 2]} — café naïve.",
];

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let (none, dictated) = join!(no_arguments(probe), dictated(probe));
    probe.record(none);
    dictated
}

async fn no_arguments(probe: &Probe<'_>) -> Tried<()> {
    let tool = Tool::new(
        "get_status",
        "Get the weather station's status.",
        json!({"type": "object", "properties": {}}),
    );
    let conversation = Conversation::new(
        "Call the get_status tool, which takes no arguments, and tell me its result.",
        vec![tool],
    );
    let call = probe
        .test(&Step::new("no arguments", conversation, &is_empty_call))
        .await?;
    let replay = call.continued(FakeTools::default().results(&call.reply), None);
    probe
        .test(&Step::new("the empty call, replayed", replay, &anything))
        .await
        .map(drop)
}

fn is_empty_call(reply: &Reply) -> Result<(), Observation> {
    weather::any_call(reply)?;
    let Some(call) = reply.calls.iter().find(|call| !call.input().is_empty()) else {
        return Ok(());
    };
    let detail = format!(
        "The call has the arguments {}",
        excerpt(&call.arguments, 200)
    );
    Err(Fault::SchemaPlaceholderInjected
        .observed(detail)
        .at(call.offset))
}

async fn dictated(probe: &Probe<'_>) -> Tried<()> {
    let lines = (1..=8).map(|number| format!("{number}. {}", AWKWARD[number % AWKWARD.len()]));
    let wanted = json!({
        "title": format!("Trip {}", fresh_code()),
        "details": {"tags": ["travel", "天气"], "days": 3, "urgent": false, "stops": [{"name": "Bund", "hours": 2.5}]},
        "text": lines.collect::<Vec<_>>().join("\n"),
    });
    let prompt = format!(
        "Call the save_note tool once, with exactly these arguments:\n\n```json\n{wanted}\n```"
    );
    let conversation = Conversation::new(
        prompt,
        vec![Tool::new("save_note", "Save a note.", schema_of(&wanted))],
    );
    let expect = |reply: &Reply| matches_exactly(reply, &wanted);
    let Err(mut failure) = probe
        .test(&Step::new("dictated arguments", conversation, &expect))
        .await
    else {
        return Ok(());
    };
    if failure.case.is(Fault::ArgsDiffer) && !failure.case.works(&Experiment::OtherMode) {
        let control = copies(&probe.for_controls(), &AWKWARD.join("\n"), &AWKWARD).await;
        failure.case.controls.push(control);
    }
    Err(failure)
}

fn schema_of(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let properties: Value = fields
                .iter()
                .map(|(name, value)| (name.clone(), schema_of(value)))
                .collect();
            json!({"type": "object", "properties": properties, "required": fields.keys().collect::<Vec<_>>()})
        }
        Value::Array(items) => json!({"type": "array", "items": schema_of(&items[0])}),
        Value::Number(_) => json!({"type": "number"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        _ => json!({"type": "string"}),
    }
}

fn matches_exactly(reply: &Reply, wanted: &Value) -> Result<(), Observation> {
    weather::any_call(reply)?;
    let call = &reply.calls[0];
    let found = difference("arguments", wanted, &call.input().into());
    found.map_or(Ok(()), |difference| {
        Err(Fault::ArgsDiffer.observed(difference).at(call.offset))
    })
}

fn difference(path: &str, wanted: &Value, got: &Value) -> Option<String> {
    match (wanted, got) {
        (Value::Object(wanted), Value::Object(got)) if wanted.len() == got.len() => {
            wanted.iter().find_map(|(name, value)| {
                difference(
                    &format!("{path}.{name}"),
                    value,
                    got.get(name).unwrap_or(&Value::Null),
                )
            })
        }
        (Value::Array(wanted), Value::Array(got)) if wanted.len() == got.len() => wanted
            .iter()
            .zip(got)
            .enumerate()
            .find_map(|(index, (a, b))| difference(&format!("{path}[{index}]"), a, b)),
        (Value::String(wanted), Value::String(got)) if wanted != got => {
            let at = wanted
                .bytes()
                .zip(got.bytes())
                .take_while(|(a, b)| a == b)
                .count();
            Some(format!(
                "At byte {at}, {path} should read {} but reads {}",
                around(wanted, at, 24),
                around(got, at, 24)
            ))
        }
        _ if wanted == got || (wanted.is_number() && wanted.as_f64() == got.as_f64()) => None,
        _ => Some(format!(
            "{path} should be {} but is {}",
            excerpt(&wanted.to_string(), 120),
            excerpt(&got.to_string(), 120)
        )),
    }
}
