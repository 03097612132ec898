CREATE TABLE editions (id TEXT PRIMARY KEY, files TEXT NOT NULL);
CREATE TABLE instances (
    id INTEGER PRIMARY KEY, process TEXT NOT NULL, key TEXT NOT NULL, edition TEXT NOT NULL, status TEXT NOT NULL,
    element TEXT, call TEXT, run TEXT, error TEXT, engine TEXT, actor TEXT, variables TEXT, entities TEXT);
CREATE INDEX instances_by_key ON instances (key);
CREATE INDEX instances_by_status ON instances (status, element);
CREATE TABLE entities (
    shape TEXT NOT NULL, id TEXT NOT NULL, key TEXT, state TEXT, data TEXT NOT NULL, instance INTEGER,
    PRIMARY KEY (shape, id));
CREATE INDEX entities_by_shape ON entities (shape);
CREATE INDEX entities_by_key ON entities (shape, key);
CREATE TABLE events (instance INTEGER NOT NULL, channel TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX events_by_instance ON events (instance, channel);
