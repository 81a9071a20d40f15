//! Relays and models that do not take a picture in a tool's result.

use super::{ALL, Blame, Deviation, Relay, Status, symptom, warns};
use crate::demo::request::{Item, refuse_if};
use crate::demo::scripted_model::PICTURE_SIZE;

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "refuses-pictures",
        about: "Refuses a picture, without saying why.",
        dialects: ALL,
        symptom: symptom("images", Status::Warn, "image-refused", Blame::Unknown),
        deviation: Deviation::Request(|request| {
            refuse_if(request.has_picture(), 400, "Bad request")
        }),
    },
    Relay {
        name: "text-only-model",
        about: "A correct relay whose model takes no pictures, and says so.",
        dialects: ALL,
        symptom: symptom("images", Status::Warn, "image-refused", Blame::Model),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.has_picture(),
                400,
                "This model does not support image input",
            )
        }),
    },
    Relay {
        name: "drops-pictures",
        about: "Keeps only the text of a result.",
        dialects: ALL,
        symptom: warns("images", "image-dropped"),
        deviation: Deviation::Request(|request| {
            request
                .history
                .retain(|item| !matches!(item, Item::Picture(_)));
            Ok(())
        }),
    },
    Relay {
        name: "pictures-as-text",
        about: "Passes a picture's base64 on as text.",
        dialects: ALL,
        symptom: warns("images", "image-as-text"),
        deviation: Deviation::Request(|request| {
            for item in &mut request.history {
                if let Item::Picture(png) = item {
                    *item = Item::User(std::mem::take(png));
                }
            }
            Ok(())
        }),
    },
    Relay {
        name: "bills-pictures-by-size",
        about: "Counts a picture's bytes as tokens, and its model neither reads nor quotes it.",
        dialects: ALL,
        symptom: symptom("images", Status::Warn, "image-unread", Blame::Unknown),
        deviation: Deviation::Reply(|request, completion| {
            if let Some(Item::Picture(png)) = request.history.last() {
                completion.input_tokens += png.len();
                completion.text = "I cannot make that out.".into();
            }
        }),
    },
    Relay {
        name: "free-pictures",
        about: "A correct relay that counts no tokens for a picture, and whose model misreads one band.",
        dialects: ALL,
        symptom: symptom("images", Status::Warn, "image-unread", Blame::Unknown),
        deviation: Deviation::Reply(|request, completion| {
            if request.has_picture() {
                completion.input_tokens -= PICTURE_SIZE / 4;
                let last_band = completion.text.rfind(',').unwrap_or_default();
                completion.text.replace_range(last_band.., ", orange.");
            }
        }),
    },
    Relay {
        name: "colour-blind-model",
        about: "A correct relay whose model misreads pictures.",
        dialects: ALL,
        symptom: symptom("images", Status::Warn, "image-unread", Blame::Unknown),
        deviation: Deviation::Reply(|request, completion| {
            if request.has_picture() {
                completion.text = "The picture is grey.".into();
            }
        }),
    },
];
