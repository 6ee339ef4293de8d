-- Inserts and deletes through a tiny cache, so that pages are evicted and reused all the time.
PRAGMA cache_size = 20;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS item(name TEXT PRIMARY KEY, price INTEGER, note TEXT);
CREATE INDEX IF NOT EXISTS by_price ON item(price);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT OR REPLACE INTO item SELECT 'item-' || (i * 48271 % 1000003), i * 7919 % 10007, printf('%.*c', i % 500, 'x') FROM n;
DELETE FROM item WHERE price % 3 = 0;
UPDATE item SET note = note || note WHERE price % 5 = 0;
DELETE FROM item WHERE rowid % 4 = 0;
PRAGMA integrity_check;
