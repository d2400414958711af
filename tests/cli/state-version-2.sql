-- A state file as the last release without pipelines left it.
PRAGMA application_id = 1768844404;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE connections (name TEXT PRIMARY KEY COLLATE NOCASE, url TEXT NOT NULL);
INSERT INTO "connections" VALUES('old','/data/old');
CREATE TABLE file_sets (number INTEGER PRIMARY KEY, task TEXT NOT NULL UNIQUE, head TEXT NOT NULL, root TEXT NOT NULL DEFAULT '');
CREATE TABLE loaded_files (
    file_set INTEGER NOT NULL REFERENCES file_sets, path TEXT NOT NULL, size INTEGER NOT NULL,
    modified INTEGER NOT NULL, version TEXT NOT NULL, fate INTEGER NOT NULL DEFAULT 0, discovered INTEGER NOT NULL DEFAULT 0, committed INTEGER NOT NULL DEFAULT 0, archived INTEGER NOT NULL DEFAULT 0, moved_to TEXT NOT NULL DEFAULT '', PRIMARY KEY (file_set, path)) WITHOUT ROWID;
CREATE TABLE open_loads (task TEXT PRIMARY KEY, run_id TEXT NOT NULL, run INTEGER NOT NULL);
CREATE TABLE positions (task TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE reports (run INTEGER NOT NULL REFERENCES runs, report TEXT NOT NULL);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, job TEXT NOT NULL, tasks INTEGER NOT NULL,
    started TEXT NOT NULL, ended TEXT, status TEXT);
INSERT INTO "runs" VALUES(1,'r1','nightly',0,'2026-03-01T10:00:00Z','2026-03-01T10:00:01Z','succeeded');
CREATE INDEX runs_by_id ON runs (id);
CREATE INDEX reports_by_run ON reports (run);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
