-- EXISTS with `<>`
SELECT COUNT(*) FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.g = a.g AND b.v <> a.v)
-- MAX of the rows before
SELECT SUM((SELECT MAX(b.id) FROM t b WHERE b.id < a.id)) FROM t a
-- SUM of doubles over a sliding frame
SELECT MAX(s) FROM (SELECT SUM(x) OVER (ORDER BY id ROWS 50000 PRECEDING) AS s FROM t) w
-- STDDEV over a shrinking frame
SELECT MAX(s) FROM (SELECT STDDEV(x) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS s FROM t) w
-- NOT IN on two columns with NULLs
SELECT COUNT(*) FROM t WHERE (p, q) NOT IN (SELECT q, p FROM t WHERE p IS NOT NULL)
-- band join
SELECT COUNT(*) FROM t a JOIN t b ON b.id > a.id AND b.id <= a.id + 3
