-- A dump of online.db in format 1, with simulated data. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE adoptions (
            id INTEGER PRIMARY KEY, market INTEGER NOT NULL, publication TEXT NOT NULL, shop_id TEXT NOT NULL,
            menu TEXT NOT NULL, rank INTEGER, adopted_at TEXT NOT NULL, start TEXT NOT NULL,
            undone_at TEXT, undone_from TEXT
        );
INSERT INTO "adoptions" VALUES(1,1,'3bff4989b6a02532','007','[[4300, 400], [7100, 900]]',NULL,'2026-12-25T09:42:10+00:00','2026-12-26',NULL,NULL);
CREATE TABLE advertisers (name TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "advertisers" VALUES('acme','{"name":"acme","audience":"customers","rule":null,"model":"","publisher":"","advertiser":"","peer":"","deadline_ms":80,"added_at":"2026-12-25T09:42:10+00:00"}');
CREATE TABLE listings (shop_id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "listings" VALUES('007','{"shop_id":"007","current":[[4100,400]],"current_cost":3732,"offers":[{"menu":[[4100,400]],"net_gmv":73808,"discount_cost":3732,"gain":0.0,"margin_of_error":0.0,"current_value":73808.20382195139},{"menu":[[14900,2800],[15400,4400],[16500,4500]],"net_gmv":85859,"discount_cost":15864,"gain":12050.822013026773,"margin_of_error":33102.58014118665,"current_value":73808.20382195139},{"menu":[[16000,3100],[16500,4700]],"net_gmv":85218,"discount_cost":14207,"gain":11410.134764962,"margin_of_error":31552.633968370796,"current_value":73808.20382195139}],"evidence":"pooled","orders_seen":94,"hold":null,"most_cost":null,"typical_basket":5900,"known_thresholds":[2537.5068899646926,16544.23425278923],"known_rate":0.2875,"note":""}');
CREATE TABLE markets (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "markets" VALUES(1,'{"simulated": true, "takings": [["a/b", "2025-02-08", 13679], ["a/b", "2025-02-09", 3197], ["a/b", "2025-02-01", 8623], ["a/b", "2025-02-03", 1785], ["a/b", "2025-02-02", 3207], ["a/b", "2025-02-06", 6720]]}');
CREATE TABLE publication (id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "publication" VALUES('3bff4989b6a02532','{"id":"3bff4989b6a02532","market":1,"published_at":"2026-12-25T09:42:10Z","source":"market","last_day":"2025-03-09","model":"tiny version 1","simulated":true,"rules":{"tiers":3,"min_gap":500,"step":100,"max_rate":0.3,"exact_tiers":false},"request":{"search":"best","tiers":3,"exact_tiers":false,"min_gap":null,"step":null,"max_rate":0.3,"objective":"gmv","margin":null,"budget":null,"max_change":null,"max_changed_shops":null,"explore":false,"seed":0,"current":{},"locked":[]}}');
CREATE TABLE settings (name TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "settings" VALUES('trial','{"plan":{"split":{"old":0.5,"new":0.5},"control":"old","start":"2026-01-05","end":"2026-01-18","primary":"ctr","salt":"sample"},"control_without":"both"}');
CREATE TABLE tokens (
            id TEXT PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE, scope TEXT NOT NULL, name TEXT NOT NULL,
            market INTEGER, created_at TEXT NOT NULL, expires_at TEXT, revoked_at TEXT
        );
INSERT INTO "tokens" VALUES('eb6ff942279e',X'C6E4D8E01DD49C9F3F967CEE80CE3B3F30F214FF5DCE1211433A2705752131B3','ads','sample',NULL,'2026-12-25T09:42:10+00:00',NULL,'2026-12-25T09:42:10+00:00');
CREATE INDEX adoptions_by_shop ON adoptions (market, shop_id);
COMMIT;
PRAGMA user_version=1;
