//! The user's own MCP tools are accepted. They are declared, and never called.

mod edits;

use std::collections::HashSet;

use super::probe::{Answer, Failure, Outcome, Probe, ServerTool, anything};
use super::{Check, Reach, Suite, weather};
use crate::diagnose::Class;
use crate::model::{Blame, CheckId, Conversation, Fault, Tool};
use crate::text::{count, list};
use edits::Edit;

pub static CHECK: Check = Check {
    id: CheckId::new("your-tools"),
    short: "mine",
    expected: "A request that declares all of your MCP servers' tools is accepted.",
    suite: Suite::Mcp,
    requests: 1,
    reach: Reach::EveryTool,
    run: |probe| Box::pin(run(probe)),
};

/// Each costs a search, and mending the first few usually mends the rest.
const MOST_CULPRITS: usize = 3;

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let named = |ServerTool { server, tool }| {
        let name = (probe.api().agent.tool_name)(&server, &tool.name);
        Tool {
            name: name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"),
            ..tool
        }
    };
    let tools: Vec<_> = probe.user_tools().await.into_iter().map(named).collect();
    if tools.is_empty() {
        return Err(probe.failure(
            Fault::NoToolsListed.observed("There was nothing to declare."),
            Answer::default(),
        ));
    }
    let mut search = Search {
        probe,
        accepted: Vec::new(),
        cap: usize::MAX,
        culprits: 0,
    };
    let mut pending = vec![tools];
    while let Some(batch) = pending.pop() {
        if search.culprits == MOST_CULPRITS {
            probe.add_control(format!(
                "The search stopped after {MOST_CULPRITS} tools; more may be refused."
            ));
            break;
        }
        if let Some(failure) = search.refusal(probe, &batch).await? {
            let rest = search.narrow(batch, failure).await?;
            pending.extend(rest.chunks(search.cap).map(<[Tool]>::to_vec));
        }
    }
    Ok(())
}

struct Search<'a> {
    probe: &'a Probe<'a>,
    /// The largest set so far, whose keywords are beyond suspicion.
    accepted: Vec<Tool>,
    cap: usize,
    culprits: usize,
}

impl Search<'_> {
    /// None when the tools are accepted. An error that says nothing of them ends the check.
    async fn refusal(
        &mut self,
        probe: &Probe<'_>,
        tools: &[Tool],
    ) -> Outcome<Option<Box<Failure>>> {
        let asked = Conversation::new(
            "Please reply with the word OK. Do not use any tool.",
            tools.to_vec(),
        );
        match probe
            .ask(&count(tools.len(), "tool"), &asked, &anything)
            .await
        {
            Err(failure) if failure.is_refusal() => return Ok(Some(failure)),
            outcome => outcome?,
        };
        if tools.len() > self.accepted.len() {
            self.accepted = tools.to_vec();
        }
        Ok(None)
    }

    async fn refuses(&mut self, tools: &[Tool]) -> Outcome<bool> {
        Ok(self.refusal(&self.probe.control(), tools).await?.is_some())
    }

    /// Finds one cause of a refusal, records it, and returns the tools that are still untested.
    async fn narrow(&mut self, tools: Vec<Tool>, failure: Box<Failure>) -> Outcome<Vec<Tool>> {
        let named = match named_in(failure.error_text(), &tools) {
            Some(index) if self.refuses(&tools[index..=index]).await? => Some(index),
            _ => None,
        };
        let index = match named {
            Some(index) => index,
            None => self.longest_accepted_prefix(&tools, &failure).await?,
        };
        let mut others = tools.clone();
        let suspect = others.remove(index);
        let is_last = named.is_none() && index == others.len();
        let others_pass = others.is_empty() || is_last || !self.refuses(&others).await?;
        // More tools than the refused prefix were accepted, or one was refused alone: either rules out a cap.
        let is_certain = named.is_some() || index == 0 || (others_pass && !is_last);
        if is_certain || self.refuses(&tools[index..=index]).await? {
            return self
                .convict(
                    &suspect,
                    if others_pass { Vec::new() } else { others },
                    failure,
                )
                .await;
        }
        if is_last && !self.refuses(&tools).await? {
            self.probe
                .add_control("Sent again, all of the tools are accepted.");
            return Err(failure);
        }
        self.probe.add_control(format!(
            "{index} tools are accepted, and one more is refused, though it is accepted alone."
        ));
        let more = format!(
            "At most {index} of these {} tools are accepted at once; the rest went in batches.",
            tools.len()
        );
        if std::mem::replace(&mut self.cap, index) == usize::MAX {
            self.probe.record(
                self.probe
                    .rename(failure, Fault::ToolCountCapped, &more)
                    .finding,
            );
        }
        Ok(tools[index..].to_vec())
    }

    /// The tool after this prefix is a bad one, or is one past a cap.
    async fn longest_accepted_prefix(
        &mut self,
        tools: &[Tool],
        failure: &Failure,
    ) -> Outcome<usize> {
        let (mut fine, mut refused) = (0, tools.len());
        let stated = stated_cap(failure, tools.len());
        while refused - fine > 1 {
            let mut guesses = stated.into_iter().flat_map(|cap| [cap, cap + 1]);
            let middle = guesses
                .find(|&guess| fine < guess && guess < refused)
                .unwrap_or(fine.midpoint(refused));
            *if self.refuses(&tools[..middle]).await? {
                &mut refused
            } else {
                &mut fine
            } = middle;
        }
        Ok(fine)
    }

    async fn convict(
        &mut self,
        tool: &Tool,
        mut untested: Vec<Tool>,
        failure: Box<Failure>,
    ) -> Outcome<Vec<Tool>> {
        if self.accepted.is_empty() && self.refuses(&weather::tools()).await? {
            self.probe.add_control("Plain tools are refused too.");
            return Err(failure);
        }
        let cure = self.find_cure(tool, failure.error_text()).await?;
        let mut more = format!("{} is refused.", tool.name);
        match &cure {
            Some(edit) => {
                self.probe.add_control(format!(
                    "The refusal follows {}, which is accepted if you {edit}.",
                    tool.name
                ));
                more += &format!(" To mend it, {edit}.");
                let is_alike = |other: &mut Tool| {
                    Edit::for_tool(other).contains(edit) && !self.accepted.contains(other)
                };
                let alike: Vec<_> = untested
                    .extract_if(.., is_alike)
                    .map(|other| other.name)
                    .collect();
                if !alike.is_empty() {
                    more += &format!(" The same may go for {}.", list(alike.iter().take(10)));
                }
            }
            None => self.probe.add_control(format!(
                "The refusal follows {}, and no change to its schema helps.",
                tool.name
            )),
        }
        // What no provider takes is the MCP server's to mend.
        let is_invalid = cure.as_ref().is_some_and(Edit::mends_invalid_tool)
            || (failure.class() == Some(Class::Schema) && failure.finding.blame == Blame::Config);
        let failure = self.probe.rename(failure, Fault::YourToolRefused, &more);
        self.probe.record(
            failure
                .blaming(if is_invalid {
                    Blame::Config
                } else {
                    Blame::Gateway
                })
                .finding,
        );
        self.culprits += 1;
        Ok(untested)
    }

    /// Bisects the edits that might help, the likeliest first. An edit is named only once seen to help.
    async fn find_cure(&mut self, tool: &Tool, error: &str) -> Outcome<Option<Edit>> {
        let harmless: HashSet<_> = self.accepted.iter().flat_map(Edit::for_tool).collect();
        let likelihood = |edit: &Edit| (!edit.is_named_in(error), harmless.contains(edit));
        let mut edits = Edit::for_tool(tool);
        edits.sort_by_key(likelihood);
        // The first `useless` edits together do not help; the first `enough` do.
        let (mut useless, mut searched) = (0, 0);
        for group in edits.chunk_by(|a, b| likelihood(a) == likelihood(b)) {
            searched += group.len();
            let mut enough = searched + 1;
            while enough - useless > 1 {
                let middle = useless.midpoint(enough);
                let edited = edits[..middle]
                    .iter()
                    .fold(tool.clone(), |tool, edit| edit.apply(tool));
                *if self.refuses(&[edited]).await? {
                    &mut useless
                } else {
                    &mut enough
                } = middle;
            }
            if useless < searched {
                break;
            }
        }
        Ok(edits.get(useless).cloned())
    }
}

/// The tool that an error points to, by name or as in `tools[3]` and `tools.3`.
fn named_in(error: &str, tools: &[Tool]) -> Option<usize> {
    let by_name = (0..tools.len())
        .filter(|&index| error.contains(&tools[index].name))
        .max_by_key(|&index| tools[index].name.len());
    let by_place = ["declarations[", "Declarations[", "tools[", "tools."]
        .iter()
        .find_map(|opening| {
            error
                .split_once(opening)?
                .1
                .split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        });
    by_name.or(by_place.filter(|&index| index < tools.len()))
}

fn stated_cap(failure: &Failure, sent: usize) -> Option<usize> {
    let numbers = failure
        .error_text()
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok());
    numbers
        .filter(|&number| number < sent)
        .max()
        .filter(|_| failure.class() == Some(Class::ToolCount))
}
