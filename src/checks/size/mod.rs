//! The sizes of real work: a call that writes a file, and the history of a session.

mod forms;
mod long_call;
mod long_history;

use futures_util::join;

use super::probe::Probe;
use super::step::Tried;
use super::{Ability, Check, Reach, Suite};
use crate::model::CheckId;

pub static CHECK: Check = Check {
    id: CheckId::new("size"),
    expected: "A call with 12 KB of arguments arrives whole, and the earliest code of a 100 KB history comes back.",
    shown: "A call of 12 KB and a history of 100 KB arrived whole.",
    suite: Suite::Full,
    requests: 2,
    tokens: 34_000,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let (call, history) = join!(long_call::run(probe), long_history::run(probe));
    probe.record(call);
    history
}

/// Numbered lines of long, common words, which cost few tokens for their bytes and are easy to copy.
fn journal(bytes: usize) -> String {
    let pick = |words: &[&'static str]| words[fastrand::usize(..words.len())];
    let mut lines = Vec::new();
    let mut length = 0;
    while length < bytes {
        let line = format!(
            "{}. The {} {} {} another {} throughout the {}.",
            lines.len() + 1,
            pick(&[
                "northern",
                "southern",
                "regional",
                "international",
                "independent"
            ]),
            pick(&[
                "committee",
                "laboratory",
                "department",
                "university",
                "association"
            ]),
            pick(&[
                "published",
                "discussed",
                "completed",
                "considered",
                "presented"
            ]),
            pick(&[
                "investigation",
                "recommendation",
                "measurement",
                "agreement",
                "experiment"
            ]),
            pick(&[
                "afternoon",
                "conference",
                "weekend",
                "celebration",
                "semester"
            ]),
        );
        length += line.len() + 1;
        lines.push(line);
    }
    lines.join("\n")
}
