-- The columns of OpenClaw's database that oc reads. The fixtures have the real tables.
CREATE TABLE session_nodes (session_key TEXT PRIMARY KEY, current_session_id TEXT, entry_json TEXT, updated_at INTEGER);
CREATE INDEX nodes_updated ON session_nodes (updated_at DESC, session_key);
CREATE INDEX nodes_current ON session_nodes (current_session_id);
CREATE TABLE session_windows (session_id TEXT PRIMARY KEY, session_key TEXT, created_at INTEGER, transcript_updated_at INTEGER);
CREATE INDEX windows_key ON session_windows (session_key);
CREATE TABLE transcript_events (session_id TEXT, seq INTEGER, event_json TEXT, event_zstd BLOB, PRIMARY KEY (session_id, seq));
CREATE TABLE transcript_event_identities (session_id TEXT, event_id TEXT, seq INTEGER, PRIMARY KEY (session_id, event_id));
CREATE TABLE session_transcript_archives (session_id TEXT, session_key TEXT, archive_blob BLOB, archive_name TEXT UNIQUE);
CREATE INDEX archives_session ON session_transcript_archives (session_id);
CREATE TABLE session_transcript_cold_archives (session_id TEXT PRIMARY KEY, archive_name TEXT, archive_blob BLOB);
