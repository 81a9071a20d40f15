//! The user's own MCP tools are accepted. They are declared, and never called.

mod edits;

use std::collections::HashSet;

use super::probe::{Probe, TRIES};
use super::relay::{Answer, ServerTool};
use super::step::{Failure, Tried, anything};
use super::{Ability, Check, Reach, Suite, weather};
use crate::clients::agent_shape;
use crate::diagnose::Class;
use crate::model::{CheckId, Control, Experiment, Fault, Outcome, Reading, Tool};
use crate::text::{count, list};
use edits::Edit;

pub static CHECK: Check = Check {
    id: CheckId::new("your-tools"),
    expected: "A request that declares all of your MCP servers' tools is accepted.",
    shown: "A request with all of your MCP servers' tools was accepted.",
    suite: Suite::Mcp,
    requests: 1,
    tokens: 100,
    reach: Reach::EveryTool,
    needs: Ability::AcceptsTools,
    run: |probe| Box::pin(run(probe)),
};

/// Each costs a search, and mending the first few usually mends the rest.
const MOST_SEARCHES: usize = 3;

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let tools = as_the_agent_names_them(probe, probe.user_tools().await);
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
        searches: 0,
        refusals: 0,
    };
    let mut pending = vec![tools];
    while let Some(batch) = pending.pop() {
        if search.searches == MOST_SEARCHES {
            let detail = format!(
                "The search stopped after {MOST_SEARCHES} causes; more tools may be refused."
            );
            return Err(probe.failure(Fault::PartUntested.observed(detail), Answer::default()));
        }
        search.refusals = 0;
        match search.declare(probe, &batch).await? {
            Ok(answer) => probe.accept(&answer),
            Err(refusal) => {
                let untested = search.narrow(batch, refusal).await?;
                pending.extend(untested.chunks(search.cap).map(<[Tool]>::to_vec));
            }
        }
    }
    Ok(())
}

/// Names that become one are numbered, so that no relay is blamed for refusing twins of our
/// own making.
fn as_the_agent_names_them(probe: &Probe<'_>, tools: Vec<ServerTool>) -> Vec<Tool> {
    let mut taken = HashSet::new();
    let named = tools
        .into_iter()
        .enumerate()
        .map(|(index, ServerTool { server, tool })| {
            let mut name = agent_shape(probe.dialect()).plain_tool_name(&server, &tool.name);
            while !taken.insert(name.clone()) {
                name += &index.to_string();
            }
            Tool { name, ..tool }
        });
    named.collect()
}

struct Search<'a> {
    probe: &'a Probe<'a>,
    /// The largest set so far, whose keywords are beyond suspicion.
    accepted: Vec<Tool>,
    cap: usize,
    searches: usize,
    /// In the search at hand.
    refusals: usize,
}

impl Search<'_> {
    /// The inner error is a refusal. The outer one says nothing of the tools, and ends the check.
    async fn declare(&mut self, probe: &Probe<'_>, tools: &[Tool]) -> Tried<Tried> {
        let conversation = weather::declaring(tools.to_vec());
        let label = count(tools.len(), "tool");
        let answer = match probe.send(&label, conversation, &anything).await {
            Err(failure) if failure.case.is_refusal() => {
                self.refusals += 1;
                return Ok(Err(failure));
            }
            // Whatever the model made of them, the tools were accepted.
            Err(failure) if failure.may_be_chance() => failure.answer,
            tried => tried?,
        };
        if tools.len() > self.accepted.len() {
            self.accepted = tools.to_vec();
        }
        Ok(Ok(answer))
    }

    async fn refuses(&mut self, tools: &[Tool]) -> Tried<bool> {
        Ok(self
            .declare(&self.probe.for_controls(), tools)
            .await?
            .is_err())
    }

    /// Whether the search has met too many refusals for luck, or these tools now draw the rest.
    async fn is_steady(&mut self, tools: &[Tool]) -> Tried<bool> {
        while self.refusals < TRIES {
            if !self.refuses(tools).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Finds one cause of a refusal, records it, and returns the tools that are still untested.
    async fn narrow(&mut self, tools: Vec<Tool>, refusal: Box<Failure>) -> Tried<Vec<Tool>> {
        self.searches += 1;
        let named = match named_in(refusal.error_text(), &tools) {
            Some(index) if self.refuses(&tools[index..=index]).await? => Some(index),
            _ => None,
        };
        let index = match named {
            Some(index) => index,
            None => self.longest_accepted_prefix(&tools, &refusal).await?,
        };
        let mut others = tools.clone();
        let suspect = others.remove(index);
        let is_last = named.is_none() && index == others.len();
        let others_pass = others.is_empty() || is_last || !self.refuses(&others).await?;
        // Either of these rules out a cap: it was refused alone, or more tools than its prefix were accepted.
        let is_no_cap = named.is_some() || index == 0 || (others_pass && !is_last);
        if is_no_cap || self.refuses(&tools[index..=index]).await? {
            if self.accepted.is_empty() && self.refuses(&weather::tools()).await? {
                return Err(refusal);
            }
            let cure = self.find_cure(&suspect, refusal.error_text()).await?;
            if named.is_some() || self.is_steady(&tools[index..=index]).await? {
                let untested = if others_pass { Vec::new() } else { others };
                return Ok(self.convict(&suspect, cure, untested, &refusal));
            }
        } else if self.is_steady(&tools[..=index]).await? {
            self.record_cap(index, tools.len(), &refusal);
            return Ok(tools[index..].to_vec());
        }
        self.probe.note_slip(&refusal.case.finding);
        Ok(if self.accepted.len() < tools.len() {
            tools
        } else {
            Vec::new()
        })
    }

    /// The tool after this prefix is a bad one, or is one past a cap.
    async fn longest_accepted_prefix(&mut self, tools: &[Tool], refusal: &Failure) -> Tried<usize> {
        let mut accepted = 0;
        let mut refused = tools.len();
        let stated = stated_cap(refusal, tools.len());
        while refused - accepted > 1 {
            let mut guesses = stated.into_iter().flat_map(|cap| [cap, cap + 1]);
            let guess = guesses.find(|&guess| accepted < guess && guess < refused);
            let middle = guess.unwrap_or(accepted.midpoint(refused));
            if self.refuses(&tools[..middle]).await? {
                refused = middle;
            } else {
                accepted = middle;
            }
        }
        Ok(accepted)
    }

    fn record_cap(&mut self, cap: usize, declared: usize, refusal: &Failure) {
        if self.cap == usize::MAX {
            let detail = format!(
                "At most {cap} of these {declared} tools are accepted at once; the rest went in batches. {}",
                refusal.case.finding.message
            );
            let capped = self.probe.failure(
                Fault::ToolCountCapped.observed(detail),
                refusal.answer.clone(),
            );
            self.probe.record::<()>(Err(capped));
        }
        self.cap = cap;
    }

    /// Records a refused tool, and returns the untested ones that the same cure would not change.
    fn convict(
        &self,
        tool: &Tool,
        cure: Option<Edit>,
        mut untested: Vec<Tool>,
        refusal: &Failure,
    ) -> Vec<Tool> {
        let mut detail = format!("{} is refused.", tool.name);
        if let Some(edit) = &cure {
            detail += &format!(" To fix it, {edit}.");
            let is_alike = |other: &mut Tool| {
                Edit::for_tool(other).contains(edit) && !self.accepted.contains(other)
            };
            let alike: Vec<_> = untested
                .extract_if(.., is_alike)
                .map(|other| other.name)
                .collect();
            if !alike.is_empty() {
                detail += &format!(" The same may go for {}.", list(alike.iter().take(10)));
            }
        }
        detail += &format!(" {}", refusal.case.finding.message);
        let mut failure = self.probe.failure(
            Fault::YourToolRefused.observed(detail),
            refusal.answer.clone(),
        );
        if cure.is_some_and(|edit| edit.mends_invalid_tool()) {
            failure.case.controls.push(Control::new(
                Experiment::ValidTool,
                Outcome::Works,
                Reading::Once,
            ));
        }
        self.probe.record::<()>(Err(failure));
        untested
    }

    /// Bisects the edits that might help, the likeliest first. An edit is named only once seen to help.
    async fn find_cure(&mut self, tool: &Tool, error: &str) -> Tried<Option<Edit>> {
        let harmless: HashSet<_> = self.accepted.iter().flat_map(Edit::for_tool).collect();
        let likelihood = |edit: &Edit| (!edit.is_named_in(error), harmless.contains(edit));
        let mut edits = Edit::for_tool(tool);
        edits.sort_by_key(likelihood);
        // The first `useless` edits together do not help; the first `enough` do.
        let mut useless = 0;
        let mut searched = 0;
        for group in edits.chunk_by(|a, b| likelihood(a) == likelihood(b)) {
            searched += group.len();
            let mut enough = searched + 1;
            while enough - useless > 1 {
                let middle = useless.midpoint(enough);
                let edited = edits[..middle]
                    .iter()
                    .fold(tool.clone(), |tool, edit| edit.apply(tool));
                if self.refuses(&[edited]).await? {
                    useless = middle;
                } else {
                    enough = middle;
                }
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
        .filter(|_| failure.case.has_class(&[Class::ToolCount]))
}
