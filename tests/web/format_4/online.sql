-- A dump of online.db in format 4, with simulated data. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE adoptions (
            id INTEGER PRIMARY KEY, market INTEGER NOT NULL, publication TEXT NOT NULL, shop_id TEXT NOT NULL,
            menu TEXT NOT NULL, rank INTEGER, adopted_at TEXT NOT NULL, start TEXT NOT NULL,
            undone_at TEXT, undone_from TEXT
        , by_operator INTEGER NOT NULL DEFAULT 0);
CREATE TABLE advertisers (name TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "advertisers" VALUES('acme','{"name":"acme","audience":"customers","rule":null,"model":"","publisher":"","advertiser":"","peer":"","deadline_ms":80,"added_at":"2026-12-30T01:00:07+00:00"}');
CREATE TABLE calendars (
        market INTEGER NOT NULL, shop_id TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (market, shop_id)
    );
CREATE TABLE conversion_rates (advertiser TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "conversion_rates" VALUES('acme','{"folder":"/nonexistent/measured","cvr":0.05,"why_no_cvr":"","last_day":"2026-12-20","simulated":true}');
CREATE TABLE listings (shop_id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE markets (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE publication (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE tokens (
            id TEXT PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE, scope TEXT NOT NULL, name TEXT NOT NULL,
            market INTEGER, created_at TEXT NOT NULL, expires_at TEXT, revoked_at TEXT
        );
CREATE TABLE trial_spells (
        market INTEGER NOT NULL, shop_id TEXT NOT NULL, start TEXT NOT NULL, end TEXT NOT NULL, menu TEXT NOT NULL,
        arm TEXT, hash_range TEXT
    );
CREATE INDEX adoptions_by_shop ON adoptions (market, shop_id);
CREATE INDEX trial_spells_by_shop ON trial_spells (market, shop_id);
COMMIT;
PRAGMA user_version=4;
