//! Controls: the experiments that find whose fault a failure is.

use super::{Code, Feature};

#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    pub experiment: Experiment,
    pub outcome: Outcome,
    pub reading: Reading,
}

/// A control that could not be tested is evidence of nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Works,
    Fails,
    Untested,
}

/// What was changed from the request that failed. Its `Display` labels the control's requests.
#[derive(Clone, Debug, PartialEq, strum::Display)]
pub enum Experiment {
    /// Nothing. It fails only if it fails in the same way each time.
    #[strum(to_string = "again")]
    Again,
    /// In this mode, where the request that failed was in the other.
    #[strum(to_string = "{0}")]
    OtherMode(Mode),
    #[strum(to_string = "with no tools")]
    NoTools,
    #[strum(to_string = "as the first turn again")]
    FirstTurn,
    #[strum(to_string = "as a streamed round trip")]
    StreamedTrip,
    #[strum(to_string = "with the calls answered one at a time")]
    OneAtATime,
    #[strum(to_string = "with parallel calls on")]
    ParallelFlag,
    #[strum(to_string = "with the schema in `parameters`")]
    OlderSchemaField,
    #[strum(to_string = "with a call required")]
    ForcedCall,
    #[strum(to_string = "asking for a code in a tool's description")]
    CodeInDescription,
    #[strum(to_string = "with the text to copy in a user message")]
    CopyFromMessage,
    /// Needs no request: it works if the answer shows the rest of the result.
    #[strum(to_string = "with other facts beside the code")]
    OtherFacts,
    /// Works if the relay's count of input tokens rises, and fails if that stays level.
    #[strum(to_string = "with a long {0}")]
    Padded(Part),
    #[strum(to_string = "with the same values in plain enums")]
    PlainSchema,
    #[strum(to_string = "with the same schema and bland values")]
    BlandValues,
    #[strum(to_string = "with schemas that leave nothing out")]
    StrictSchema,
    /// A keyword or a name. It fails if that is what is refused.
    #[strum(to_string = "with only {0}")]
    Only(String),
    /// It fails if a request that was accepted is refused once it has this too.
    #[strum(to_string = "with {0} added")]
    Adding(Feature),
    #[strum(to_string = "with all but what is refused")]
    TheRest,
    /// The whole trip, as the agent CLI makes it with these settings of its own.
    #[strum(to_string = "as with {0}")]
    Settings(Settings),
    #[strum(to_string = "with the search and its tool as plain functions")]
    PlainSearch,
    #[strum(to_string = "with no picture")]
    NoPicture,
    /// Works if the relay's count of input tokens falls, and fails if that stays level.
    #[strum(to_string = "with no picture, to count tokens")]
    PictureUncounted,
    /// Works if the model quotes the base64 of a picture's file.
    #[strum(to_string = "asking for the result's own text")]
    QuoteResult,
    #[strum(to_string = "with a short text")]
    ShortCall,
    #[strum(to_string = "with a short history")]
    ShortHistory,
    #[strum(to_string = "with only plain turns")]
    PlainHistory,
    #[strum(to_string = "with no text of the assistant's")]
    NoAssistantText,
    #[strum(to_string = "with a few tools")]
    FewTools,
    #[strum(to_string = "with no name above 64 characters")]
    ShortNames,
    #[strum(to_string = "with plain tools")]
    PlainTools,
    #[strum(to_string = "with no choice made")]
    NoChoice,
    #[strum(to_string = "without thinking")]
    NoThinking,
    #[strum(to_string = "with the results in the order of the calls")]
    InCallOrder,
    #[strum(to_string = "with no text after the results")]
    NoSideText,
    #[strum(to_string = "with the custom tool as a function")]
    AsFunction,
    #[strum(to_string = "in a plain shape")]
    PlainShape,
    #[strum(to_string = "without {0}")]
    Without(Feature),
    /// Works if one of the user's tools is accepted once mended of what no provider takes.
    #[strum(to_string = "with the tool made valid")]
    ValidTool,
    /// From a saved run, which holds only the sentence.
    #[strum(to_string = "{0}")]
    Saved(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Streamed,
    Unstreamed,
}

/// A part of a request that a relay may drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Part {
    #[strum(to_string = "tool description")]
    Description,
    #[strum(to_string = "result")]
    Result,
    #[strum(to_string = "text beside the results")]
    SideText,
    #[strum(to_string = "system message")]
    Instructions,
    /// The same pixels, which cost the same unless the file is read as text.
    #[strum(to_string = "file for the same picture")]
    Picture,
}

/// What an outcome rests on.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reading {
    #[default]
    Once,
    /// What came in place of a good reply.
    Finding(Code),
    /// How often the changed request worked, and the unchanged one failed, with no exception.
    Contrast {
        worked: usize,
        failed: usize,
    },
    /// The change helped once, and then made no steady difference.
    Unsteady,
    Tries(usize),
    Tokens {
        before: u64,
        after: u64,
    },
    /// The relay reports no input tokens, or makes them up.
    NoMeter,
    /// The row had spent what its failures may cost.
    OverBudget,
}

impl Control {
    pub fn new(experiment: Experiment, outcome: Outcome, reading: Reading) -> Self {
        Self {
            experiment,
            outcome,
            reading,
        }
    }

    pub fn works(&self) -> bool {
        self.outcome == Outcome::Works
    }
}

/// An agent CLI's own settings, each as its user would write it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings(pub Vec<String>);

impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0.join(" and "))
    }
}
