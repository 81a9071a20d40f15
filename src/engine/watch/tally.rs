//! Adds up a row's exchanges, in memory that does not grow with them.

use std::collections::{HashMap, VecDeque};

use crate::checks::TRIES;
use crate::clients::by_user_agent;
use crate::engine::hearing::Heard;
use crate::model::{Code, Exchange, Status, Traffic, header, median};

const MOST_TIMES: usize = 1000;

#[derive(Default)]
pub struct Tally {
    traffic: Traffic,
    first_tokens: VecDeque<u32>,
    /// How often each finding has come since a sound reply that could have had it, and whether it came with a call.
    streaks: HashMap<Code, (usize, bool)>,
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
        self.follow_streaks(heard);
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
    fn follow_streaks(&mut self, heard: &Heard) {
        let judgement = &heard.judgement;
        let has_calls = !judgement.reply.calls.is_empty();
        if judgement.status().worked() && !heard.facts.tools.is_empty() {
            self.streaks
                .retain(|_, &mut (_, needs_calls)| needs_calls && !has_calls);
        }
        for found in judgement
            .findings
            .iter()
            .filter(|found| found.status > Status::Warn)
        {
            let (streak, _) = self
                .streaks
                .entry(found.code.clone())
                .or_insert((0, has_calls));
            *streak += 1;
            if *streak == TRIES && !self.traffic.repeated.contains(&found.code) {
                self.traffic.repeated.push(found.code.clone());
            }
        }
    }
}
