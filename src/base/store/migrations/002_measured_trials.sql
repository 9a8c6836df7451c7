-- Trials that are pooled across runs by what they measured, such as one version of a skill.
ALTER TABLE trials ADD COLUMN subject TEXT;
ALTER TABLE trials ADD COLUMN measure TEXT; -- JSON
CREATE INDEX trials_by_subject ON trials (subject) WHERE subject IS NOT NULL;

-- The state of a loop, replaced whole.
CREATE TABLE documents (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    body TEXT NOT NULL, -- JSON
    PRIMARY KEY (kind, name)
) STRICT;

CREATE TABLE blobs (
    hash    TEXT PRIMARY KEY,
    content BLOB NOT NULL
) STRICT;
