//! Relays that damage what the model says, and models that fail on their own.

use super::{
    ALL, Blame, Chat, FRAGMENTED, Messages, Relay, Responses, Status, Twist, fails, symptom,
    untested,
};
use crate::demo::ask::Item;
use crate::demo::mind::Say;

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "forgetful-model",
        about: "A sound relay whose model ignores tool results.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "result-ignored", Blame::Model),
        twist: Twist::Reply(|ask, say| {
            if ask.has_results() {
                say.text = "It is probably sunny.".into();
            }
        }),
    },
    Relay {
        name: "idle-model",
        about: "A sound relay whose model never calls a tool.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "no-call", Blame::Model),
        twist: Twist::Reply(|_, say| {
            if !std::mem::take(&mut say.calls).is_empty() {
                say.text = "I cannot look that up.".into();
            }
        }),
    },
    Relay {
        name: "one-call-model",
        about: "A sound relay whose model makes one call at a time.",
        dialects: ALL,
        symptom: symptom("parallel", Status::Fail, "one-call-only", Blame::Unknown),
        twist: Twist::Reply(|_, say| say.calls.truncate(1)),
    },
    Relay {
        name: "sloppy-model",
        about: "A sound relay whose model cannot copy a long text.",
        dialects: ALL,
        symptom: symptom("arguments", Status::Fail, "args-differ", Blame::Model),
        twist: Twist::Reply(|_, say| {
            say.text = say.text.replace("Mississippi", "Missisippi");
            arguments(say, |text| text.replace("Mississippi", "Missisippi"));
        }),
    },
    Relay {
        name: "stuttering-model",
        about: "A sound relay whose model writes its arguments twice.",
        dialects: &[Chat, Responses],
        symptom: symptom("fragments", Status::Fail, "args-resent", Blame::Unknown),
        twist: Twist::Reply(|_, say| arguments(say, |text| text.repeat(2))),
    },
    Relay {
        name: "cuts-answers",
        about: "Loses the end of streamed text.",
        dialects: ALL,
        symptom: fails("parallel", "result-missing"),
        twist: Twist::Reply(|ask, say| {
            say.text = say
                .text
                .chars()
                .take(if ask.stream { 30 } else { usize::MAX })
                .collect()
        }),
    },
    Relay {
        name: "token-limit",
        about: "A sound relay whose model runs out of tokens in the middle of a call.",
        dialects: ALL,
        symptom: untested("token-limit", Blame::Config),
        twist: Twist::Reply(|_, say| {
            say.cut = true;
            arguments(say, |text| text.chars().take(12).collect());
        }),
    },
    Relay {
        name: "no-usage",
        about: "Drops tool results and counts no tokens, so nothing shows whose fault it is.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "result-missing", Blame::Unknown),
        twist: Twist::Reply(|ask, say| {
            say.input_tokens = 10;
            if ask.has_results() {
                say.text = "I got no result.".into();
            }
        }),
    },
    Relay {
        name: "first-call-only",
        about: "Streams only the first of several calls.",
        dialects: ALL,
        symptom: fails("parallel", "only-first-call"),
        twist: Twist::Reply(|ask, say| say.calls.truncate(if ask.stream { 1 } else { usize::MAX })),
    },
    Relay {
        name: "loses-fragment",
        about: "Loses the last fragment of streamed arguments.",
        dialects: FRAGMENTED,
        symptom: fails("fragments", "args-fragment-lost"),
        twist: Twist::Reply(|ask, say| {
            if ask.stream {
                arguments(say, |text| text.trim_end_matches('}').into());
            }
        }),
    },
    Relay {
        name: "no-input",
        about: "Streams calls without their arguments.",
        dialects: ALL,
        symptom: fails("fragments", "tool-input-never-streamed"),
        twist: Twist::Reply(|ask, say| {
            if ask.stream {
                arguments(say, |_| String::new());
            }
        }),
    },
    Relay {
        name: "resends-arguments",
        about: "Streams the arguments, and then sends them again.",
        dialects: FRAGMENTED,
        symptom: fails("fragments", "args-resent"),
        twist: Twist::Reply(|ask, say| {
            if ask.stream {
                arguments(say, |text| text.repeat(2));
            }
        }),
    },
    Relay {
        name: "brace-prefix",
        about: "Opens streamed arguments with {}.",
        dialects: FRAGMENTED,
        symptom: fails("fragments", "args-brace-prefix"),
        twist: Twist::Reply(|ask, say| {
            if ask.stream {
                arguments(say, |text| format!("{{}}{text}"));
            }
        }),
    },
    Relay {
        name: "encodes-twice",
        about: "Encodes arguments twice.",
        dialects: &[Chat, Responses],
        symptom: fails("fragments", "arguments-wrong-type"),
        twist: Twist::Reply(|_, say| {
            arguments(say, |text| serde_json::Value::from(text).to_string())
        }),
    },
    Relay {
        name: "joins-calls",
        about: "Joins parallel calls into one block.",
        dialects: &[Messages, Responses],
        symptom: fails("parallel", "calls-merged"),
        twist: Twist::Reply(|ask, say| {
            if ask.stream && say.calls.len() == 2 {
                let second = say.calls.remove(1);
                say.calls[0].arguments += &second.arguments;
            }
        }),
    },
    Relay {
        name: "same-ids",
        about: "Gives parallel calls one id.",
        dialects: ALL,
        symptom: fails("parallel", "call-id-duplicated"),
        twist: Twist::Reply(|_, say| {
            if let [first, rest @ ..] = &mut say.calls[..] {
                rest.iter_mut().for_each(|call| call.id = first.id.clone());
            }
        }),
    },
    Relay {
        name: "counts-ids",
        about: "Numbers its ids from zero in every turn.",
        dialects: ALL,
        symptom: fails("results", "call-id-duplicated"),
        twist: Twist::Reply(|_, say| {
            say.calls
                .iter_mut()
                .enumerate()
                .for_each(|(place, call)| call.id = format!("call_{place}"))
        }),
    },
    Relay {
        name: "leaks-markup",
        about: "Its server does not parse the calls out of the text.",
        dialects: ALL,
        symptom: fails("round-trip", "call-leaked-as-text"),
        twist: Twist::Reply(|_, say| {
            for call in std::mem::take(&mut say.calls) {
                say.text += &format!(
                    "<tool_call>{{\"name\": \"{}\", \"arguments\": {}}}</tool_call>",
                    call.name, call.arguments
                );
            }
        }),
    },
    Relay {
        name: "breaks-characters",
        about: "Decodes each network read on its own.",
        dialects: ALL,
        symptom: fails("arguments", "utf8-split-corrupted"),
        twist: Twist::Reply(|ask, say| {
            if ask.stream {
                arguments(say, |text| text.replace('晴', "\u{fffd}\u{fffd}"));
            }
        }),
    },
    Relay {
        name: "removes-overlap",
        about: "Removes what it takes for overlap between fragments.",
        dialects: ALL,
        symptom: fails("arguments", "args-text-altered"),
        twist: Twist::Reply(|ask, say| {
            if ask.stream {
                arguments(say, |text| text.replace("1000000", "1000"));
            }
        }),
    },
    Relay {
        name: "lowers-names",
        about: "Returns tool names in lower case.",
        dialects: ALL,
        symptom: fails("tool-names", "tool-name-not-restored"),
        twist: Twist::Reply(|_, say| {
            say.calls
                .iter_mut()
                .for_each(|call| call.name.make_ascii_lowercase())
        }),
    },
    Relay {
        name: "flattens-namespaces",
        about: "Returns calls without their namespace.",
        dialects: &[Responses],
        symptom: fails("client-shape", "namespace-tool-lost"),
        twist: Twist::Reply(|_, say| say.calls.iter_mut().for_each(|call| call.namespace = None)),
    },
    Relay {
        name: "mixed-pool",
        about: "Every other parallel request lands on an upstream that repeats ids.",
        dialects: ALL,
        symptom: fails("parallel", "call-id-duplicated"),
        twist: Twist::Reply(|ask, say| {
            if let ([Item::User(_)], [first, second], 0) =
                (&ask.history[..], &mut say.calls[..], ask.nth % 2)
            {
                second.id = first.id.clone();
            }
        }),
    },
];

fn arguments(say: &mut Say, change: fn(&str) -> String) {
    say.calls
        .iter_mut()
        .for_each(|call| call.arguments = change(&call.arguments));
}
