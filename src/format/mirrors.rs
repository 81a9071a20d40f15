//! What has the same shape in the format as in the model, with the conversions both ways. Renaming a
//! part in the model then breaks the build, not old files.

use serde::{Deserialize, Serialize};

use super::v1;
use crate::{model, verdict};

/// Defines an enum with the same variants under the same names.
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

/// Converts a struct of the format that has the same fields under the same names.
macro_rules! same_fields {
    ($name:ty = $model:ty: $($field:ident),+) => {
        impl From<&$model> for $name {
            fn from(value: &$model) -> Self {
                Self { $($field: Clone::clone(&value.$field)),+ }
            }
        }

        impl From<$name> for $model {
            fn from(value: $name) -> Self {
                Self { $($field: value.$field),+ }
            }
        }
    };
}

same_fields!(v1::Summary = verdict::Summary: rows, pass, warn, fail, inconclusive, skipped, requests);
same_fields!(v1::Request = model::Request: url, proxy, headers, body);
same_fields!(v1::Chunk = model::Chunk: ms, text, left_out);
same_fields!(v1::Call = model::JoinedCall: id, name, arguments, fragment_ends, broken_at);
same_fields!(v1::Usage = model::Usage: input, output, cached);
