.PHONY: tour build install test check bench soak

SCALE ?= 1
DUCKDB = target/duckdb/bin/duckdb

tour:
	cargo run --release --locked -- -v sql/tour.sql

build:
	cargo build --release --locked

install:
	cargo install --locked --path .

test:
	cargo test --locked

check:
	.ci/run

# The random queries of the test suite, for much longer.
soak:
	SHOAL_QUERIES=100000 cargo test --release --locked --test property -- --nocapture

bench: $(DUCKDB)
	cargo bench --locked --bench tpch -- --duckdb $(DUCKDB) --scale $(SCALE)

$(DUCKDB):
	python3 -m venv target/duckdb
	target/duckdb/bin/pip install --quiet duckdb-cli
