//! The diagnostic codes. Scripts match on their names, so a name never changes.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The format forbids it, or it provably can't work.
    Error,
    /// Legal, and almost surely a mistake.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

macro_rules! codes {
    ($($severity:ident $variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity,)*
                }
            }

            /// Markdown: the reason, a wrong example and a right one.
            pub fn explanation(self) -> &'static str {
                match self {
                    $(Self::$variant => include_str!(concat!("explanations/", $name, ".md")),)*
                }
            }
        }
    };
}

codes! {
    Error InvalidJson "invalid-json",
    Error DuplicateKey "duplicate-key",
    Error UnknownField "unknown-field",
    Error MissingField "missing-field",
    Error InvalidValue "invalid-value",
    Error LimitExceeded "limit-exceeded",
    Error InvalidPhaseId "invalid-phase-id",
    Error DuplicatePhaseId "duplicate-phase-id",
    Error UnknownPhase "unknown-phase",
    Error ForwardReference "forward-reference",
    Error UnknownSchema "unknown-schema",
    Error UnknownTier "unknown-tier",
    Error InvalidToken "invalid-token",
    Error ExpectedSelector "expected-selector",
    Error ItemOutOfScope "item-out-of-scope",
    Error MissingWriteIsolation "missing-write-isolation",
    Error IncompleteBuilderTools "incomplete-builder-tools",
    Error InvalidSchema "invalid-schema",
    Error NotAnArray "not-an-array",
    Error ImpossibleField "impossible-field",
    Error NeverMatches "never-matches",
    Warning UnknownKeyword "unknown-keyword",
    Warning UndeclaredField "undeclared-field",
    Warning MissingSchema "missing-schema",
    Warning FlattenNonArray "flatten-non-array",
    Warning NotAlwaysAnArray "not-always-an-array",
    Warning AlwaysTrue "always-true",
    Warning NonBooleanFilter "non-boolean-filter",
    Warning UndeclaredArg "undeclared-arg",
    Warning UnusedArg "unused-arg",
    Warning UnusedSchema "unused-schema",
    Warning UnusedPhase "unused-phase",
    Warning UnusedItem "unused-item",
    Warning EarlyItem "early-item",
    Warning IgnoredOver "ignored-over",
    Warning MissingJoinKey "missing-join-key",
    Warning UnknownTool "unknown-tool",
    Error InvalidSyntax "invalid-syntax",
    Error MissingEdge "missing-edge",
    Error BrokenBinding "broken-binding",
    Error TypeClash "type-clash",
    Error UngrantedTool "ungranted-tool",
    Error Unsupported "unsupported",
    Error Deadlock "deadlock",
    Error WriteConflict "write-conflict",
    Warning PossibleDeadlock "possible-deadlock",
    Warning TableGap "table-gap",
    Warning TableOverlap "table-overlap",
    Warning NoTimeZone "no-time-zone",
    Warning NoEffect "no-effect",
}

impl Code {
    /// The first paragraph of the explanation, which is one line.
    pub fn gist(self) -> &'static str {
        self.explanation().lines().next().unwrap_or_default()
    }
}
