-- A dump of events.db in format 2, with simulated data. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE events (
            date TEXT NOT NULL, id TEXT NOT NULL, trial TEXT, arm TEXT, event TEXT NOT NULL, simulated INTEGER NOT NULL,
            impression TEXT, ad_id TEXT, advertiser TEXT, bid REAL, ctr REAL, source TEXT, non_target INTEGER,
            cost REAL, cvr REAL, match_key TEXT, UNIQUE (impression, event)
        );
INSERT INTO "events" VALUES('2026-12-30T01:00:07+00:00','0b31bcbd812cc83f7d1c19f9dd322f3e','["sample", {"new": 0.5, "old": 0.5}]','new','display',1,'00000000000000000000000000000000','ad-1','acme',10.0,0.04,'federated',0,NULL,0.05,'mk1_54f4226d39a7cf13687fe35014bfce9bb9bd83a52f0b2fb9414b745b289e0e7640f156b3');
INSERT INTO "events" VALUES('2026-12-30T01:00:07+00:00','0b31bcbd812cc83f7d1c19f9dd322f3e','["sample", {"new": 0.5, "old": 0.5}]','new','click',1,'00000000000000000000000000000000','ad-1','acme',10.0,0.04,'federated',0,0.5,0.05,'mk1_54f4226d39a7cf13687fe35014bfce9bb9bd83a52f0b2fb9414b745b289e0e7640f156b3');
COMMIT;
PRAGMA user_version=2;
