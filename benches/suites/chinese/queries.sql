-- bestsellers
SELECT title, COUNT(*), SUM(paid) FROM reviews GROUP BY title ORDER BY 2 DESC, 3 DESC LIMIT 20
-- loyal
SELECT COUNT(*) FROM (SELECT nickname FROM reviews GROUP BY nickname HAVING COUNT(*) > 10) r
-- bodies
SELECT COUNT(DISTINCT body) FROM reviews
-- terms
SELECT term, COUNT(DISTINCT member) AS n FROM searches GROUP BY term ORDER BY n DESC, term LIMIT 10
-- category
SELECT p.category, AVG(r.stars), SUM(r.paid) FROM reviews r JOIN products p ON p.title = r.title GROUP BY 1
-- onebrand
SELECT COUNT(*), SUM(r.paid) FROM reviews r JOIN products p ON p.title = r.title WHERE p.price < 20
-- cities
SELECT m.city, COUNT(*) FROM reviews r JOIN members m ON m.nickname = r.nickname WHERE r.stars = 5 GROUP BY 1
-- silent
SELECT COUNT(*) FROM members m WHERE NOT EXISTS (SELECT 1 FROM reviews r WHERE r.nickname = m.nickname AND r.stars < 3)
-- extremes
SELECT stars, MIN(body), MAX(body), MAX(nickname) FROM reviews GROUP BY stars
-- permember
SELECT COUNT(DISTINCT t) FROM (SELECT MIN(title) AS t FROM reviews GROUP BY member) r
-- directory
SELECT id, address FROM members ORDER BY address, id LIMIT 20 OFFSET 200000
-- firstpage
SELECT id, body FROM reviews ORDER BY body, id LIMIT 50
-- contains
SELECT COUNT(*), AVG(stars) FROM reviews WHERE body LIKE '%退货%'
-- twowords
SELECT COUNT(*) FROM reviews WHERE body LIKE '%物流%不会再买%' OR title LIKE '%保温杯 X1%'
-- affix
SELECT SUM(CASE WHEN body LIKE '%好评。' THEN 1 ELSE 0 END), SUM(CASE WHEN nickname LIKE '一_%' THEN 1 ELSE 0 END) FROM reviews
-- equal
SELECT COUNT(*) FROM reviews WHERE nickname = '一二三45' OR title IN ('华为牌手机 X1', '小米牌耳机 X2', '龙井牌茶叶 X3')
-- lengths
SELECT CHAR_LENGTH(title), COUNT(*), SUM(CHAR_LENGTH(body)) FROM reviews GROUP BY 1
-- surname
SELECT LEFT(nickname, 1), COUNT(*), SUM(INSTR(body, '，')) FROM reviews GROUP BY 1
-- district
-- duckdb: SELECT COUNT(DISTINCT split_part(address, '区', 1)), SUM(CHAR_LENGTH(REPLACE(address, '路', '大街'))) FROM members
SELECT COUNT(DISTINCT SUBSTRING_INDEX(address, '区', 1)), SUM(CHAR_LENGTH(REPLACE(address, '路', '大街'))) FROM members
-- masked
SELECT COUNT(DISTINCT CONCAT(LEFT(nickname, 1), '**', RIGHT(nickname, 2))) FROM reviews
-- channel
SELECT extra->>'$."渠道"', SUM(CAST(extra->>'$.likes' AS DECIMAL(10))) FROM reviews GROUP BY 1
-- daily
-- duckdb: SELECT strftime(posted, '%Y年%m月%d日'), COUNT(*), ROUND(AVG(paid), 2) FROM reviews GROUP BY 1
SELECT DATE_FORMAT(posted, '%Y年%m月%d日'), COUNT(*), ROUND(AVG(paid), 2) FROM reviews GROUP BY 1
-- tenure
-- duckdb: SELECT date_sub('month', m.joined::TIMESTAMP, r.posted) // 12, QUARTER(r.posted), COUNT(*) FROM reviews r JOIN members m ON m.id = r.member WHERE r.posted > m.joined GROUP BY 1, 2
SELECT TIMESTAMPDIFF(MONTH, m.joined, r.posted) DIV 12, QUARTER(r.posted), COUNT(*) FROM reviews r JOIN members m ON m.id = r.member WHERE r.posted > m.joined GROUP BY 1, 2
-- topthree
SELECT COUNT(*), SUM(paid) FROM (SELECT paid, ROW_NUMBER() OVER (PARTITION BY title ORDER BY paid DESC, id) AS n FROM reviews) r WHERE n <= 3
-- recent
SELECT id, nickname, title, body FROM reviews ORDER BY posted DESC, id LIMIT 30
-- smoothed
SELECT MAX(s), MAX(d) FROM (SELECT SUM(seconds) OVER w AS s, STDDEV_POP(seconds) OVER w AS d FROM searches WINDOW w AS (ORDER BY id ROWS BETWEEN 500 PRECEDING AND CURRENT ROW)) s
-- promotions
SELECT s.name, COUNT(*), SUM(r.paid) FROM sales s JOIN reviews r ON r.posted BETWEEN s.opens AND s.closes GROUP BY s.name
-- subtotals
-- duckdb: SELECT COUNT(*), SUM(n) FROM (SELECT COUNT(*) AS n FROM reviews r JOIN products p ON p.title = r.title GROUP BY ROLLUP (p.category, p.brand, r.stars)) t
SELECT COUNT(*), SUM(n) FROM (SELECT COUNT(*) AS n FROM reviews r JOIN products p ON p.title = r.title GROUP BY p.category, p.brand, r.stars WITH ROLLUP) t
-- abovemean
WITH rated AS (SELECT title, COUNT(*) AS n, SUM(paid) AS paid FROM reviews GROUP BY title) SELECT COUNT(*) FROM rated WHERE n > (SELECT AVG(n) FROM rated) AND paid < (SELECT MAX(paid) / 100 FROM rated)
-- changed
SELECT COUNT(*) FROM reviews a WHERE a.stars = 1 AND EXISTS (SELECT 1 FROM reviews b WHERE b.title = a.title AND b.nickname <> a.nickname)
