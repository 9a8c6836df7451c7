CREATE TABLE runs (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    kind        TEXT NOT NULL,
    status      TEXT NOT NULL,
    request_key TEXT NOT NULL, -- equal for calls that may share one running job
    tree_hash   TEXT,
    started_ms  INTEGER NOT NULL,
    finished_ms INTEGER,
    progress    TEXT NOT NULL, -- JSON
    refusal     TEXT,          -- JSON
    has_logs    INTEGER NOT NULL DEFAULT 1,
    record      TEXT NOT NULL  -- JSON, in the shape that its kind defines
) STRICT;
CREATE INDEX runs_by_kind ON runs (kind, number);
CREATE INDEX runs_running ON runs (number) WHERE status = 'running';
CREATE INDEX runs_with_logs ON runs (number) WHERE has_logs = 1;

CREATE TABLE cases (
    number INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE trials (
    number      INTEGER PRIMARY KEY,
    run         INTEGER NOT NULL REFERENCES runs,
    case_number INTEGER NOT NULL REFERENCES cases,
    purpose     TEXT NOT NULL,
    outcome     TEXT NOT NULL,
    stale       INTEGER NOT NULL,
    duration_ms INTEGER,
    failure     TEXT, -- JSON
    output      TEXT
) STRICT;
CREATE INDEX trials_by_run ON trials (run, purpose, outcome);
CREATE INDEX trials_by_case ON trials (case_number, run);
