-- Fills a table with a text key in random order, and looks each key up again.
CREATE TABLE item(name TEXT PRIMARY KEY, price INTEGER, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000)
INSERT INTO item SELECT printf('item-%012d', i * 48271 % 2147483647 * 7919 % 1000000007), i, printf('%060d', i) FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000)
SELECT sum(price) FROM n JOIN item ON name = printf('item-%012d', (i * 7717 % 400000 + 1) * 48271 % 2147483647 * 7919 % 1000000007);
