-- An instance has many tokens. migrations/__init__.py makes them from the one that it had.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY, instance INTEGER NOT NULL, element TEXT NOT NULL, state TEXT NOT NULL, due INTEGER, run TEXT,
    data TEXT NOT NULL);
CREATE INDEX tokens_by_instance ON tokens (instance);
CREATE INDEX tokens_by_element ON tokens (element) WHERE state = 'waiting';
CREATE INDEX tokens_by_due ON tokens (due) WHERE state = 'waiting' AND due IS NOT NULL;

DROP INDEX instances_by_status;
CREATE INDEX instances_by_status ON instances (status);
ALTER TABLE instances DROP COLUMN element;
ALTER TABLE instances DROP COLUMN call;
ALTER TABLE instances DROP COLUMN run;
ALTER TABLE instances DROP COLUMN engine;
ALTER TABLE instances ADD COLUMN place TEXT;
ALTER TABLE instances ADD COLUMN hint TEXT;
ALTER TABLE instances ADD COLUMN skipped TEXT;
ALTER TABLE instances ADD COLUMN owner TEXT;
ALTER TABLE instances ADD COLUMN started INTEGER;
UPDATE instances SET owner = 'user ' || json_extract(actor, '$[0]');

-- A pending entity has started an instance, and no task has written it yet. Only its owner sees it.
ALTER TABLE entities ADD COLUMN pending INTEGER NOT NULL DEFAULT 0;
ALTER TABLE entities ADD COLUMN owner TEXT;
UPDATE entities SET owner = (SELECT owner FROM instances WHERE id = entities.instance);
CREATE INDEX entities_by_owner ON entities (shape, owner);

CREATE TABLE messages (id INTEGER PRIMARY KEY, instance INTEGER NOT NULL, channel TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX messages_by_instance ON messages (instance);
CREATE TABLE schedules (element TEXT PRIMARY KEY, definition TEXT NOT NULL, due INTEGER, cycle TEXT);
CREATE TABLE history (instance INTEGER NOT NULL, at INTEGER NOT NULL, text TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX history_by_instance ON history (instance);
CREATE TABLE submissions (id TEXT PRIMARY KEY, instance INTEGER, entity TEXT);

-- src/app/instances.rs reads `instances` and `runs`, and writes `orders`.
CREATE TABLE runs (
    id TEXT PRIMARY KEY, instance INTEGER NOT NULL, task TEXT NOT NULL, job TEXT, tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL);
CREATE INDEX runs_by_instance ON runs (instance);
CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, instance INTEGER NOT NULL, action TEXT NOT NULL, refusal TEXT);
