.PHONY: run build install test test-oceanbase lint bench bench-oltp bench-advise soak

SCALE ?= 1
DUCKDB = target/duckdb/bin/duckdb
SEEKDB = target/seekdb/installed

# The tour, from the unoptimized build that `make test` uses too. `make install` optimizes.
run:
	cargo run --locked -- --narrate sql/tour.sql

build:
	cargo build --release --locked

install:
	cargo install --locked --path .

test:
	cargo test --locked

# The tests that need a server. They start OceanBase's engine on a socket, and stop it afterwards.
test-oceanbase: $(SEEKDB)
	SEEKDB_PYTHON=$(CURDIR)/target/seekdb/bin/python cargo test --locked --test shell oceanbase -- --ignored --test-threads 1

$(SEEKDB):
	python3 -m venv target/seekdb
	target/seekdb/bin/pip install --quiet 'pylibseekdb==1.4.*'
	touch $@

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

# The seeded tests of the suite, for much longer.
soak:
	SHOAL_QUERIES=1000000 SHOAL_FUZZ_SECONDS=600 SHOAL_TRANSFER_SECONDS=60 SHOAL_KILL_ROUNDS=200 \
		SHOAL_SERVE_SECONDS=600 \
		cargo test --release --locked -- --nocapture

bench: $(DUCKDB)
	cargo bench --locked --bench tpch -- --duckdb $(DUCKDB) --scale $(SCALE)

# This needs `sqlite3` on the PATH.
bench-oltp:
	cargo bench --locked --bench oltp

bench-advise:
	cargo bench --locked --bench advise

$(DUCKDB):
	python3 -m venv target/duckdb
	target/duckdb/bin/pip install --quiet duckdb-cli
