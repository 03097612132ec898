-- A journal of version 2, as SQLite dumps it. One step has written a file, and the other was cut off after it wrote one.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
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
INSERT INTO "attempts" VALUES(0,1,0,0,X'439C6D7A4DD0230F7976C75BF612B8E4','fix',NULL,0,0,1798708114012,1798708114083,20,10,0,0,1,NULL,NULL,NULL,'{"ok":true}');
INSERT INTO "attempts" VALUES(1,1,0,1,X'8F91EF318F9E2DE949C911FE722E4D0D','fix',NULL,0,1,1798708114088,1798708114134,10,5,0,0,0,'aborted',NULL,NULL,'{"code":"aborted","message":"the run was aborted","attempts":1,"transcriptTail":"call write: {\"path\":\"b\",\"content\":\"B\\n\"}\nresult write: Wrote 2 bytes to b.\n"}');
CREATE TABLE batch_rows (
    key BLOB PRIMARY KEY,
    batch TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE batches (
    label TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    sent INTEGER NOT NULL,
    size INTEGER NOT NULL,
    id TEXT
) STRICT;
CREATE TABLE broken_replies (
    phase INTEGER NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL
) STRICT;
CREATE TABLE checkpoint (
    id INTEGER PRIMARY KEY,
    first TEXT NOT NULL,
    last TEXT NOT NULL
) STRICT;
INSERT INTO "checkpoint" VALUES(0,'73c958f6a241cceb26a1b7c53f16eccade0db370','58d0a11fdd8b66df70363ca2879c63ca98152626');
CREATE TABLE definitions (
    id INTEGER PRIMARY KEY,
    phase INTEGER NOT NULL,
    definition TEXT NOT NULL
) STRICT;
INSERT INTO "definitions" VALUES(0,0,'{"route":{"model":"compat/scripted","thinkingLevel":null},"prompt":"a84155754e48503f944a33649977d5b0","schema":null,"tools":["write"],"isReadOnly":false,"flags":{},"dynamicExtensions":[]}');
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
INSERT INTO "edits" VALUES(1,'[0]',NULL,X'61','100644 78981922613b2afb6025042ff6bd878ac1994e85','100644 f70f10e4db19068f79bc43844b49f3eece45c4e8',0);
INSERT INTO "edits" VALUES(2,'[1]',NULL,X'62','100644 61780798228d17af2d34fce4cfbdf35556832472','100644 223b7836fb19fdf64ba2d3cd6173c6a283141f78',0);
CREATE TABLE entries (
    attempt INTEGER NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    tool TEXT,
    image_hash TEXT,
    parts TEXT NOT NULL,
    PRIMARY KEY (attempt, number)
) STRICT, WITHOUT ROWID;
INSERT INTO "entries" VALUES(0,0,'assignment',NULL,NULL,'["<assignment workflow=\"spec\" phase=\"fix\">\n","a","\n<assigned-to agent=\"fix#0\"/>\n</assignment>"]');
INSERT INTO "entries" VALUES(0,1,'call','write',NULL,'["{\"path\":\"a\",\"content\":\"A\\n\"}"]');
INSERT INTO "entries" VALUES(0,2,'result','write',NULL,'["Wrote 2 bytes to a."]');
INSERT INTO "entries" VALUES(0,3,'call','structured_output',NULL,'["{\"ok\":true}"]');
INSERT INTO "entries" VALUES(1,0,'assignment',NULL,NULL,'["<assignment workflow=\"spec\" phase=\"fix\">\n","b","\n<assigned-to agent=\"fix#1\"/>\n</assignment>"]');
INSERT INTO "entries" VALUES(1,1,'call','write',NULL,'["{\"path\":\"b\",\"content\":\"B\\n\"}"]');
INSERT INTO "entries" VALUES(1,2,'result','write',NULL,'["Wrote 2 bytes to b."]');
CREATE TABLE extra_costs (
    attempt INTEGER PRIMARY KEY,
    nanodollars INTEGER NOT NULL
) STRICT;
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    fingerprint TEXT,
    -- Whether `edit` or `write` changed it. If not, it isn't known which step did.
    is_claimed INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO "files" VALUES('a','06f961b802bc46ee168555f066d28f4f 0',1);
INSERT INTO "files" VALUES('b','c0cde77fa8fef97d476c10aad3d2d54f 0',1);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL,
    answer TEXT
) STRICT;
CREATE TABLE phases (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    items INTEGER,
    has_ended INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO "phases" VALUES(0,'fix',2,0);
CREATE TABLE replies (
    attempt INTEGER NOT NULL,
    number INTEGER NOT NULL,
    -- How many entries of the transcript came before it.
    entries INTEGER NOT NULL,
    -- Empty if it can't be kept.
    reply TEXT NOT NULL,
    PRIMARY KEY (attempt, number)
) STRICT;
INSERT INTO "replies" VALUES(0,0,1,'{"text":"","thinking":"","calls":[{"tool":"write","arguments":"{\"path\":\"a\",\"content\":\"A\\n\"}"}],"stop":"complete","verbatim":{"role":"assistant","content":null,"tool_calls":[{"id":"call_14084370805443643337","type":"function","function":{"name":"write","arguments":"{\"path\":\"a\",\"content\":\"A\\n\"}"}}]}}');
INSERT INTO "replies" VALUES(1,0,1,'{"text":"","thinking":"","calls":[{"tool":"write","arguments":"{\"path\":\"b\",\"content\":\"B\\n\"}"}],"stop":"complete","verbatim":{"role":"assistant","content":null,"tool_calls":[{"id":"call_1815936260039592559","type":"function","function":{"name":"write","arguments":"{\"path\":\"b\",\"content\":\"B\\n\"}"}}]}}');
CREATE TABLE run (
    workflow TEXT NOT NULL,
    working TEXT NOT NULL,
    context_files TEXT NOT NULL,
    args TEXT NOT NULL,
    plan TEXT NOT NULL
) STRICT;
INSERT INTO "run" VALUES('spec','/project','[]','{}','{
  "planVersion": 1,
  "hash": "b412af107c6d8286107a91c2d0013aeb8cae9ed4cf2ad01ac80fcc4e0449bf20",
  "plan": {
    "name": "spec",
    "description": null,
    "params": null,
    "schemas": [],
    "phases": [
      {
        "id": "fix",
        "description": null,
        "when": null,
        "over": {
          "items": [
            "a",
            "b"
          ]
        },
        "concurrency": null,
        "writeIsolation": "Each has its file.",
        "step": {
          "prompt": [
            {
              "token": {
                "source": "item",
                "filters": []
              }
            }
          ],
          "summary": null,
          "model": null,
          "thinkingLevel": null,
          "tools": [
            "write"
          ],
          "schema": null,
          "flags": {},
          "dynamicExtensions": []
        },
        "effect": "writing",
        "after": []
      }
    ],
    "return": {
      "source": {
        "results": 0
      },
      "filters": []
    },
    "report": null
  }
}');
CREATE TABLE settled (
    sitting INTEGER NOT NULL,
    phase INTEGER NOT NULL,
    PRIMARY KEY (sitting, phase)
) STRICT, WITHOUT ROWID;
CREATE TABLE sittings (
    id INTEGER PRIMARY KEY,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT,
    abort_reason TEXT,
    options TEXT NOT NULL
) STRICT;
INSERT INTO "sittings" VALUES(0,1798708113995,NULL,NULL,NULL,'{"sessionModel":"compat/scripted","fallbackModel":null,"baseUrl":"http://localhost:8000","concurrency":1,"sequential":false,"batch":null,"sandbox":false,"verify":[],"verifyTimeout":null,"isolate":false,"share":[],"commit":false,"noCheckpoint":false,"maxTokens":null,"maxCost":null,"stepTimeout":null,"limit":null,"reuse":null,"trust":[],"failIf":[],"failUnless":[],"allowDropped":[],"piFlags":{},"settings":null,"noProjectConfig":false,"backend":"built-in","piTrust":null,"pipedSettings":null,"drafts":false,"routes":[{"model":"","thinkingLevel":null}],"phaseFallbacks":[null],"redos":[],"outsideChange":null,"lastBaseUrl":"http://localhost:8000","endpoints":{"compat/scripted":"http://localhost:8000"},"caps":{"tokens":null,"cost":null},"prices":{}}');
INSERT INTO "sittings" VALUES(1,1798708114010,1798708114139,'aborted','stopped by Ctrl-C','{"sessionModel":"compat/scripted","fallbackModel":null,"baseUrl":"http://localhost:8000","concurrency":1,"sequential":false,"batch":null,"sandbox":false,"verify":[],"verifyTimeout":null,"isolate":false,"share":[],"commit":false,"noCheckpoint":false,"maxTokens":null,"maxCost":null,"stepTimeout":null,"limit":null,"reuse":null,"trust":[],"failIf":[],"failUnless":[],"allowDropped":[],"piFlags":{},"settings":null,"noProjectConfig":false,"backend":"built-in","piTrust":null,"pipedSettings":null,"drafts":false,"routes":[{"model":"","thinkingLevel":null}],"phaseFallbacks":[null],"redos":[],"outsideChange":null,"lastBaseUrl":"http://localhost:8000","endpoints":{"compat/scripted":"http://localhost:8000"},"caps":{"tokens":null,"cost":null},"prices":{}}');
CREATE TABLE texts (
    hash TEXT PRIMARY KEY,
    text TEXT NOT NULL
) STRICT;
CREATE TABLE uncounted (
    attempt INTEGER PRIMARY KEY
) STRICT;
CREATE TABLE undos (
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;
CREATE TABLE warnings (
    id INTEGER PRIMARY KEY,
    message TEXT NOT NULL UNIQUE
) STRICT;
CREATE TABLE worktrees (
    attempt INTEGER PRIMARY KEY,
    number INTEGER NOT NULL,
    base TEXT NOT NULL,
    tree TEXT
) STRICT;
CREATE TABLE writes (
    attempt INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (attempt, path)
) STRICT, WITHOUT ROWID;
INSERT INTO "writes" VALUES(0,'a');
INSERT INTO "writes" VALUES(1,'b');
COMMIT;
