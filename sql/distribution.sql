# `shoal --narrate sql/distribution.sql` runs this as a lesson.

-- FOUR WAYS TO MOVE A JOIN'S ROWS
--
-- We will join 1,500 customers to their 15,000 orders. customer is partitioned by c_custkey, but
-- orders is partitioned by o_orderkey, so an order is seldom on the same server as its customer.
-- The planner normally chooses how to bring them together. Here the pq_distribute hint chooses, so
-- that we can compare the ways. Runtime filters are off, so that no row is dropped before it moves.

-- quiet
CALL dbgen(0.01);
SET shoal_runtime_filters = 0;
-- end quiet

-- 1. SEND EACH ORDER TO ITS CUSTOMER'S PARTITION
--
-- leading(c o) makes customer the join's left input and orders its right. The last two words of
-- pq_distribute say how the left and the right move. With "none partition", the customers stay
-- where they are. EXPLAIN calls this a PKEY exchange.
SELECT /*+ leading(c o) pq_distribute(o none partition) */ MAX(c_acctbal - o_totalprice)
FROM customer c JOIN orders o ON c_custkey = o_custkey;

-- 2. BROADCAST THE CUSTOMERS
--
-- Now the orders stay, and every server gets a copy of all the customers.
SELECT /*+ leading(c o) pq_distribute(o broadcast none) */ MAX(c_acctbal - o_totalprice)
FROM customer c JOIN orders o ON c_custkey = o_custkey;

-- 3. HASH BOTH TABLES
--
-- Both are redistributed by a hash of the join's key, so that matching rows meet in one task.
SELECT /*+ leading(c o) pq_distribute(o hash hash) */ MAX(c_acctbal - o_totalprice)
FROM customer c JOIN orders o ON c_custkey = o_custkey;

-- 4. GATHER BOTH TABLES
--
-- Every row goes to a single task, which does the whole join.
SELECT /*+ leading(c o) pq_distribute(o local local) */ MAX(c_acctbal - o_totalprice)
FROM customer c JOIN orders o ON c_custkey = o_custkey;

-- 5. COMPARE THEM
--
-- The answer was the same each time. What differs is the bytes that crossed between servers.
SELECT REGEXP_SUBSTR(sql_text, 'pq_distribute[^)]*.') AS hint, bytes_remote FROM sys.queries;

-- Notice that the broadcast moves the least. It copies each customer to three other servers, but
-- it is the only way that leaves the much larger table, orders, where it is.

-- 6. A HINT THAT CANNOT BE OBEYED
--
-- "none none" asks for a partition-wise join, in which no row moves. That needs both tables to be
-- partitioned by the join's key, and orders is not. The query still runs, and a warning says why
-- the hint was not used. SHOW WARNINGS gives the same warning as a table.
SELECT /*+ pq_distribute(o none none) */ COUNT(*)
FROM customer c JOIN orders o ON c_custkey = o_custkey;
SHOW WARNINGS;

-- sql/repartition.sql changes the partition key of orders, so that this join moves no rows.
