-- cause says why a fault stopped the run, and dearest what each kind of its tasks took at most.
-- Both are JSON. earlier is the run that it is compared with. Visitors may review a shared run.
ALTER TABLE runs ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN cause TEXT;
ALTER TABLE runs ADD COLUMN dearest TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN earlier INTEGER REFERENCES runs ON DELETE SET NULL;
ALTER TABLE runs ADD COLUMN monthly_volume INTEGER NOT NULL DEFAULT 10000;
ALTER TABLE runs ADD COLUMN is_shared INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN decision TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN next_steps TEXT NOT NULL DEFAULT '';

-- The results that wait for the judge.
CREATE TABLE unjudged (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    variant INTEGER NOT NULL,
    PRIMARY KEY (run, number, variant)
);

-- Every answer of a variant, as it stood when the sample was drawn. blind_score is a person's.
CREATE TABLE samples (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    variant INTEGER NOT NULL,
    stratum TEXT NOT NULL,
    is_sampled INTEGER NOT NULL,
    blind_score INTEGER,
    PRIMARY KEY (run, number, variant)
);

-- A finished run's own copy of the chat's ratings and daily use, in JSON.
CREATE TABLE run_feedback (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    feedback TEXT NOT NULL
);

INSERT INTO run_feedback
SELECT id, json_object(
    'ratings', json((
        SELECT json_group_array(json_object(
            'mode', json_extract(record, '$.mode'),
            'is_up', rating,
            'comment', comment,
            'question', iif(comment = '', '', json_extract(record, '$.question'))
        ))
        FROM (SELECT * FROM turns WHERE rating IS NOT NULL ORDER BY id DESC)
    )),
    'days', json((
        SELECT json_group_array(json_object(
            'date', day, 'questions', asked, 'visitors', askers, 'thumbs_up', up, 'thumbs_down', down
        ))
        FROM (
            SELECT date(turns.created_at, 'localtime') AS day, count(*) AS asked,
                count(DISTINCT visitor) AS askers, sum(rating IS 1) AS up, sum(rating IS 0) AS down
            FROM turns JOIN conversations ON conversation = conversations.id
            GROUP BY day ORDER BY day
        )
    ))
)
FROM runs WHERE state = 'complete';

-- An editor's unpublished text. base is the version that it began from.
CREATE TABLE prompt_drafts (
    editor TEXT NOT NULL,
    name TEXT NOT NULL,
    base TEXT NOT NULL,
    text TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (editor, name)
);

-- An amount that was typed in yuan, and the dollars that it was last stored as.
CREATE TABLE yuan_amounts (
    kind TEXT NOT NULL,
    owner TEXT NOT NULL,
    yuan REAL NOT NULL,
    dollars REAL NOT NULL,
    PRIMARY KEY (kind, owner)
);
