//! The format's closed sets of words, each with conversions to and from the model's.

use serde::{Deserialize, Serialize};

use crate::{model, verdict};

/// The same variants under the same names. Renaming one in the model then breaks the build, not old files.
macro_rules! mirror {
    ($name:ident = $model:ty: $($variant:ident),+) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "kebab-case")]
        pub enum $name {
            $($variant),+
        }

        impl From<$model> for $name {
            fn from(value: $model) -> Self {
                match value {
                    $(<$model>::$variant => Self::$variant),+
                }
            }
        }

        impl From<$name> for $model {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant),+
                }
            }
        }
    };
}

mirror!(Status = model::Status: Pass, Warn, Fail, Inconclusive, Skipped);
mirror!(Blame = model::Blame: Gateway, Model, Config, Account, Network, Unknown);
mirror!(Dialect = model::Dialect: Chat, Messages, Responses, Gemini);
mirror!(Role = model::Role: Test, Control, Retried);
mirror!(Support = model::Support: Works, Degraded, Breaks, NotTested);
mirror!(Client = model::Client: ClaudeCode, Codex, GeminiCli, Opencode, OpenaiSdk, AnthropicSdk, VercelSdk);
mirror!(Outlook = verdict::Outlook: Works, Limited, Broken, Untested, Pending);
mirror!(Side = verdict::Side: Neither, Relay, McpServer, Both);
