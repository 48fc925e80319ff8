-- The PostgreSQL peer's tables. Their indexes serve boardlog's queries on cards and activity.
CREATE EXTENSION btree_gin;

CREATE TABLE tokens (sha256 bytea PRIMARY KEY, user_id text NOT NULL);
CREATE TABLE editors (workspace_id text, user_id text, user_number int NOT NULL, PRIMARY KEY (user_id, workspace_id));
CREATE INDEX ON editors (user_number);

-- Every write updates its board. Room in each page lets that update skip the indexes.
CREATE TABLE boards (
    seq bigint NOT NULL,
    last_activity_at timestamptz NOT NULL,
    number int GENERATED ALWAYS AS IDENTITY,
    id text PRIMARY KEY,
    workspace_id text NOT NULL,
    name text NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX ON boards (workspace_id, name);

-- A board's lists and labels, by their keys.
CREATE TABLE parts (board_id text, key text, name text NOT NULL, PRIMARY KEY (board_id, key));

CREATE TABLE cards (
    seq bigint NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    due timestamptz,
    archived boolean NOT NULL DEFAULT false,
    done boolean NOT NULL DEFAULT false,
    board_id text,
    id text,
    title text NOT NULL,
    list_id text NOT NULL,
    rank text NOT NULL,
    creator_id text NOT NULL,
    label_ids text[],
    assignee_ids text[],
    PRIMARY KEY (board_id, id)
);
CREATE INDEX ON cards (board_id, archived, done, created_at);
CREATE INDEX ON cards (board_id, list_id, archived, done, created_at);
CREATE INDEX ON cards (board_id, due) WHERE due IS NOT NULL;
CREATE INDEX ON cards USING gin (assignee_ids) WHERE assignee_ids IS NOT NULL;
CREATE INDEX cards_by_text ON cards USING gin (board_id, to_tsvector('simple', title));

-- Cards are found by label through a table of its own, so that other edits don't pay for that index.
CREATE TABLE card_labels (board_id text, label_id text, card_id text, PRIMARY KEY (board_id, label_id, card_id));

-- As in boardlog, an event has the whole card before and after. A composite type takes less room than JSON.
CREATE TYPE card_record AS (
    created_at timestamptz, due timestamptz, archived boolean, done boolean,
    title text, list_id text, rank text, creator_id text, label_ids text[], assignee_ids text[]
);
-- The planner inlines this function.
CREATE FUNCTION record_of(c cards) RETURNS card_record LANGUAGE sql IMMUTABLE RETURN ROW(
    c.created_at, c.due, c.archived, c.done, c.title, c.list_id, c.rank, c.creator_id, c.label_ids, c.assignee_ids
)::card_record;

-- Events name their board and user by number, which keeps the rows and indexes small.
CREATE TABLE events (
    seq bigint,
    time timestamptz NOT NULL,
    board int,
    actor int NOT NULL,
    type text NOT NULL,
    -- Only the first event of a request has its id.
    request_id text,
    -- The key of the record that changed.
    key text NOT NULL,
    -- The name of the new board, list or label, or of the card's list.
    name text,
    before card_record,
    after card_record,
    PRIMARY KEY (board, seq)
);
CREATE INDEX ON events (board, key, seq);
CREATE INDEX ON events (actor, time);
-- This refuses a request that was already applied. It also finds one user's events on a board.
CREATE UNIQUE INDEX ON events (board, actor, request_id);
