-- One row for each try at a question, with no text. It outlasts its conversation. day is a date in
-- UTC, and outcome is an Outcome of services/pilot/counting.py. A try that is_repeat came from
-- Regenerate, and is no further question. Only the version that is shown has a rating here.
CREATE TABLE asked (
    id INTEGER PRIMARY KEY,
    day TEXT NOT NULL,
    caller TEXT NOT NULL,
    outcome TEXT NOT NULL,
    turn INTEGER UNIQUE REFERENCES turns ON DELETE SET NULL,
    rating INTEGER,
    is_repeat INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX asked_by_day ON asked (day, caller, outcome, rating, is_repeat);

-- The questions of visitors who were told that they are logged. at is in seconds since 1970.
-- folded is the question without its differences of case, width, spacing and final punctuation.
-- A version that was regenerated away keeps its rating here, so that its fault can be looked into.
CREATE TABLE question_log (
    id INTEGER PRIMARY KEY REFERENCES asked,
    turn INTEGER UNIQUE REFERENCES turns ON DELETE CASCADE,
    at REAL NOT NULL,
    mode TEXT NOT NULL,
    is_follow_up INTEGER NOT NULL,
    rating INTEGER,
    comment TEXT NOT NULL,
    folded TEXT NOT NULL,
    question TEXT NOT NULL
);

CREATE TABLE visitor_names (
    visitor TEXT PRIMARY KEY,
    name TEXT NOT NULL
);

-- A semicolon at the end of a line ends a statement of this file, so none inside does.
CREATE TRIGGER copy_rating AFTER UPDATE OF rating, comment ON turns BEGIN
    UPDATE asked SET rating = new.rating WHERE turn = new.id
    ; UPDATE question_log
    SET rating = iif(new.hidden, new.shelved_rating, new.rating), comment = new.comment
    WHERE turn = new.id
    ; END;

-- A logged question with no turn was asked on Compare, where a visitor deletes all at once.
CREATE TRIGGER forget_compared AFTER DELETE ON comparisons
WHEN NOT EXISTS (SELECT 1 FROM comparisons WHERE visitor = old.visitor) BEGIN
    DELETE FROM question_log
    WHERE turn IS NULL AND id IN (SELECT id FROM asked WHERE caller = 'visitor:' || old.visitor)
    ; END;

-- The questions of earlier releases are counted, and not logged.
INSERT INTO asked (day, caller, outcome, turn, rating, is_repeat)
SELECT substr(created_at, 1, 10), 'visitor:' || visitor,
    CASE
        WHEN status = 'stopped' THEN 'stopped'
        WHEN status = 'cut_off' THEN 'model'
        WHEN codes GLOB '*"search_unavailable"*' THEN iif(is_limited, 'limit', 'search')
        WHEN codes GLOB '*"nothing_*' THEN 'nothing_found'
        WHEN status = 'complete' THEN 'answered'
        WHEN codes GLOB '*"model_*' OR codes GLOB '*"dify_*' OR is_limited THEN 'model'
        ELSE 'other'
    END,
    id, rating, row_number() OVER (PARTITION BY coalesce(place, id) ORDER BY id) > 1
FROM (
    SELECT turns.id, created_at, visitor, place, rating,
        json_extract(record, '$.status') AS status,
        json_extract(record, '$.retry_after_s') IS NOT NULL AS is_limited,
        (
            SELECT json_group_array(json_extract(value, '$.code'))
            FROM json_each(record, '$.notices')
        ) AS codes
    FROM turns JOIN conversations ON conversation = conversations.id
    WHERE NOT is_recording AND NOT EXISTS (
        SELECT 1 FROM json_each(record, '$.searches') WHERE json_extract(value, '$.drill')
    )
) ORDER BY id;
