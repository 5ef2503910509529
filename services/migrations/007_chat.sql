-- The versions of one question share a place, and all but the one that is shown are hidden.
ALTER TABLE turns ADD COLUMN place INTEGER;
-- A hidden version's rating waits here, so that only the shown one's counts as feedback.
ALTER TABLE turns ADD COLUMN shelved_rating INTEGER;
-- A rehearsed answer that was played. It belongs in no figure.
ALTER TABLE turns ADD COLUMN is_recording INTEGER NOT NULL DEFAULT 0;
-- The suggested follow-ups, as a JSON list.
ALTER TABLE turns ADD COLUMN suggestions TEXT NOT NULL DEFAULT '[]';
UPDATE turns SET place = (
    SELECT min(id) FROM turns AS later
    WHERE later.conversation = turns.conversation AND later.id >= turns.id AND NOT later.hidden
);
UPDATE turns SET shelved_rating = rating, rating = NULL WHERE hidden;
-- Or finding the last turns would read every record, since these columns lie behind it.
CREATE INDEX turns_by_place ON turns (conversation, place, hidden);

-- The secret in a conversation's read-only link.
ALTER TABLE conversations ADD COLUMN link TEXT;
CREATE UNIQUE INDEX conversations_by_link ON conversations (link);

CREATE TABLE attachments (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (conversation, name)
);

-- sides is a JSON list of what is compared, and answers one of an answer record for each.
CREATE TABLE comparisons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    visitor TEXT NOT NULL,
    question TEXT NOT NULL,
    sides TEXT NOT NULL,
    answers TEXT NOT NULL
);
CREATE INDEX comparisons_by_visitor ON comparisons (visitor, id);

-- The editor's script, and the last rehearsal's check of the connections, each in JSON.
CREATE TABLE demo (
    part TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- cue says which question of the script this answer record is for, and how it is asked.
CREATE TABLE recordings (
    cue TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
