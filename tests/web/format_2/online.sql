-- A dump of online.db in format 2, with simulated data. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE adoptions (
            id INTEGER PRIMARY KEY, market INTEGER NOT NULL, publication TEXT NOT NULL, shop_id TEXT NOT NULL,
            menu TEXT NOT NULL, rank INTEGER, adopted_at TEXT NOT NULL, start TEXT NOT NULL,
            undone_at TEXT, undone_from TEXT
        );
CREATE TABLE advertisers (name TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE listings (shop_id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "listings" VALUES('shop-001','{"shop_id":"shop-001","current":[],"current_cost":0,"offers":[{"menu":[[6500,200],[9000,400],[11500,700]],"net_gmv":319619,"discount_cost":9380,"gain":-4473.53735714229,"interval":[-12265.678791046143,5500.913473339908],"current_value":324092.5,"profit_change":-7809.28650206016,"break_even":[1.9115549215406562,true]},{"menu":[[6000,200],[10500,500],[14000,900]],"net_gmv":319437,"discount_cost":9866,"gain":-4655.6053486078235,"interval":[-12787.111875915527,6267.106402410218],"current_value":324092.5,"profit_change":-8197.997957370913,"break_even":[1.8933026290539243,true]},{"menu":[[6500,200],[9500,400],[18000,1200]],"net_gmv":320106,"discount_cost":8857,"gain":-3986.2217107270444,"interval":[-11368.877265930176,6693.860469935165],"current_value":324092.5,"profit_change":-7298.044770197972,"break_even":[1.8183124615068775,true]}],"status":"test","trial":true,"margin":0.32,"evidence":"assumed","orders_seen":84,"hold":null,"most_cost":null,"typical_basket":6234,"known_thresholds":[3801.0,19870.0],"known_rate":0.15,"note":"No new menu is expected to pay at a margin of 32%. This one would pay if 8.8 times as many customers responded."}');
CREATE TABLE markets (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "markets" VALUES(1,'{"simulated":true,"takings":[["shop-001","2025-01-09",15072],["shop-001","2025-01-08",50897],["shop-001","2025-01-07",19348],["shop-001","2025-01-06",73036],["shop-001","2025-01-17",58381],["shop-001","2025-01-16",57990],["shop-001","2025-01-14",31773],["shop-001","2025-01-15",44101],["shop-001","2025-01-11",76167],["shop-001","2025-01-10",55158],["shop-001","2025-01-12",23179],["shop-001","2025-01-13",46126],["shop-001","2025-01-19",30915],["shop-001","2025-01-18",66042]]}');
CREATE TABLE publication (id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "publication" VALUES('9174dc396c521ed8','{"id":"9174dc396c521ed8","market":1,"published_at":"2026-12-29T08:09:52Z","source":"market","last_day":"2025-01-19","model":"tiny version 1","simulated":true,"rules":{"tiers":3,"min_gap":500,"step":100,"max_rate":0.3,"exact_tiers":false,"threshold_step":100},"request":{"search":"best","tiers":3,"exact_tiers":false,"min_gap":null,"step":null,"max_rate":0.3,"objective":"gmv-no-loss","margin":null,"budget":null,"max_change":null,"max_changed_shops":null,"explore":false,"seed":0,"current":{},"locked":[],"threshold_step":null}}');
CREATE TABLE settings (name TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE tokens (
            id TEXT PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE, scope TEXT NOT NULL, name TEXT NOT NULL,
            market INTEGER, created_at TEXT NOT NULL, expires_at TEXT, revoked_at TEXT
        );
CREATE INDEX adoptions_by_shop ON adoptions (market, shop_id);
COMMIT;
PRAGMA user_version=2;
