-- A row of visitors is a browser. person is who uses it now, and NULL means the browser's own id.
ALTER TABLE visitors ADD COLUMN person TEXT;
ALTER TABLE visitors ADD COLUMN is_editor INTEGER NOT NULL DEFAULT 0;

-- Those who have signed out of a browser. lock is 'editor', or the proof of a personal code.
CREATE TABLE lockers (
    person TEXT PRIMARY KEY,
    browser TEXT NOT NULL,
    lock TEXT NOT NULL
);
CREATE INDEX lockers_by_browser ON lockers (browser);
