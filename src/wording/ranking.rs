//! Why a row stands where it does.

use super::row_title;
use crate::diagnose::short_name;
use crate::model::{Client, RowId, Run};
use crate::text::{count, duration, list};
use crate::verdict::{Cause, Outlook, RelativeTime, Speed, Standing, Verdicts};

pub const RANK_RULE: &str = "Ranked by what works. Time counts only for the same model, and only beyond noise; rows that tie share a rank.";

/// The reason for a row's rank.
pub struct Reason {
    /// In a few words.
    pub short: String,
    pub sentence: String,
}

/// A chosen client's own cause comes before the row's.
pub fn rank_reason(
    run: &Run,
    verdicts: &Verdicts,
    standing: Standing,
    client: Option<Client>,
) -> Reason {
    let verdict = &verdicts[standing.row];
    let own = client.and_then(|client| verdict.clients.get(&client)?.cause.as_ref());
    let reason = |short: &str, sentence: String| Reason {
        short: short.into(),
        sentence,
    };
    if verdict.outlook() == Outlook::Pending {
        return reason("", "Still testing.".into());
    }
    if let Some(Cause {
        code, title, check, ..
    }) = own.or(verdict.conclusion.cause())
    {
        return reason(short_name(code), format!("{title} ({check})."));
    }
    if verdict.sample.slips > 0 {
        let slips = verdict.sample.slips;
        return reason(
            &format!("{slips} retried"),
            format!("{} had to be sent again.", count(slips, "request")),
        );
    }
    let median = |row: RowId| f64::from(verdicts[row].speed.median_ms.unwrap_or(0).max(1));
    let name = |row: RowId| format!("{} ({})", run[row].name, run[row].dialect);
    match standing.time {
        RelativeTime::Alone => reason(
            "no fault",
            "No fault. No rival with this model has the same results.".into(),
        ),
        RelativeTime::Fastest => reason(
            "fastest",
            "No fault, and the fastest with this model.".into(),
        ),
        RelativeTime::Level(other) => reason(
            "tie",
            format!("No fault, and as fast as {}, within noise.", name(other)),
        ),
        RelativeTime::SlowerThan(other) => {
            let times = median(standing.row) / median(other);
            reason(
                &format!("{times:.1}× slower"),
                format!(
                    "No fault, but {times:.1}× slower than {} with the same model.",
                    name(other)
                ),
            )
        }
    }
}

/// As in "Just as good: acme (gpt-5, chat)." None if the best row stands alone.
pub fn equals_of_best(
    run: &Run,
    verdicts: &Verdicts,
    best: RowId,
    clients: &[Client],
) -> Option<String> {
    const MOST_NAMED: usize = 2;
    let equals = verdicts.equals_of(best, run, clients);
    let named = equals
        .iter()
        .take(MOST_NAMED)
        .map(|&row| row_title(&run[row]));
    let rest =
        (equals.len() > MOST_NAMED).then(|| format!("and {} more", equals.len() - MOST_NAMED));
    (!equals.is_empty()).then(|| format!("Just as good: {}.", list(named.chain(rest))))
}

/// As in "first byte 80ms, first token 120ms, median 1.2s, worst 2.0s, 900 tokens in all".
pub fn speed(speed: Speed) -> String {
    let times = [
        ("first byte", speed.first_byte_ms),
        ("first token", speed.first_token_ms),
        ("median", speed.median_ms),
        ("worst", speed.worst_ms),
    ];
    let times = times
        .into_iter()
        .filter_map(|(name, ms)| Some(format!("{name} {}", duration(ms?))));
    list(times.chain([format!("{} tokens in all", speed.tokens)]))
}
