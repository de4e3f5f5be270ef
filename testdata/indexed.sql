-- Made indexed-1.shoal and indexed-2.shoal, in formats 1 and 2. They are never made again.
CREATE TABLE member (
  id INT PRIMARY KEY, email VARCHAR(40), city VARCHAR(20),
  UNIQUE KEY by_email (email) GLOBAL, KEY by_city (city)
) PARTITION BY HASH(id) PARTITIONS 3;
INSERT INTO member VALUES
  (5, 'e@example.com', 'Oslo'), (2, 'b@example.com', 'Lima'), (8, NULL, 'lima'), (1, 'a@example.com', NULL),
  (3, 'c@example.com', 'Oslo'), (4, NULL, 'Pune');
DELETE FROM member WHERE id = 3;
CREATE TABLE visit (member_id INT, day DATE, KEY by_day (day));
INSERT INTO visit VALUES (5, '2024-03-02'), (5, '2024-03-02'), (2, '2024-03-01'), (1, NULL), (4, '2024-03-09');
DELETE FROM visit WHERE member_id = 4;
