-- A dump of events.db in format 1, with simulated data. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE events (
            date TEXT NOT NULL, id TEXT NOT NULL, trial TEXT, arm TEXT, event TEXT NOT NULL, simulated INTEGER NOT NULL,
            impression TEXT, ad_id TEXT, advertiser TEXT, bid REAL, ctr REAL, source TEXT, non_target INTEGER,
            cost REAL, UNIQUE (impression, event)
        );
INSERT INTO "events" VALUES('2026-12-25T09:42:10+00:00','e60bf8de3b898b2338bbc97b16ce9182','["sample", {"new": 0.5, "old": 0.5}]','new','display',1,'00000000000000000000000000000000','ad-1','acme',0.5,0.04,'federated',0,NULL);
INSERT INTO "events" VALUES('2026-12-25T09:42:10+00:00','e60bf8de3b898b2338bbc97b16ce9182','["sample", {"new": 0.5, "old": 0.5}]','new','click',1,'00000000000000000000000000000000','ad-1','acme',0.5,0.04,'federated',0,0.5);
COMMIT;
PRAGMA user_version=1;
