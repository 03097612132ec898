-- A journal of version 1, for spec-v1.json, as `sqlite3 .dump` writes it.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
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
INSERT INTO "attempts" VALUES(0,1,0,0,X'1443D44FBA1B9D028BC73CADA2737CF8','Scan src',NULL,0,0,1798231894672,1798231896186,20,10,0,0,1,NULL,NULL,NULL,'{"found":true,"bugs":[{"id":"1","file":"a"}]}');
INSERT INTO "attempts" VALUES(1,1,0,1,X'D6056E187164810121A2BC7B407A7E2D','Scan tests',NULL,0,1,1798231896188,1798231896191,0,0,0,0,1,'session',NULL,NULL,'{"code":"session","message":"http://127.0.0.1:33901 answered 400: scripted failure","attempts":1,"transcriptTail":null}');
INSERT INTO "attempts" VALUES(2,1,1,0,X'CBDA2BAA023F93F73559758BF19449C7','retry',NULL,0,2,1798231896192,1798231896197,10,5,0,0,1,NULL,NULL,NULL,'{}');
CREATE TABLE definitions (
    id INTEGER PRIMARY KEY,
    phase INTEGER NOT NULL,
    definition TEXT NOT NULL
) STRICT;
INSERT INTO "definitions" VALUES(0,0,'{"route":{"model":"compat/m","thinkingLevel":"low"},"prompt":"6de153bb54d341104e770996ab6f22d7","schema":"70d9e6e82cac305a5b41283e27814199","tools":["read"],"isReadOnly":true,"flags":{},"dynamicExtensions":[]}');
INSERT INTO "definitions" VALUES(1,1,'{"route":{"model":"compat/other","thinkingLevel":null},"prompt":"d7a8063b07b27c2fa490581cb0c206a0","schema":null,"tools":[],"isReadOnly":false,"flags":{},"dynamicExtensions":[]}');
INSERT INTO "definitions" VALUES(2,2,'{"route":{"model":"compat/m","thinkingLevel":null},"prompt":"dc7282001f98b99299c3d659039cb943","schema":"dbf84926d99649aac3809520ff0a5bb5","tools":["edit"],"isReadOnly":false,"flags":{},"dynamicExtensions":[]}');
INSERT INTO "definitions" VALUES(3,3,'{"route":{"model":"compat/m","thinkingLevel":null},"prompt":"00ecd8c6e2426efd5f4493e47a58811e","schema":null,"tools":["bash"],"isReadOnly":false,"flags":{},"dynamicExtensions":[]}');
CREATE TABLE entries (
    attempt INTEGER NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    tool TEXT,
    image_hash TEXT,
    parts TEXT NOT NULL,
    PRIMARY KEY (attempt, number)
) STRICT, WITHOUT ROWID;
INSERT INTO "entries" VALUES(0,0,'assignment',NULL,NULL,'["<assignment workflow=\"sample\" phase=\"scan\" agent=\"scan#0\">\n","Find ","leaks"," in ","src",".","\n</assignment>"]');
INSERT INTO "entries" VALUES(0,1,'reply',NULL,NULL,'[{"text":"60e7da19ee04aee165e1f34317eaf536"}]');
INSERT INTO "entries" VALUES(0,2,'reminder',NULL,NULL,'["You haven''t submitted a valid result, and nothing else that you write is kept. Call `structured_output` now, with the result as its arguments."]');
INSERT INTO "entries" VALUES(0,3,'steering',NULL,NULL,'["[Steering from the operator, who supervises this run]\nBe quick."]');
INSERT INTO "entries" VALUES(0,4,'call','structured_output',NULL,'["{\"found\": true, \"bugs\": [{\"id\": \"1\", \"file\": \"a\"}]}"]');
INSERT INTO "entries" VALUES(1,0,'assignment',NULL,NULL,'["<assignment workflow=\"sample\" phase=\"scan\" agent=\"scan#1\">\n","Find ","leaks"," in ","{\"name\":\"tests\"}",".","\n</assignment>"]');
INSERT INTO "entries" VALUES(2,0,'assignment',NULL,NULL,'["<assignment workflow=\"sample\" phase=\"retry\" agent=\"retry#0\">\n","Try again: ","{\"agentId\":\"scan#1\",\"index\":1,\"item\":{\"name\":\"tests\"},\"code\":\"session\",\"message\":\"http://127.0.0.1:33901 answered 400: scripted failure\",\"retryable\":false,\"attempts\":1,\"model\":\"compat/m\",\"thinkingLevel\":\"low\"}","\n</assignment>"]');
INSERT INTO "entries" VALUES(2,1,'call','structured_output',NULL,'["{}"]');
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL,
    answer TEXT
) STRICT;
INSERT INTO "orders" VALUES(1,'{"steer":{"agent":"scan#0","text":"Be quick."}}','');
CREATE TABLE phases (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    items INTEGER,
    has_ended INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO "phases" VALUES(0,'scan',2,1);
INSERT INTO "phases" VALUES(1,'retry',1,1);
INSERT INTO "phases" VALUES(2,'mend',1,0);
INSERT INTO "phases" VALUES(3,'test',NULL,0);
CREATE TABLE run (
    workflow TEXT NOT NULL,
    working TEXT NOT NULL,
    context_files TEXT NOT NULL,
    args TEXT NOT NULL,
    plan TEXT NOT NULL
) STRICT;
INSERT INTO "run" VALUES('sample','/','[]','{"topic":"leaks"}','{
  "planVersion": 1,
  "hash": "209d5e5340a756f3c379528da5713ea84808c05e30696aef8fefd4d66873490b",
  "plan": {
    "name": "sample",
    "description": "Every field and selector of the format.",
    "params": [
      "topic"
    ],
    "schemas": [
      {
        "type": "object",
        "properties": {
          "found": {
            "type": "boolean"
          },
          "bugs": {
            "type": "array",
            "maxItems": 5,
            "items": {
              "type": "object",
              "required": [
                "id",
                "file"
              ]
            }
          }
        }
      },
      {
        "properties": {
          "note": {
            "type": "string"
          }
        }
      }
    ],
    "phases": [
      {
        "id": "scan",
        "description": "Look.",
        "when": null,
        "over": {
          "items": [
            "src",
            {
              "name": "tests"
            }
          ]
        },
        "concurrency": 2,
        "writeIsolation": null,
        "step": {
          "prompt": [
            {
              "text": "Find "
            },
            {
              "token": {
                "source": {
                  "arg": "topic"
                },
                "filters": []
              }
            },
            {
              "text": " in "
            },
            {
              "token": {
                "source": "item",
                "filters": []
              }
            },
            {
              "text": "."
            }
          ],
          "summary": [
            {
              "text": "Scan "
            },
            {
              "token": {
                "source": "item",
                "filters": []
              }
            }
          ],
          "model": "fast",
          "thinkingLevel": "low",
          "tools": [
            "read"
          ],
          "schema": 0,
          "flags": {},
          "dynamicExtensions": []
        },
        "effect": "reading",
        "after": []
      },
      {
        "id": "retry",
        "description": null,
        "when": null,
        "over": {
          "selector": {
            "source": {
              "failures": 0
            },
            "filters": [
              {
                "equals": [
                  "code",
                  "session"
                ]
              }
            ]
          }
        },
        "concurrency": null,
        "writeIsolation": null,
        "step": {
          "prompt": [
            {
              "text": "Try again: "
            },
            {
              "token": {
                "source": "item",
                "filters": []
              }
            }
          ],
          "summary": null,
          "model": "compat/other",
          "thinkingLevel": null,
          "tools": [],
          "schema": null,
          "flags": {},
          "dynamicExtensions": []
        },
        "effect": "pure",
        "after": [
          {
            "phase": 0,
            "kind": "stream"
          }
        ]
      },
      {
        "id": "mend",
        "description": null,
        "when": {
          "source": {
            "results": 0
          },
          "filters": [
            {
              "truthy": "found"
            }
          ]
        },
        "over": {
          "selector": {
            "source": {
              "flatten": [
                0,
                "bugs"
              ]
            },
            "filters": [
              {
                "groupBy": "file"
              }
            ]
          }
        },
        "concurrency": null,
        "writeIsolation": "Each agent edits one file.",
        "step": {
          "prompt": [
            {
              "text": "Mend "
            },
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
            "edit"
          ],
          "schema": 1,
          "flags": {},
          "dynamicExtensions": []
        },
        "effect": "writing",
        "after": [
          {
            "phase": 0,
            "kind": "data"
          }
        ]
      },
      {
        "id": "test",
        "description": null,
        "when": null,
        "over": null,
        "concurrency": null,
        "writeIsolation": null,
        "step": {
          "prompt": [
            {
              "text": "Run the tests."
            }
          ],
          "summary": null,
          "model": null,
          "thinkingLevel": null,
          "tools": [
            "bash"
          ],
          "schema": null,
          "flags": {},
          "dynamicExtensions": []
        },
        "effect": "writing",
        "after": [
          {
            "phase": 2,
            "kind": "order"
          }
        ]
      }
    ],
    "return": {
      "source": {
        "results": 1
      },
      "filters": []
    },
    "report": {
      "source": {
        "project": [
          2,
          "note"
        ]
      },
      "filters": []
    }
  }
}');
CREATE TABLE sittings (
    id INTEGER PRIMARY KEY,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT,
    abort_reason TEXT,
    options TEXT NOT NULL
) STRICT;
INSERT INTO "sittings" VALUES(0,1798231894663,NULL,NULL,NULL,'{"sessionModel":"compat/m","routes":[{"model":"","thinkingLevel":"low"},{"model":"compat/other","thinkingLevel":null},{"model":"","thinkingLevel":null},{"model":"","thinkingLevel":null}],"baseUrl":null,"format":null,"concurrency":1,"sequential":false,"limit":null,"maxTokens":45,"maxCost":null,"stepTimeout":null,"reuse":null,"trust":[],"prices":{}}');
INSERT INTO "sittings" VALUES(1,1798231894669,1798231896200,'aborted','the run has reached `--max-tokens 45`','{"sessionModel":"compat/m","routes":[{"model":"","thinkingLevel":"low"},{"model":"compat/other","thinkingLevel":null},{"model":"","thinkingLevel":null},{"model":"","thinkingLevel":null}],"baseUrl":null,"format":null,"concurrency":1,"sequential":false,"limit":null,"maxTokens":45,"maxCost":null,"stepTimeout":null,"reuse":null,"trust":[],"prices":{}}');
CREATE TABLE texts (
    hash TEXT PRIMARY KEY,
    text TEXT NOT NULL
) STRICT;
INSERT INTO "texts" VALUES('60e7da19ee04aee165e1f34317eaf536','Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. Let me look. ');
CREATE TABLE warnings (
    id INTEGER PRIMARY KEY,
    message TEXT NOT NULL UNIQUE
) STRICT;
INSERT INTO "warnings" VALUES(1,'`scan#1` ended before it read the operator''s steering');
CREATE TABLE writes (
    attempt INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (attempt, path)
) STRICT, WITHOUT ROWID;
COMMIT;
