//! Relays that damage what the model says, and models that fail on their own.

use super::{
    ALL, Blame, Chat, Deviation, FRAGMENTED, Messages, Relay, Responses, Status, fails, symptom,
    untested,
};
use crate::demo::request::{Choice, Item, Request};
use crate::demo::scripted_model::Completion;

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "leaks-after-prose",
        about: "Its parser finds a call only at the very start of a reply.",
        dialects: ALL,
        symptom: fails("results", "call-leaked-as-text"),
        deviation: Deviation::Reply(|_, completion| {
            if !completion.text.is_empty() {
                leak_calls(completion, "\n");
            }
        }),
    },
    Relay {
        name: "forgetful-model",
        about: "A correct relay whose model retells tool results, but leaves out their codes.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "result-ignored", Blame::Model),
        deviation: Deviation::Reply(|request, completion| {
            if request.has_results() {
                let mut words: Vec<_> = completion.text.split_inclusive(['\n', ' ']).collect();
                words.retain(|word| !is_code(word));
                completion.text = words.concat();
            }
        }),
    },
    Relay {
        name: "idle-model",
        about: "A correct relay whose model calls a tool only when it is forced to.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "no-call", Blame::Model),
        deviation: Deviation::Reply(|request, completion| {
            if request.choice == Choice::Auto && !std::mem::take(&mut completion.calls).is_empty() {
                completion.text = "I cannot look that up.".into();
            }
        }),
    },
    Relay {
        name: "sloppy-model",
        about: "A correct relay whose model cannot copy a long text.",
        dialects: ALL,
        symptom: symptom("arguments", Status::Fail, "args-differ", Blame::Model),
        deviation: Deviation::Reply(|_, completion| {
            completion.text = completion.text.replace("Mississippi", "Missisippi");
            arguments(completion, |text| text.replace("Mississippi", "Missisippi"));
        }),
    },
    Relay {
        name: "stuttering-model",
        about: "A correct relay whose model writes its arguments twice.",
        dialects: &[Chat, Responses],
        symptom: symptom("fragments", Status::Fail, "args-resent", Blame::Unknown),
        deviation: Deviation::Reply(|_, completion| arguments(completion, |text| text.repeat(2))),
    },
    Relay {
        name: "cuts-answers",
        about: "Loses the end of streamed text.",
        dialects: ALL,
        symptom: fails("parallel", "result-missing"),
        deviation: Deviation::Reply(|request, completion| {
            completion.text = completion
                .text
                .chars()
                .take(if request.stream { 30 } else { usize::MAX })
                .collect()
        }),
    },
    Relay {
        name: "token-limit",
        about: "A correct relay whose model runs out of tokens in the middle of a call.",
        dialects: ALL,
        symptom: untested("token-limit", Blame::Config),
        deviation: Deviation::Reply(|_, completion| {
            completion.cut = true;
            arguments(completion, |text| text.chars().take(12).collect());
        }),
    },
    Relay {
        name: "no-usage",
        about: "Drops tool results and counts no tokens, so nothing shows whose fault it is.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "result-missing", Blame::Unknown),
        deviation: Deviation::Reply(|request, completion| {
            completion.input_tokens = 10;
            if request.has_results() {
                completion.text = "I got no result.".into();
            }
        }),
    },
    Relay {
        name: "counts-our-tokens",
        about: "Drops tool results, but counts the tokens of the request as it came.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "result-missing", Blame::Unknown),
        deviation: Deviation::Reply(|request, completion| {
            if request.has_results() {
                completion.text = "I got no result.".into();
            }
        }),
    },
    Relay {
        name: "merging-pool",
        about: "A third of its streams land on an upstream that joins parallel calls.",
        dialects: &[Messages, Responses],
        symptom: fails("parallel", "calls-merged"),
        deviation: Deviation::Reply(|request, completion| {
            if request.nth % 3 == 0 {
                join_calls(request, completion);
            }
        }),
    },
    Relay {
        name: "first-call-only",
        about: "Streams only the first of several calls.",
        dialects: ALL,
        symptom: fails("parallel", "only-first-call"),
        deviation: Deviation::Reply(|request, completion| {
            completion
                .calls
                .truncate(if request.stream { 1 } else { usize::MAX })
        }),
    },
    Relay {
        name: "loses-fragment",
        about: "Loses the last fragment of streamed arguments.",
        dialects: FRAGMENTED,
        symptom: fails("fragments", "args-fragment-lost"),
        deviation: Deviation::Reply(|request, completion| {
            if request.stream {
                arguments(completion, |text| text.trim_end_matches('}').into());
            }
        }),
    },
    Relay {
        name: "no-input",
        about: "Streams calls without their arguments.",
        dialects: ALL,
        symptom: fails("fragments", "tool-input-never-streamed"),
        deviation: Deviation::Reply(|request, completion| {
            if request.stream {
                arguments(completion, |_| String::new());
            }
        }),
    },
    Relay {
        name: "resends-arguments",
        about: "Streams the arguments, and then sends them again.",
        dialects: FRAGMENTED,
        symptom: fails("fragments", "args-resent"),
        deviation: Deviation::Reply(|request, completion| {
            if request.stream {
                arguments(completion, |text| text.repeat(2));
            }
        }),
    },
    Relay {
        name: "brace-prefix",
        about: "Opens streamed arguments with {}.",
        dialects: FRAGMENTED,
        symptom: fails("fragments", "args-brace-prefix"),
        deviation: Deviation::Reply(|request, completion| {
            if request.stream {
                arguments(completion, |text| format!("{{}}{text}"));
            }
        }),
    },
    Relay {
        name: "encodes-twice",
        about: "Encodes arguments twice.",
        dialects: &[Chat, Responses],
        symptom: fails("fragments", "arguments-wrong-type"),
        deviation: Deviation::Reply(|_, completion| {
            arguments(completion, |text| serde_json::Value::from(text).to_string())
        }),
    },
    Relay {
        name: "joins-calls",
        about: "Joins parallel calls into one block.",
        dialects: &[Messages, Responses],
        symptom: fails("parallel", "calls-merged"),
        deviation: Deviation::Reply(join_calls),
    },
    Relay {
        name: "same-ids",
        about: "Gives parallel calls one id.",
        dialects: ALL,
        symptom: fails("parallel", "call-id-duplicated"),
        deviation: Deviation::Reply(|_, completion| {
            if let [first, rest @ ..] = &mut completion.calls[..] {
                for call in rest.iter_mut() {
                    call.id = first.id.clone();
                }
            }
        }),
    },
    Relay {
        name: "counts-ids",
        about: "Numbers its ids from zero in every turn.",
        dialects: ALL,
        symptom: fails("results", "call-id-duplicated"),
        deviation: Deviation::Reply(|_, completion| {
            completion
                .calls
                .iter_mut()
                .enumerate()
                .for_each(|(index, call)| call.id = format!("call_{index}"))
        }),
    },
    Relay {
        name: "names-ids",
        about: "Makes each id from the tool's name and the call's place.",
        dialects: ALL,
        symptom: fails("results", "call-id-duplicated"),
        deviation: Deviation::Reply(|_, completion| {
            for (place, call) in completion.calls.iter_mut().enumerate() {
                call.id = format!("{}_{place}", call.name);
            }
        }),
    },
    Relay {
        name: "mixes-requests",
        about: "Puts one request's call into the reply to another.",
        dialects: ALL,
        symptom: fails("arguments", "call-of-another-request"),
        deviation: Deviation::Reply(|_, completion| {
            for call in completion
                .calls
                .iter_mut()
                .filter(|call| call.name == "save_page")
            {
                call.name = "get_status".into();
            }
        }),
    },
    Relay {
        name: "leaks-markup",
        about: "Its server does not parse the calls out of the text.",
        dialects: ALL,
        symptom: fails("round-trip", "call-leaked-as-text"),
        deviation: Deviation::Reply(|_, completion| leak_calls(completion, "")),
    },
    Relay {
        name: "breaks-characters",
        about: "Decodes each network read on its own.",
        dialects: ALL,
        symptom: fails("arguments", "utf8-split-corrupted"),
        deviation: Deviation::Reply(|request, completion| {
            if request.stream {
                arguments(completion, |text| text.replace('晴', "\u{fffd}\u{fffd}"));
            }
        }),
    },
    Relay {
        name: "removes-overlap",
        about: "Removes what it takes for overlap between fragments.",
        dialects: ALL,
        symptom: fails("arguments", "args-text-altered"),
        deviation: Deviation::Reply(|request, completion| {
            if request.stream {
                arguments(completion, |text| text.replace("1000000", "1000"));
            }
        }),
    },
    Relay {
        name: "lowers-names",
        about: "Returns tool names in lower case.",
        dialects: ALL,
        symptom: fails("tool-names", "tool-name-not-restored"),
        deviation: Deviation::Reply(|_, completion| {
            completion
                .calls
                .iter_mut()
                .for_each(|call| call.name.make_ascii_lowercase())
        }),
    },
    Relay {
        name: "flattens-namespaces",
        about: "Returns calls without their namespace.",
        dialects: &[Responses],
        symptom: fails("client-shape", "namespace-tool-lost"),
        deviation: Deviation::Reply(|_, completion| {
            completion
                .calls
                .iter_mut()
                .for_each(|call| call.namespace = None)
        }),
    },
    Relay {
        name: "mixed-pool",
        about: "Every other parallel request lands on an upstream that repeats ids.",
        dialects: ALL,
        symptom: fails("parallel", "call-id-duplicated"),
        deviation: Deviation::Reply(|request, completion| {
            if let ([Item::User(_)], [first, second], 0) = (
                &request.history[..],
                &mut completion.calls[..],
                request.nth % 2,
            ) {
                second.id = first.id.clone();
            }
        }),
    },
];

fn arguments(completion: &mut Completion, change: fn(&str) -> String) {
    for call in &mut completion.calls {
        call.arguments = change(&call.arguments);
    }
}

fn leak_calls(completion: &mut Completion, before_each: &str) {
    for call in std::mem::take(&mut completion.calls) {
        completion.text += &format!(
            "{before_each}<tool_call>{{\"name\": \"{}\", \"arguments\": {}}}</tool_call>",
            call.name, call.arguments
        );
    }
}

fn join_calls(request: &Request, completion: &mut Completion) {
    if request.stream && completion.calls.len() == 2 {
        let second = completion.calls.remove(1);
        completion.calls[0].arguments += &second.arguments;
    }
}

fn is_code(word: &str) -> bool {
    let word = word.trim();
    word.len() == 8
        && word
            .chars()
            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
}
