-- A chat.db with the original Rune's tables and columns, and no schema version. The types are a guess.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, note_id TEXT NOT NULL, role TEXT NOT NULL, nickname TEXT NOT NULL,
    content TEXT NOT NULL, created_at INTEGER NOT NULL, model TEXT, tokens_in INTEGER, tokens_out INTEGER,
    steps INTEGER, tool_calls INTEGER, thinking TEXT, context_tokens INTEGER
);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, created_at INTEGER NOT NULL, created_by TEXT,
    public INTEGER DEFAULT 0, model_override TEXT, icon TEXT
);
CREATE TABLE file_visibility (note_id TEXT, filename TEXT, public INTEGER, PRIMARY KEY (note_id, filename));
CREATE TABLE note_settings (note_id TEXT PRIMARY KEY, thinking TEXT);
CREATE TABLE user_sessions (id TEXT PRIMARY KEY, login TEXT, role TEXT, avatar_url TEXT, expires_at INTEGER);
CREATE TABLE oauth_tokens (token TEXT PRIMARY KEY, role TEXT, expires_at INTEGER);

INSERT INTO sessions VALUES ('team', 'team', 1780000000, 'ann', 1, 'two', '📓');
INSERT INTO sessions VALUES ('empty', 'empty', 1780000000, NULL, 0, NULL, NULL);
INSERT INTO messages (note_id, role, nickname, content, created_at)
    VALUES ('team', 'user', 'ann', 'We ship on Tuesday', 1780000001);
INSERT INTO messages VALUES (2, 'team', 'assistant', 'Rune', 'Noted.', 1780000002, 'two', 100, 10, 1, 0, 'high', 110);
INSERT INTO file_visibility VALUES ('team', 'plan.md', 1), ('team', 'salaries.md', 0);
INSERT INTO note_settings VALUES ('team', 'high');
INSERT INTO user_sessions VALUES ('old-session', 'ann', 'admin', '', 4000000000);
INSERT INTO oauth_tokens VALUES ('old-token', 'admin', 4000000000);
