-- The best design for the help desk on 4 servers. Run it after dump.sql.
--
-- Every transaction belongs to one tenant, and no tenant is large. So five tables are partitioned by
-- tenant, in one table group, and the sixth is duplicated. Any multiple of 4 partitions would do.

-- A login has only an address. Its index must be global to stay unique, and is partitioned so that
-- logins do not all go to one server. Only an invitation writes it, and those are rare.
CREATE UNIQUE INDEX email_global ON users (email) GLOBAL PARTITION BY KEY (email) PARTITIONS 8;
DROP INDEX email ON users;

-- The ticket page joins comments to users by id, and forgets the tenant. A local index would probe every
-- partition for each author. This is a close call, since a global one takes a round trip more. The real
-- cure is in the application: add `u.tenant_id = c.tenant_id` to the join.
CREATE INDEX id_global ON users (id) GLOBAL PARTITION BY HASH (id) PARTITIONS 8;
DROP INDEX id ON users;

-- attachments.tenant_id is nullable, though no row has a NULL, and is not in the primary key. Widening
-- the key takes a global unique index on id, which makes 3 in 4 uploads two-phase. But an upload also
-- writes a comment, so it is two-phase as often if the table is left whole or partitioned by id, and
-- always if it is duplicated. By tenant, the far more frequent reads stay on the tenant's server.
ALTER TABLE attachments MODIFY tenant_id INT NOT NULL;
CREATE UNIQUE INDEX id_global ON attachments (id) GLOBAL PARTITION BY HASH (id) PARTITIONS 8;
ALTER TABLE attachments DROP PRIMARY KEY, ADD PRIMARY KEY (id, tenant_id);

-- tenants is small, but each new ticket takes its number from it. Left whole or duplicated, it would
-- make those transactions two-phase. All the other indexes stay local.
ALTER TABLE tenants PARTITION BY HASH (id) PARTITIONS 8;
ALTER TABLE users PARTITION BY HASH (tenant_id) PARTITIONS 8;
ALTER TABLE tickets PARTITION BY HASH (tenant_id) PARTITIONS 8;
ALTER TABLE comments PARTITION BY HASH (tenant_id) PARTITIONS 8;
ALTER TABLE attachments PARTITION BY HASH (tenant_id) PARTITIONS 8;

CREATE TABLEGROUP by_tenant SHARDING = 'ADAPTIVE';
ALTER TABLEGROUP by_tenant ADD tenants, users, tickets, comments, attachments;

-- statuses is joined to tickets on every page, and is never written.
ALTER TABLE statuses DUPLICATE_SCOPE = 'cluster';
