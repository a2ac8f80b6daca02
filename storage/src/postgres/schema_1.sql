CREATE TABLE myriad_meta (
    version integer NOT NULL,
    generation bigint NOT NULL
);
INSERT INTO myriad_meta VALUES (0, (random() * 9e18)::bigint);

-- The free space lets a row's next version stay in its page, which spares the index.
CREATE TABLE myriad_players (
    id bigint PRIMARY KEY,
    -- A restored player has -1, which is below every claim.
    epoch bigint NOT NULL DEFAULT -1,
    last_call bigint NOT NULL DEFAULT 0,
    held boolean NOT NULL DEFAULT false,
    -- What `held` was before this epoch's claim, so that a repeated claim gets the same answer.
    was_held boolean NOT NULL DEFAULT false,
    record bytea
) WITH (fillfactor = 70);

CREATE TABLE myriad_cells (
    cell bigint PRIMARY KEY,
    epoch bigint NOT NULL,
    -- Random for each process, since two may be given the same epoch.
    claimant bigint NOT NULL,
    last_call bigint NOT NULL
) WITH (fillfactor = 10);

CREATE TABLE myriad_objects (
    id bigint PRIMARY KEY,
    slot bigint NOT NULL,
    body bytea NOT NULL
) WITH (fillfactor = 85);
CREATE INDEX myriad_objects_by_slot ON myriad_objects (slot, id);

CREATE TABLE myriad_stashes (
    id bigint PRIMARY KEY,
    epoch bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 0,
    -- Tells an owner that lost an answer whether its write was the last.
    last_key bigint NOT NULL DEFAULT 0,
    body bytea NOT NULL DEFAULT ''
) WITH (fillfactor = 70);

-- Each write is one call of a function with a short answer, so no lock is held while a client is
-- waited for. Locks are taken in one order: myriad_meta, cells by number, players or stashes by
-- id. An object is written only under its cell's lock. Each statement in a function sees what
-- was committed before it.

-- A wipe or restore locks myriad_meta, so it waits for the transactions that have passed this.
CREATE FUNCTION myriad_require_generation(expected bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF expected IS DISTINCT FROM (SELECT generation FROM myriad_meta) THEN
        RAISE 'the contents were replaced' USING ERRCODE = 'MY001';
    END IF;
END $$;

CREATE FUNCTION myriad_claim_players(
    expected bigint, ids bigint[], epochs bigint[], if_released boolean[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    claim record;
BEGIN
    PERFORM myriad_require_generation(expected);
    FOR claim IN SELECT * FROM unnest(ids, epochs, if_released) AS c (id, epoch, yields) ORDER BY id
    LOOP
        INSERT INTO myriad_players AS p (id, epoch, held) VALUES (claim.id, claim.epoch, true)
        ON CONFLICT (id) DO UPDATE
        SET epoch = claim.epoch, last_call = 0, was_held = p.held, held = true
        WHERE p.epoch < claim.epoch AND NOT (p.held AND claim.yields);
    END LOOP;
END $$;

-- Returns a byte for each save: 1 if it was fenced out.
CREATE FUNCTION myriad_save_players(
    expected bigint, call_number bigint, ids bigint[], epochs bigint[], releases boolean[], records bytea[]
) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    save record;
    fenced bytea := decode(repeat('00', cardinality(ids)), 'hex');
BEGIN
    PERFORM myriad_require_generation(expected);
    FOR save IN SELECT * FROM unnest(ids, epochs, releases, records)
        WITH ORDINALITY AS s (id, epoch, releases, bytes, place) ORDER BY id
    LOOP
        UPDATE myriad_players SET last_call = call_number, held = NOT save.releases, record = save.bytes
        WHERE id = save.id AND epoch = save.epoch AND last_call <= call_number;
        CONTINUE WHEN FOUND;
        PERFORM FROM myriad_players WHERE id = save.id AND epoch = save.epoch AND last_call > call_number;
        IF NOT FOUND THEN
            fenced := set_byte(fenced, save.place::integer - 1, 1);
        END IF;
    END LOOP;
    RETURN fenced;
END $$;

-- Answers with the cell's last claim, which is this one unless it was refused.
CREATE FUNCTION myriad_claim_cell(
    expected bigint, call_number bigint, caller bigint, claimed bigint, new_epoch bigint,
    predecessor bigint, OUT current_epoch bigint, OUT current_claimant bigint, OUT current_call bigint
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM myriad_require_generation(expected);
    INSERT INTO myriad_cells AS c (cell, epoch, claimant, last_call)
    VALUES (claimed, new_epoch, caller, call_number)
    ON CONFLICT (cell) DO UPDATE
    SET epoch = new_epoch, claimant = caller, last_call = greatest(c.last_call, call_number)
    WHERE c.epoch < new_epoch OR (c.epoch = new_epoch AND c.claimant IN (caller, predecessor));
    SELECT epoch, claimant, last_call INTO current_epoch, current_claimant, current_call
    FROM myriad_cells WHERE cell = claimed;
END $$;

CREATE FUNCTION myriad_open_stashes(
    expected bigint, ids bigint[], epochs bigint[], versions bigint[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    opening record;
BEGIN
    PERFORM myriad_require_generation(expected);
    FOR opening IN SELECT * FROM unnest(ids, epochs, versions)
        WITH ORDINALITY AS o (id, epoch, version, place) ORDER BY id, place
    LOOP
        INSERT INTO myriad_stashes AS s (id, epoch, version)
        VALUES (opening.id, opening.epoch, opening.version)
        ON CONFLICT (id) DO UPDATE
        SET epoch = opening.epoch, version = greatest(s.version, opening.version)
        WHERE s.epoch <= opening.epoch;
    END LOOP;
END $$;

-- Fences and writes come sorted, and a null body deletes. If a fence fails, nothing is written, and
-- the answer is its place in the list and its cell's last claim. Each change to a stash that is
-- refused adds five numbers to `stash_refusals`: its place, the stash's epoch, version and key, and 1
-- if its object is already as it would have left it.
CREATE FUNCTION myriad_commit(
    expected bigint, call_number bigint, caller bigint, fence_cells bigint[], fence_epochs bigint[],
    slots bigint[], ids bigint[], bodies bytea[],
    players bigint[], epochs bigint[], versions bigint[], keys bigint[], stashes bytea[],
    moved_slots bigint[], moved_ids bigint[], moved_bodies bytea[],
    OUT current_epoch bigint, OUT current_claimant bigint, OUT refused integer,
    OUT stash_refusals bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    current_call bigint;
    change record;
BEGIN
    PERFORM myriad_require_generation(expected);
    FOR place IN 1 .. cardinality(fence_cells) LOOP
        SELECT epoch, claimant, last_call INTO current_epoch, current_claimant, current_call
        FROM myriad_cells WHERE cell = fence_cells[place] FOR UPDATE;
        IF NOT FOUND OR current_epoch <> fence_epochs[place] OR current_claimant <> caller
            OR current_call > call_number
        THEN
            refused := place - 1;
            RETURN;
        END IF;
    END LOOP;
    UPDATE myriad_cells SET last_call = call_number WHERE cell = ANY (fence_cells);
    FOR change IN SELECT * FROM unnest(slots, ids, bodies) AS w (slot, id, body) LOOP
        IF change.body IS NULL THEN
            DELETE FROM myriad_objects WHERE id = change.id;
        ELSE
            INSERT INTO myriad_objects (slot, id, body) VALUES (change.slot, change.id, change.body)
            ON CONFLICT (id) DO UPDATE SET slot = excluded.slot, body = excluded.body;
        END IF;
    END LOOP;
    stash_refusals := '{}';
    FOR change IN SELECT * FROM
        unnest(players, epochs, versions, keys, stashes, moved_slots, moved_ids, moved_bodies)
        WITH ORDINALITY AS c (player, epoch, version, key, bytes, slot, id, body, place)
        ORDER BY player, place
    LOOP
        UPDATE myriad_stashes
        SET epoch = change.epoch, version = version + 1, last_key = change.key, body = change.bytes
        WHERE id = change.player AND epoch <= change.epoch AND version = change.version;
        IF NOT FOUND THEN
            stash_refusals := stash_refusals || (change.place - 1) || coalesce(
                (SELECT ARRAY[epoch, version, last_key] FROM myriad_stashes WHERE id = change.player),
                '{0, 0, 0}'
            ) || (change.id IS NOT NULL AND change.body IS NOT DISTINCT FROM
                (SELECT body FROM myriad_objects WHERE id = change.id))::integer::bigint;
        ELSIF change.body IS NOT NULL THEN
            INSERT INTO myriad_objects (slot, id, body) VALUES (change.slot, change.id, change.body)
            ON CONFLICT (id) DO UPDATE SET slot = excluded.slot, body = excluded.body;
        ELSE
            DELETE FROM myriad_objects WHERE id = change.id;
        END IF;
    END LOOP;
END $$;
