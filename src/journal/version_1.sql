-- Times are milliseconds since 1970. Long columns come last, so that reading the others skips them.

-- One row.
CREATE TABLE run (
    workflow TEXT NOT NULL,
    working TEXT NOT NULL,
    context_files TEXT NOT NULL,
    args TEXT NOT NULL,
    plan TEXT NOT NULL
) STRICT;

-- The invocations: one row for `ultra run`, and one for each `ultra resume`. A process that died leaves no end.
CREATE TABLE sittings (
    id INTEGER PRIMARY KEY,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT,
    abort_reason TEXT,
    options TEXT NOT NULL
) STRICT;

-- How far each phase of the plan has come in the last invocation.
CREATE TABLE phases (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    items INTEGER,
    has_ended INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What all steps of a phase have in common. With its `key`, it makes up what a step was asked.
CREATE TABLE definitions (
    id INTEGER PRIMARY KEY,
    phase INTEGER NOT NULL,
    definition TEXT NOT NULL
) STRICT;

-- One row each time that a step starts. The last row at a position is the step that stands there now.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    sitting INTEGER NOT NULL,
    definition INTEGER NOT NULL,
    position INTEGER NOT NULL,
    key BLOB NOT NULL,
    summary TEXT NOT NULL,
    -- Why an earlier outcome didn't serve.
    why TEXT,
    is_reused INTEGER NOT NULL,
    -- The attempt that has the transcript and paid for it. That is another one if this step only moved.
    original INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cache_read_tokens INTEGER NOT NULL DEFAULT 0,
    cache_write_tokens INTEGER NOT NULL DEFAULT 0,
    -- Whether `resume` takes this outcome.
    stands INTEGER NOT NULL DEFAULT 0,
    failure_code TEXT,
    -- While it runs: what the agent is doing, and the end of the reply that is coming in.
    doing TEXT,
    draft TEXT,
    -- The result, or with a failure code the fault.
    outcome TEXT
) STRICT;

-- Transcripts. `parts` is a JSON array of short strings, and of {"text": HASH} for long ones.
CREATE TABLE entries (
    attempt INTEGER NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    tool TEXT,
    image_hash TEXT,
    parts TEXT NOT NULL,
    PRIMARY KEY (attempt, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE texts (
    hash TEXT PRIMARY KEY,
    text TEXT NOT NULL
) STRICT;

-- The files that `edit` and `write` changed.
CREATE TABLE writes (
    attempt INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (attempt, path)
) STRICT, WITHOUT ROWID;

-- What other processes ask of the driver. An empty answer means that it was done.
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL,
    answer TEXT
) STRICT;

-- What the run has warned of, for whoever wasn't there. The ids count from 1.
CREATE TABLE warnings (
    id INTEGER PRIMARY KEY,
    message TEXT NOT NULL UNIQUE
) STRICT;
