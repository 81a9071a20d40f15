//! Adds up a row's exchanges, in memory that does not grow with them.

use std::collections::VecDeque;

use indexmap::{IndexMap, IndexSet};

use crate::checks::TRIES;
use crate::clients::by_user_agent;
use crate::engine::hearing::Heard;
use crate::model::{Code, Exchange, Status, Traffic, header, median};

const MOST_TIMES: usize = 1000;
/// A finding is frequent if it comes once in this many exchanges.
const FREQUENT: usize = 20;

#[derive(Default)]
pub struct Tally {
    traffic: Traffic,
    first_tokens: VecDeque<u32>,
    recurrences: IndexMap<Code, Recurrence>,
}

#[derive(Default)]
struct Recurrence {
    total: usize,
    /// Since the last sound reply that could have had it.
    streak: usize,
    /// What the exchange that began the streak had.
    had_tools: bool,
    had_calls: bool,
}

impl Tally {
    pub fn requests(&self) -> usize {
        self.traffic.exchanges() + self.traffic.set_aside
    }

    pub fn add(&mut self, heard: &Heard, exchange: &Exchange) -> Traffic {
        let traffic = &mut self.traffic;
        let user_agent = header(&heard.headers, "user-agent");
        traffic.client = traffic.client.or_else(|| by_user_agent(user_agent?));
        match heard.judgement.status() {
            Status::Skipped => traffic.set_aside += 1,
            Status::Inconclusive => traffic.inconclusive += 1,
            Status::Fail => traffic.failed += 1,
            Status::Pass | Status::Warn => {
                traffic.sound += 1;
                traffic.round_trips += usize::from(heard.facts.ends_with_result());
            }
        }
        self.add_figures(heard, exchange);
        self.count_findings(heard);
        self.traffic.clone()
    }

    fn add_figures(&mut self, heard: &Heard, exchange: &Exchange) {
        let traffic = &mut self.traffic;
        let usage = exchange.usage;
        traffic.input_tokens = traffic
            .input_tokens
            .saturating_add(usage.input.unwrap_or(0));
        traffic.output_tokens = traffic
            .output_tokens
            .saturating_add(usage.output.unwrap_or(0));
        if let Some(cached) = usage.cached {
            traffic.cached_tokens = Some(cached.saturating_add(traffic.cached_tokens.unwrap_or(0)));
        }
        // An unstreamed reply is silent by design.
        if !exchange.streamed {
            return;
        }
        let capture = &heard.capture;
        let last = capture.arrivals.last().map_or(0, |arrival| arrival.ms);
        // The silence that made the user give up counts too.
        let silence = capture
            .longest_silence_ms()
            .max(capture.total_ms.saturating_sub(last));
        traffic.longest_silence_ms = traffic.longest_silence_ms.max(Some(silence));
        self.first_tokens.extend(exchange.first_token_ms);
        if self.first_tokens.len() > MOST_TIMES {
            self.first_tokens.pop_front();
        }
        traffic.first_token_ms = median(self.first_tokens.iter().copied());
    }

    /// A sound answer in words does not clear a fault that shows only in calls.
    fn count_findings(&mut self, heard: &Heard) {
        let judgement = &heard.judgement;
        let has_tools = !heard.facts.tools.is_empty();
        let has_calls = !judgement.reply.calls.is_empty();
        if judgement.status().worked() {
            for each in self.recurrences.values_mut() {
                if (has_tools || !each.had_tools) && (has_calls || !each.had_calls) {
                    each.streak = 0;
                }
            }
        }
        let problems = judgement
            .findings
            .iter()
            .filter(|found| found.status.is_problem());
        let codes: IndexSet<_> = problems.map(|found| &found.code).collect();
        for code in codes {
            let each = self.recurrences.entry(code.clone()).or_default();
            if each.streak == 0 {
                (each.had_tools, each.had_calls) = (has_tools, has_calls);
            }
            each.total += 1;
            each.streak += 1;
        }
        let exchanges = self.traffic.exchanges();
        let those = |test: &dyn Fn(&Recurrence) -> bool| {
            let passing = self.recurrences.iter().filter(|(_, each)| test(each));
            passing.map(|(code, _)| code.clone()).collect()
        };
        let is_ongoing = |each: &Recurrence| each.streak >= TRIES;
        let is_frequent =
            |each: &Recurrence| each.total >= TRIES && each.total * FREQUENT >= exchanges;
        self.traffic.repeated = those(&|each| is_ongoing(each) || is_frequent(each));
        self.traffic.ongoing = those(&is_ongoing);
    }
}
