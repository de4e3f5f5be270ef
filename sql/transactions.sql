# `shoal --narrate sql/transactions.sql` runs this as a lesson.

-- ONE PHASE OR TWO
--
-- A transaction that writes on one server commits in one phase. One that writes on several takes two,
-- and its client waits for two more round trips. We will place an order and charge its customer, with
-- tables that are placed as OceanBase 4 would place them.
SET shoal_model = 'ob4';
CREATE TABLE customers (id INT PRIMARY KEY, balance INT) PARTITION BY HASH(id) PARTITIONS 4;
CREATE TABLE orders (customer_id INT, id INT, total INT, PRIMARY KEY (customer_id, id))
PARTITION BY HASH(customer_id) PARTITIONS 4;

-- quiet
INSERT INTO customers VALUES (1, 100), (2, 100);
-- end quiet

-- 1. THE SAME PARTITION KEY IS NOT ENOUGH
--
-- After COMMIT, SHOW TRACE shows the whole transaction.
BEGIN;
INSERT INTO orders VALUES (1, 1, 30);
UPDATE customers SET balance = balance - 30 WHERE id = 1;
COMMIT;
SHOW TRACE;

-- Both rows are in a partition called p1, but each table's partitions start on another server. So
-- the commit is two-phase.

-- 2. A TABLE GROUP
--
-- A table group keeps the matching partitions of its tables on the same server.
CREATE TABLEGROUP shop;
ALTER TABLE customers TABLEGROUP = shop;
ALTER TABLE orders TABLEGROUP = shop;
BEGIN;
INSERT INTO orders VALUES (1, 2, 30);
UPDATE customers SET balance = balance - 30 WHERE id = 1;
COMMIT;
SHOW TRACE;

-- Now it is one-phase, with no round trip at all. sys.transactions has the same figures for a whole
-- workload, and docs/transactions.md has the rules behind them.
SELECT transaction_id, written_servers, commit_kind, round_trips FROM sys.transactions WHERE statements = 2;
