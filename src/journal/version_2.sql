-- Only new tables, so that a reader of version 1 can stand empty ones in.

-- The attempts with a reply whose tokens weren't counted.
CREATE TABLE uncounted (
    attempt INTEGER PRIMARY KEY
) STRICT;

-- The files that the run's writing phases changed, as the run left them. A file that is gone has no fingerprint.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    fingerprint TEXT,
    -- Whether `edit` or `write` changed it. If not, it isn't known which step did.
    is_claimed INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The model's replies as it wants them back, by which an attempt goes on after it was cut off.
CREATE TABLE replies (
    attempt INTEGER NOT NULL,
    number INTEGER NOT NULL,
    -- How many entries of the transcript came before it.
    entries INTEGER NOT NULL,
    -- Empty if it can't be kept.
    reply TEXT NOT NULL,
    PRIMARY KEY (attempt, number)
) STRICT;

-- The writing phases whose changes an invocation has stored in `files`, even if it died later.
CREATE TABLE settled (
    sitting INTEGER NOT NULL,
    phase INTEGER NOT NULL,
    PRIMARY KEY (sitting, phase)
) STRICT, WITHOUT ROWID;

-- What an attempt cost beyond its tokens at the model's base price, if anything, in billionths of a dollar.
CREATE TABLE extra_costs (
    attempt INTEGER PRIMARY KEY,
    nanodollars INTEGER NOT NULL
) STRICT;

-- A batch is here before it is sent. One with no id may or may not have reached its provider.
CREATE TABLE batches (
    label TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    sent INTEGER NOT NULL,
    size INTEGER NOT NULL,
    id TEXT
) STRICT;

-- The steps whose next reply is in a batch.
CREATE TABLE batch_rows (
    key BLOB PRIMARY KEY,
    batch TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- One row once there is a checkpoint: its tree, and that of the last snapshot. They are in the run's own repository.
CREATE TABLE checkpoint (
    id INTEGER PRIMARY KEY,
    first TEXT NOT NULL,
    last TEXT NOT NULL
) STRICT;

-- What steps and undos have changed in the working folder, in order. A version is a mode and an object's id.
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    -- A JSON array of the attempts, one of which made it. It is empty for an undo's.
    attempts TEXT NOT NULL,
    undo INTEGER,
    path BLOB NOT NULL,
    old TEXT,
    new TEXT,
    -- Ultra is about to make it, or has died while it did.
    is_pending INTEGER NOT NULL
) STRICT;

-- `record` is JSON.
CREATE TABLE undos (
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

-- The attempts that had a worktree: the tree that each started from, and its own. That is null while it works.
CREATE TABLE worktrees (
    attempt INTEGER PRIMARY KEY,
    number INTEGER NOT NULL,
    base TEXT NOT NULL,
    tree TEXT
) STRICT;

-- A guess at what each reply that broke off has used. It counts toward the run's caps, and not toward its cost.
CREATE TABLE broken_replies (
    phase INTEGER NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL
) STRICT;
