-- A made-up Chinese shop's tables, in DuckDB's dialect.
CREATE MACRO han(n) AS chr((19968 + n % 3000)::INT);
CREATE MACRO word(n) AS han(hash(n, 11)) || han(hash(n, 12));
CREATE MACRO skewed(seed, most) AS (1 + pow((seed % 1000000) / 1000000.0, 2) * (most - 1))::BIGINT;
CREATE MACRO nickname_of(n) AS han(hash(n, 1) % 100) || han(n % 700) || han(n // 700 + 1000) || (n % 90 + 10);
CREATE MACRO brand_of(n) AS word(hash(n, 2) % 3000);
CREATE MACRO title_of(n) AS brand_of(n) || '牌' || word(hash(n, 3) % 20000) || ['手机', '耳机', '茶叶', '大米', '运动鞋', '保温杯'][1 + (n % 6)::INT] || ' X' || n;

CREATE TABLE members AS
SELECT i AS id, nickname_of(i) AS nickname, word(hash(i, 4) % 330) || '市' AS city,
    word(hash(i, 4) % 330) || '市' || word(hash(i, 5) % 3000) || '区' || word(hash(i, 6) % 50000) || '路' || (hash(i, 7) % 900 + 1) || '号' AS address,
    (hash(i, 8) % 100000)::INT AS points, DATE '2018-01-01' + (hash(i, 9) % 2400)::INT AS joined
FROM range(1, 400001) t(i);

CREATE TABLE products AS
SELECT i AS id, title_of(i) AS title, brand_of(i) AS brand, word(hash(i, 4) % 60) || '类' AS category,
    ((hash(i, 5) % 500000) / 100)::DECIMAL(10, 2) AS price
FROM range(1, 120001) t(i);

CREATE TABLE reviews AS
SELECT i AS id, member, nickname_of(member) AS nickname, title_of(product) AS title,
    TIMESTAMP '2024-01-01' + to_seconds(i * 20 + (hash(i) % 3600)::BIGINT) AS posted,
    (1 + hash(i, 3) % 5)::INT AS stars, ((hash(i, 4) % 500000) / 100)::DECIMAL(10, 2) AS paid,
    word(hash(i, 5) % 9000) || ['质量很好', '物流太慢', '包装破损', '值得推荐', '已经退货', '一般般', '客服态度不错'][1 + (hash(i, 6) % 7)::INT] || '，'
        || word(hash(i, 7) % 9000) || word(hash(i, 8) % 9000) || ['还会再买', '不会再买', '给个好评', '等待追评'][1 + (hash(i, 10) % 4)::INT] || '。' AS body,
    '{"渠道": "' || ['小程序', '网页', '门店', '直播'][1 + (hash(i, 11) % 4)::INT] || '", "likes": ' || (hash(i, 12) % 5000) || '}' AS extra
FROM (SELECT i, skewed(hash(i, 1), 400000) AS member, skewed(hash(i, 2), 120000) AS product FROM range(1, 1500001) t(i));

CREATE TABLE searches AS
SELECT i AS id, skewed(hash(i, 1), 400000) AS member, word(skewed(hash(i, 2), 60000)) || word(hash(i, 3) % 3) AS term,
    TIMESTAMP '2024-01-01' + to_seconds(i * 25 + (hash(i) % 60)::BIGINT) AS seen, (hash(i, 4) % 100000) / 317.0 AS seconds
FROM range(1, 1200001) t(i);

CREATE TABLE sales AS
SELECT i::INT AS id, word(i) || '促销' AS name, TIMESTAMP '2024-01-01' + to_hours(i * 14) AS opens,
    TIMESTAMP '2024-01-01' + to_hours(i * 14 + 6 + (hash(i) % 20)::BIGINT) AS closes
FROM range(600) t(i);
