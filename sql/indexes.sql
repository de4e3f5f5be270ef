# `shoal --narrate sql/indexes.sql` runs this as a lesson.

-- LOCAL AND GLOBAL INDEXES
--
-- This table is partitioned by id, but we will look its 1,000 users up by email. The session follows
-- OceanBase 4, which sends a statement to the server that has its rows if it can tell which that is.
SET shoal_model = 'ob4';
CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40), name VARCHAR(40))
PARTITION BY HASH(id) PARTITIONS 4;

-- quiet
INSERT INTO users
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
SELECT i, CONCAT('u', i, '@example.com'), CONCAT('User ', i) FROM n;
-- end quiet

-- 1. A LOCAL INDEX
--
-- A local index has a piece beside each partition. Any of them might have our email.
CREATE INDEX by_email ON users (email) LOCAL;
EXPLAIN SELECT name FROM users WHERE email = 'u7@example.com';

-- Notice that job 1 has four tasks, one for each piece, to find one row.

-- 2. A GLOBAL INDEX
--
-- A global index is partitioned by its own columns, so one of its partitions has the answer. STORING
-- puts the name in the index too, which spares a call to the row's server.
DROP INDEX by_email ON users;
CREATE INDEX by_email ON users (email) STORING (name) GLOBAL PARTITION BY KEY(email) PARTITIONS 4;
EXPLAIN SELECT name FROM users WHERE email = 'u7@example.com';

-- 3. WHAT IT COSTS
--
-- A row and its entry in a global index are seldom on the same server. A write has to reach both.
INSERT INTO users VALUES (1001, 'ann@example.com', 'Ann');
SHOW TRACE;

-- Look at the last section: the index has made the commit two-phase. With the local index it would
-- have been one-phase. docs/indexes.md has the rest.
