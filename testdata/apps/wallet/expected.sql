-- The best design for the wallet on 4 servers. Run it after dump.sql.
--
-- No design both spreads the load and keeps payments one-phase. Each table has a generated id that must
-- stay unique, so a new row or its entry in a global index lands on any server, and a transfer has two
-- wallets anyway. Keeping all tables on one server would avoid that, and leave three servers idle. So
-- payments are two-phase, and each table is partitioned by the column that finds its rows most often.
-- Any multiple of 4 partitions would do.

-- users is read and updated by id. A login finds it by address, whose index must be global to stay
-- unique. Every login writes the table, so it is not duplicated.
CREATE UNIQUE INDEX users_email_global ON users (email) GLOBAL PARTITION BY KEY (email) PARTITIONS 8;
DROP INDEX index_users_on_email ON users;
ALTER TABLE users PARTITION BY HASH (id) PARTITIONS 8;

-- Each request finds its session by the token. The index on user_id stays local: every login writes it,
-- and only the rare "sign out everywhere" reads it.
ALTER TABLE sessions PARTITION BY KEY (token) PARTITIONS 8;

-- wallets is locked and updated by id, and the ledger knows it only by id. The runner-up is user_id, which
-- would serve the home page, but would send every write through a global index and part a wallet from
-- its entries. The unique key is partitioned by user_id alone, so that the home page reads one partition
-- of it. Only a new user writes it.
CREATE UNIQUE INDEX wallets_user_global ON wallets (user_id, currency) GLOBAL PARTITION BY HASH (user_id) PARTITIONS 8;
DROP INDEX index_wallets_on_user_id_and_currency ON wallets;
ALTER TABLE wallets PARTITION BY HASH (id) PARTITIONS 8;

-- ledger_entries is read by wallet, and never by id. Widening its primary key takes a global unique index
-- on id, but that costs no more than partitioning by id, which sends the row itself to any server. The
-- index on the source stays local: every entry writes it, and only a rare dispute reads it.
CREATE UNIQUE INDEX ledger_entries_id_global ON ledger_entries (id) GLOBAL PARTITION BY HASH (id) PARTITIONS 8;
ALTER TABLE ledger_entries DROP PRIMARY KEY, ADD PRIMARY KEY (id, wallet_id);
ALTER TABLE ledger_entries PARTITION BY HASH (wallet_id) PARTITIONS 8;

-- A wallet and its entries are written together, and joined for the history page.
CREATE TABLEGROUP by_wallet SHARDING = 'ADAPTIVE';
ALTER TABLEGROUP by_wallet ADD wallets, ledger_entries;

-- payments is updated and polled by its generated id, and is found once by its idempotency key. By id it
-- needs one global index. By wallet_id it would need two, and every read would go through one of them.
CREATE UNIQUE INDEX payments_key_global ON payments (idempotency_key) GLOBAL PARTITION BY KEY (idempotency_key) PARTITIONS 8;
DROP INDEX index_payments_on_idempotency_key ON payments;
ALTER TABLE payments PARTITION BY HASH (id) PARTITIONS 8;

-- transfers is updated and read by id alone. Either wallet's id would only add a global index.
ALTER TABLE transfers PARTITION BY HASH (id) PARTITIONS 8;

-- The scheduler writes these two small tables in one transaction, and they have no column in common.
-- Whole and on one server, they commit in one phase.
CREATE TABLEGROUP scheduler SHARDING = 'NONE';
ALTER TABLEGROUP scheduler ADD job_leases, worker_stats;

-- rates is joined to wallets on the home page and read by every payment. Its rare writes may be slow.
ALTER TABLE rates DUPLICATE_SCOPE = 'cluster';
