//! Relays that break the rules of their dialect's stream.

use serde_json::{Value, json};

use super::{
    ALL, Blame, Chat, Deviation, FRAGMENTED, Gemini, Messages, Relay, Responses, Status,
    call_deltas, each_object, fails, symptom, warns,
};

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "merges-calls",
        about: "Gives every parallel call index 0.",
        dialects: &[Chat],
        symptom: fails("parallel", "index-collapsed"),
        deviation: Deviation::Events(|_, events| {
            call_deltas(events).for_each(|delta| delta["index"] = 0.into())
        }),
    },
    Relay {
        name: "counts-from-one",
        about: "Numbers calls from 1.",
        dialects: &[Chat],
        symptom: warns("parallel", "index-offset"),
        deviation: Deviation::Events(|_, events| {
            call_deltas(events).for_each(|delta| {
                delta["index"] = (delta["index"].as_u64().unwrap_or(0) + 1).into()
            })
        }),
    },
    Relay {
        name: "no-index",
        about: "Streams fragments with no index.",
        dialects: &[Chat],
        symptom: fails("fragments", "index-missing-on-fragments"),
        deviation: Deviation::Events(|_, events| {
            call_deltas(events).for_each(|delta| remove(delta, "index"))
        }),
    },
    Relay {
        name: "no-ids",
        about: "Streams calls with no id.",
        dialects: &[Chat, Messages],
        symptom: fails("fragments", "call-id-missing"),
        deviation: Deviation::Events(|_, events| {
            events.iter_mut().for_each(|event| remove(event, "id"))
        }),
    },
    Relay {
        name: "number-ids",
        about: "Streams call ids that are JSON numbers.",
        dialects: &[Chat],
        symptom: fails("fragments", "call-id-not-string"),
        deviation: Deviation::Events(|_, events| {
            for delta in call_deltas(events).filter(|delta| delta.get("id").is_some()) {
                delta["id"] = fastrand::u32(..).into();
            }
        }),
    },
    Relay {
        name: "repeats-name",
        about: "Repeats the name on every delta.",
        dialects: &[Chat],
        symptom: warns("fragments", "name-late-or-repeated"),
        deviation: Deviation::Events(|_, events| {
            call_deltas(events).for_each(|delta| {
                if delta["function"]["name"].is_null() {
                    delta["function"]["name"] = "get_weather".into();
                }
            })
        }),
    },
    Relay {
        name: "cumulative",
        about: "Each fragment holds everything so far.",
        dialects: &[Chat],
        symptom: fails("fragments", "args-cumulative"),
        deviation: Deviation::Events(|_, events| {
            let mut so_far = String::new();
            for delta in call_deltas(events) {
                so_far += delta["function"]["arguments"].as_str().unwrap_or_default();
                delta["function"]["arguments"] = so_far.clone().into();
            }
        }),
    },
    Relay {
        name: "plain-finish",
        about: "Ends a streamed tool turn as a plain answer.",
        dialects: &[Chat, Messages],
        symptom: warns("fragments", "finish-reason-wrong"),
        deviation: Deviation::Frames(|_, frames| {
            replace(
                frames,
                &[
                    ("n\":\"tool_calls", "n\":\"stop"),
                    ("n\":\"tool_use", "n\":\"end_turn"),
                ],
            )
        }),
    },
    Relay {
        name: "no-finish",
        about: "Never gives a finish reason.",
        dialects: &[Chat],
        symptom: fails("parallel", "answer-never-finishes"),
        deviation: Deviation::Events(|_, events| {
            events
                .iter_mut()
                .for_each(|event| remove(event, "finish_reason"))
        }),
    },
    Relay {
        name: "null-choices",
        about: "Sends null for the choices of the usage chunk.",
        dialects: &[Chat],
        symptom: fails("fragments", "choices-null"),
        deviation: Deviation::Frames(|_, frames| {
            replace(frames, &[("\"choices\":[]", "\"choices\":null")])
        }),
    },
    Relay {
        name: "empty-heartbeat",
        about: "Sends empty data as a keep-alive.",
        dialects: &[Chat, Gemini],
        symptom: fails("fragments", "keepalive-as-data"),
        deviation: Deviation::Frames(|_, frames| {
            frames.insert(frames.len().min(1), "data: \n\n".into())
        }),
    },
    Relay {
        name: "single-newlines",
        about: "Puts no blank line between events.",
        dialects: &[Chat],
        symptom: fails("fragments", "events-not-separated"),
        deviation: Deviation::Frames(|_, frames| replace(frames, &[("\n\n", "\n")])),
    },
    Relay {
        name: "cuts-stream",
        about: "Closes the stream in the middle of a call.",
        dialects: FRAGMENTED,
        symptom: fails("fragments", "stream-cut"),
        deviation: Deviation::Frames(|_, frames| {
            let opening = frames
                .iter()
                .position(|frame| frame.contains(r#""input":{}"#));
            frames.truncate(opening.map_or(4, |place| place + 3));
        }),
    },
    Relay {
        name: "byte-order-mark",
        about: "Starts each stream with a byte order mark.",
        dialects: &[Responses],
        symptom: fails("fragments", "stream-starts-with-bom"),
        deviation: Deviation::Frames(|_, frames| frames[0].insert(0, '\u{feff}')),
    },
    Relay {
        name: "empty-stream",
        about: "Answers a request for a stream with nothing.",
        dialects: ALL,
        symptom: fails("fragments", "empty-200"),
        deviation: Deviation::Frames(|_, frames| frames.clear()),
    },
    Relay {
        name: "error-in-stream",
        about: "Reports a spent quota inside a success.",
        dialects: ALL,
        symptom: symptom(
            "fragments",
            Status::Inconclusive,
            "quota-exhausted",
            Blame::Account,
        ),
        deviation: Deviation::Events(|_, events| {
            *events = vec![
                json!({"type": "error", "error": {"message": "You exceeded your current quota"}}),
            ]
        }),
    },
    Relay {
        name: "no-message-stop",
        about: "Leaves out message_stop.",
        dialects: &[Messages],
        symptom: warns("fragments", "message-stop-missing"),
        deviation: Deviation::Events(|_, events| {
            events.retain(|event| event["type"] != "message_stop")
        }),
    },
    Relay {
        name: "no-block-stop",
        about: "Leaves out content_block_stop.",
        dialects: &[Messages],
        symptom: fails("fragments", "block-stop-missing"),
        deviation: Deviation::Events(|_, events| {
            events.retain(|event| event["type"] != "content_block_stop")
        }),
    },
    Relay {
        name: "starts-twice",
        about: "Sends message_start twice.",
        dialects: &[Messages],
        symptom: warns("fragments", "message-start-duplicated"),
        deviation: Deviation::Events(|_, events| events.insert(0, events[0].clone())),
    },
    Relay {
        name: "hides-thinking",
        about: "Leaves out thinking blocks, which its upstream then misses.",
        dialects: &[Messages],
        symptom: fails("reasoning", "thinking-block-dropped"),
        deviation: Deviation::Reply(|_, completion| completion.thinks = false),
    },
    Relay {
        name: "no-event-lines",
        about: "Leaves out the event lines.",
        dialects: &[Messages],
        symptom: warns("fragments", "event-lines-missing"),
        deviation: Deviation::Frames(|_, frames| replace(frames, &[("event: ", ": ")])),
    },
    Relay {
        name: "never-completes",
        about: "Leaves out response.completed.",
        dialects: &[Responses],
        symptom: fails("fragments", "terminal-event-missing"),
        deviation: Deviation::Events(|_, events| {
            events.retain(|event| event["type"] != "response.completed")
        }),
    },
    Relay {
        name: "never-done",
        about: "Leaves out response.output_item.done.",
        dialects: &[Responses],
        symptom: fails("fragments", "item-done-missing"),
        deviation: Deviation::Events(|_, events| {
            events.retain(|event| event["type"] != "response.output_item.done")
        }),
    },
    Relay {
        name: "never-added",
        about: "Leaves out response.output_item.added.",
        dialects: &[Responses],
        symptom: warns("fragments", "item-lifecycle-broken"),
        deviation: Deviation::Events(|_, events| {
            events.retain(|event| event["type"] != "response.output_item.added")
        }),
    },
    Relay {
        name: "empty-output",
        about: "Completes with an empty output.",
        dialects: &[Responses],
        symptom: warns("fragments", "completed-output-empty"),
        deviation: Deviation::Events(|_, events| {
            events
                .iter_mut()
                .filter_map(|event| event.get_mut("response"))
                .for_each(|response| response["output"] = json!([]))
        }),
    },
    Relay {
        name: "gemini-done",
        about: "Ends a Gemini stream with [DONE].",
        dialects: &[Gemini],
        symptom: fails("fragments", "done-marker-extra"),
        deviation: Deviation::Frames(|_, frames| frames.push("data: [DONE]\n\n".into())),
    },
    Relay {
        name: "gemini-comments",
        about: "Sends comments in a Gemini stream.",
        dialects: &[Gemini],
        symptom: fails("fragments", "sse-comment"),
        deviation: Deviation::Frames(|_, frames| frames.insert(0, ": ping\n\n".into())),
    },
];

fn remove(value: &mut Value, name: &str) {
    each_object(value, &|fields| _ = fields.shift_remove(name));
}

fn replace(frames: &mut [String], pairs: &[(&str, &str)]) {
    for frame in frames {
        for (from, to) in pairs {
            *frame = frame.replace(from, to);
        }
    }
}
