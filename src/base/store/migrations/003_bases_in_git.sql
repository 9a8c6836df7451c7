-- A cycle's baseline may now be a commit and the files that differ from it.
-- The findings that earlier cycles carried over are listed once more, and no longer gate.
UPDATE documents SET body = json_set(body, '$.hands_on_findings', json('true')) WHERE kind = 'cycle';

-- A run may take over the trials of an earlier one. Such a copy is no further evidence.
ALTER TABLE trials ADD COLUMN is_copy INTEGER NOT NULL DEFAULT 0;
