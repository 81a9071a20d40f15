//! The findings that code raises. Their wording and weight are data, in `diagnose/`.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    // Before and on the way to the relay.
    VariableUnset,
    PlainHttp,
    SetupFailed,
    DnsFailed,
    ConnectionRefused,
    ConnectionLost,
    TlsFailed,
    ProxyFailed,
    Timeout,
    OwnLimit,
    Interrupted,
    InternalError,
    Redirected,
    Retried,
    DidNotRepeat,
    RateLimitWaited,
    Adapted,
    ErrorUnknown,

    // The body and its framing.
    ReplyTooLarge,
    #[strum(serialize = "empty-200")]
    Empty200,
    #[strum(serialize = "error-inside-200")]
    ErrorInside200,
    CompressionMishandled,
    ReplyUnrecognised,
    WrongDialectReply,
    JsonInvalid,
    #[strum(serialize = "utf8-invalid")]
    Utf8Invalid,
    StreamNotStreamed,
    StreamUnasked,
    StreamModeMislabelled,
    StreamCut,
    StreamBuffered,
    KeepaliveAsData,
    EventsNotSeparated,
    LastEventUnended,
    SseComment,
    SseCommentWithId,
    DoneMarkerExtra,
    EventTypeUnknown,
    TerminalEventMissing,

    // Any dialect.
    TokenLimit,
    TruncationMasked,
    ContentRefused,
    ModelCallMalformed,
    ReplyEmpty,
    FinishReasonWrong,
    FinishReasonUnmapped,
    CallsDroppedFromReply,
    CallLeakedAsText,
    CallWrittenAsText,
    CallIdMissing,
    CallIdEmpty,
    CallIdDuplicated,
    CallIdNotPortable,
    CallNameMissing,
    CallsMerged,
    ArgumentsWrongType,
    ZeroArgEmptyString,
    ArgsNull,
    ArgsFragmentLost,
    ArgsInvalid,
    ArgsResent,
    ArgsCumulative,
    ArgsBracePrefix,
    #[strum(serialize = "utf8-split-corrupted")]
    Utf8SplitCorrupted,
    ToolUndeclared,
    ToolNameNotRestored,

    // Chat Completions.
    IndexCollapsed,
    IndexOffset,
    IndexMissing,
    IndexMissingOnFragments,
    CallIdRepeated,
    CallIdChanges,
    NameLateOrRepeated,
    CallTypeMissing,
    CallTypeBlanked,
    RoleMissing,
    ChoicesNull,
    CallsInOtherChoice,
    LegacyFunctionCall,
    FinishReasonEarly,
    FinishReasonAbsent,
    AnswerNeverFinishes,

    // Messages.
    EventLinesMissing,
    MessageStartMissing,
    MessageStartDuplicated,
    MessageStopMissing,
    RetrySpliced,
    BlockIndexBroken,
    BlockNotOpen,
    BlockStopMissing,
    BlockTypeMismatch,
    EmptyDeltaStray,
    EmptyDeltaMismatch,
    InputInStartBlock,
    UsageAbsent,
    UsageZero,
    ThinkingSignatureMissing,

    // Responses.
    ItemLifecycleBroken,
    ItemDoneMissing,
    ArgsCopiesDiffer,
    CompletedOutputEmpty,
    UsageIncomplete,

    // Gemini.
    GeminiPartialCalls,
    GeminiCallsResent,
    GeminiFinishAbsent,
    GeminiStreamedArguments,

    // What checks conclude.
    NoCall,
    ToolsDropped,
    ToolsRefused,
    StreamRefused,
    TurnTwoRefused,
    UnstreamedOnly,
    ArgumentMissing,
    ToolInputNeverStreamed,
    ArgsTextAltered,
    ArgsDiffer,
    OnlyFirstCall,
    OneCallOnly,
    ParallelNeedsFlag,
    ResultMissing,
    ResultIgnored,
    ToolHistoryDropped,
    ResultsSwapped,
    SiblingTextLost,
    TextAfterResultRefused,
    SiblingTextIgnored,
    SchemaKeywordRejected,
    SchemaSilentlyStripped,
    SchemaValueMissed,
    SchemaConstIgnored,
    SchemaPlaceholderInjected,
    GeminiSchemaFieldIgnored,
    ToolChoiceLost,
    ToolChoiceRefused,
    ParallelFlagLost,
    ToolNameRefused,
    NoReasoning,
    CallsForbidden,
    ClientShapeRefused,
    ClientShapeUnproven,
    ClientFallback,
    NamespaceToolLost,
    CustomToolLost,
    YourToolRefused,
    ToolCountCapped,
    NoToolsListed,
    PartUntested,
    Blocked,
    ClientNotChosen,

    // The MCP side.
    McpCommandNotFound,
    McpExited,
    McpStdoutNoise,
    McpFlood,
    McpTimeout,
    McpUnauthorized,
    McpWrongPath,
    McpUnreachable,
    McpProtocolError,
    McpToolHoldsKey,
    McpNoTools,
}

/// Something seen, before it is weighed.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    pub fault: Fault,
    pub detail: String,
    /// A byte offset into the reply's body.
    pub offset: Option<usize>,
}

impl Fault {
    pub fn observed(self, detail: impl Into<String>) -> Observation {
        Observation {
            fault: self,
            detail: detail.into(),
            offset: None,
        }
    }
}

impl Observation {
    pub fn at(self, offset: usize) -> Self {
        Self {
            offset: Some(offset),
            ..self
        }
    }
}
