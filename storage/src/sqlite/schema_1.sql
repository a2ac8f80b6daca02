CREATE TABLE myriad_meta (
    version INTEGER NOT NULL,
    generation INTEGER NOT NULL
) STRICT;
INSERT INTO myriad_meta VALUES (0, random());

CREATE TABLE myriad_players (
    id INTEGER PRIMARY KEY,
    -- A restored player has -1, which is below every claim.
    epoch INTEGER NOT NULL DEFAULT -1,
    last_call INTEGER NOT NULL DEFAULT 0,
    held INTEGER NOT NULL DEFAULT FALSE,
    -- What `held` was before this epoch's claim, so that a repeated claim gets the same answer.
    was_held INTEGER NOT NULL DEFAULT FALSE,
    record BLOB
) STRICT;

CREATE TABLE myriad_cells (
    cell INTEGER PRIMARY KEY,
    epoch INTEGER NOT NULL,
    -- Random for each process, since two may be given the same epoch.
    claimant INTEGER NOT NULL,
    last_call INTEGER NOT NULL
) STRICT;

CREATE TABLE myriad_objects (
    id INTEGER PRIMARY KEY,
    slot INTEGER NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX myriad_objects_by_slot ON myriad_objects (slot);

CREATE TABLE myriad_stashes (
    id INTEGER PRIMARY KEY,
    epoch INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 0,
    -- Tells an owner that lost an answer whether its write was the last.
    last_key INTEGER NOT NULL DEFAULT 0,
    body BLOB NOT NULL DEFAULT x''
) STRICT;
