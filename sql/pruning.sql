-- Which filters prune a table that is partitioned by a function of a date, and which do not.

CREATE TABLE events (id INT, at DATETIME) PARTITION BY RANGE(TO_DAYS(at)) (
  PARTITION january VALUES LESS THAN (TO_DAYS('2025-02-01')),
  PARTITION february VALUES LESS THAN (TO_DAYS('2025-03-01')),
  PARTITION later VALUES LESS THAN MAXVALUE
);
INSERT INTO events VALUES (1, '2025-01-05 10:00:00'), (2, '2025-02-14 09:30:00'), (3, '2025-06-01 00:00:00');
EXPLAIN SELECT * FROM events WHERE DATE(at) = '2025-02-14';
EXPLAIN SELECT * FROM events WHERE HOUR(at) = 9;
