-- A dump of online.db in format 3, with simulated data. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE adoptions (
            id INTEGER PRIMARY KEY, market INTEGER NOT NULL, publication TEXT NOT NULL, shop_id TEXT NOT NULL,
            menu TEXT NOT NULL, rank INTEGER, adopted_at TEXT NOT NULL, start TEXT NOT NULL,
            undone_at TEXT, undone_from TEXT
        , by_operator INTEGER NOT NULL DEFAULT 0);
INSERT INTO "adoptions" VALUES(1,1,'35d8bc7f004bd8c1','shop-001','[[5000, 500, "percent", 1000, 1500]]',NULL,'2026-12-29T22:45:23+00:00','2025-03-11',NULL,NULL,0);
CREATE TABLE advertisers (name TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE calendars (
        market INTEGER NOT NULL, shop_id TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (market, shop_id)
    );
INSERT INTO "calendars" VALUES(1,'shop-001','{"rows": [["2025-01-06", "9999-12-31", [3500, 495, "delivery"]]], "known": true, "cuts": []}');
CREATE TABLE listings (shop_id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "listings" VALUES('shop-001','{"shop_id":"shop-001","current":[[4000,300],[5600,400],[9500,700]],"current_cost":4171,"offers":[{"menu":[[10000,400],[15000,3100],[16000,3300]],"net_gmv":97672,"discount_cost":7193,"gain":6746.312256611413,"interval":[843.86425118431,12648.760262038517],"current_value":90925.71288276737,"profit_change":104.10471963283635,"break_even":[0.3093775593775594,true]},{"menu":[],"net_gmv":88561,"discount_cost":0,"gain":-2364.9824185984135,"interval":[-5689.204430970556,959.2395937737297],"current_value":90925.71288276737,"profit_change":2079.2754502668504,"break_even":[0.6381578947368421,false]},{"menu":[[13500,1500],[15500,3200],[16000,3700]],"net_gmv":98528,"discount_cost":7899,"gain":7602.7864216260505,"interval":[-969.4796921765292,16175.05253542863],"current_value":90925.71288276737,"profit_change":-102.09060526158282,"break_even":[0.3290379523389232,true]}],"status":"change","trial":false,"margin":0.32,"evidence":"learned","orders_seen":109,"hold":null,"most_cost":null,"typical_basket":6515,"known_thresholds":[2267.7099131247523,16219.0],"known_rate":0.2875,"note":"","delivery_fee":null}');
CREATE TABLE markets (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "markets" VALUES(1,'{"simulated": true, "takings": [["Caf\u00e9 \u5317 & 50% #1", "2025-01-24", 27690], ["Caf\u00e9 \u5317 & 50% #1", "2025-01-25", 30802], ["Caf\u00e9 \u5317 & 50% #1", "2025-03-01", 26313], ["Caf\u00e9 \u5317 & 50% #1", "2025-03-03", 6400], ["=1+1", "2025-01-13", 23052], ["Caf\u00e9 \u5317 & 50% #1", "2025-01-27", 24941]]}');
CREATE TABLE publication (id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "publication" VALUES('35d8bc7f004bd8c1','{"id":"35d8bc7f004bd8c1","market":1,"published_at":"2026-12-29T22:45:23Z","source":"market","last_day":"2025-03-09","model":"tiny version 1","simulated":true,"rules":{"tiers":3,"min_gap":500,"step":100,"max_rate":0.3,"exact_tiers":false,"threshold_step":100,"kind":"amount","cap":0},"request":{"max_rate":0.3,"search":"best","kind":"amount","cap":null,"one_menu":false,"tiers":3,"exact_tiers":false,"min_gap":null,"step":null,"threshold_step":null,"objective":"gmv-no-loss","margin":null,"budget":null,"max_change":null,"max_changed_shops":null,"explore":false,"seed":0,"current":{},"locked":[]}}');
CREATE TABLE settings (name TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "settings" VALUES('market','[1, true]');
CREATE TABLE tokens (
            id TEXT PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE, scope TEXT NOT NULL, name TEXT NOT NULL,
            market INTEGER, created_at TEXT NOT NULL, expires_at TEXT, revoked_at TEXT
        );
CREATE TABLE trial_spells (
        market INTEGER NOT NULL, shop_id TEXT NOT NULL, start TEXT NOT NULL, end TEXT NOT NULL, menu TEXT NOT NULL,
        arm TEXT, hash_range TEXT
    );
INSERT INTO "trial_spells" VALUES(1,'shop-001','2025-04-01','2025-04-14','[[4300, 400]]',NULL,NULL);
INSERT INTO "trial_spells" VALUES(1,'shop-001','2025-04-01','2025-04-14','[[4300, 400]]','control','sample:0.0:0.001');
INSERT INTO "trial_spells" VALUES(1,'shop-001','2025-04-01','2025-04-14','[[4300, 400], [7100, 900]]','treatment','sample:0.001:1.0');
CREATE INDEX adoptions_by_shop ON adoptions (market, shop_id);
CREATE INDEX trial_spells_by_shop ON trial_spells (market, shop_id);
COMMIT;
PRAGMA user_version=3;
