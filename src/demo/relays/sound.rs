//! Relays that are odd in ways that harm nobody, or that we must adapt to.

use super::{ALL, Chat, Deviation, FRAGMENTED, Gemini, Messages, Relay, call_deltas};
use crate::demo::request::{Choice, Item, refuse_if};

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "sound",
        about: "Does everything right.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::None,
    },
    Relay {
        name: "whole-arguments",
        about: "Sends arguments in one piece.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Reply(|_, completion| completion.fragment = 100_000),
    },
    Relay {
        name: "comments",
        about: "Sends comments between events.",
        dialects: FRAGMENTED,
        symptom: None,
        deviation: Deviation::Frames(|_, frames| {
            frames
                .iter_mut()
                .for_each(|frame| frame.insert_str(0, ": ping\n\n"))
        }),
    },
    Relay {
        name: "crlf",
        about: "Ends lines with CRLF, and puts no space after the colon.",
        dialects: FRAGMENTED,
        symptom: None,
        deviation: Deviation::Frames(|_, frames| {
            for frame in frames.iter_mut() {
                *frame = frame.replace('\n', "\r\n").replace("data: ", "data:");
            }
        }),
    },
    Relay {
        name: "tiny-packets",
        about: "Splits its bytes anywhere, even inside characters.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Packets(7),
    },
    Relay {
        name: "blank-names",
        about: "Sends an empty name with each later fragment, as LM Studio does.",
        dialects: &[Chat],
        symptom: None,
        deviation: Deviation::Events(|_, events| {
            for delta in call_deltas(events).filter(|delta| delta["id"].is_null()) {
                delta["type"] = "function".into();
                delta["function"]["name"] = "".into();
            }
        }),
    },
    Relay {
        name: "chatty",
        about: "Talks before it calls.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Reply(|_, completion| {
            completion.text.insert_str(0, "好的, let me see. ")
        }),
    },
    Relay {
        name: "always-thinks",
        about: "Reasons before every call, and wants that reasoning back.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Request(|request| {
            request.thinking = true;
            Ok(())
        }),
    },
    Relay {
        name: "own-spelling",
        about: "Writes cities in Chinese and codes in lower case.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Reply(|_, completion| {
            completion.text = completion.text.to_lowercase();
            for call in completion
                .calls
                .iter_mut()
                .filter(|call| call.name == "get_weather")
            {
                call.arguments = call
                    .arguments
                    .replace("Beijing", "北京市")
                    .replace("Shanghai", "Shanghai, China");
            }
        }),
    },
    Relay {
        name: "curious-model",
        about: "Looks up the time too, before it answers.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Request(|request| {
            let results = request
                .history
                .iter()
                .filter(|item| matches!(item, Item::Result { .. }))
                .count();
            if results == 1 {
                request
                    .history
                    .push(Item::User("Also call get_time.".into()));
            }
            Ok(())
        }),
    },
    Relay {
        name: "busy",
        about: "Answers the first request of each kind with a 429.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Request(|request| {
            refuse_if(request.nth == 0, 429, "Rate limit reached for requests")
        }),
    },
    Relay {
        name: "bearer-only",
        about: "Takes its key only as a Bearer token.",
        dialects: &[Messages, Gemini],
        symptom: None,
        deviation: Deviation::Request(|request| {
            refuse_if(
                !request.headers.contains_key("authorization"),
                401,
                "invalid x-api-key",
            )
        }),
    },
    Relay {
        name: "no-forcing",
        about: "Its model cannot be forced to call a tool.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Request(|request| {
            refuse_if(
                matches!(request.choice, Choice::Required | Choice::Named(_)),
                400,
                "Thinking mode does not support this tool_choice",
            )
        }),
    },
];
