.PHONY: run build install test test-clients test-oceanbase lint lint-python bench bench-oltp bench-advise soak

SCALE ?= 1
DUCKDB = target/duckdb/bin/duckdb
SEEKDB = target/seekdb/installed

# The clients that `make test-clients` runs. Set these to use copies that you have already.
CLIENTS = $(CURDIR)/target/clients
CLIENTS_MYSQL_BIN ?= $(CLIENTS)/mysql/bin
CLIENTS_JDBC_JAR ?= /usr/share/java/mariadb-java-client.jar
PYTHON_BIN = $(CLIENTS)/python/bin
PYTHON_FILES = $(shell git ls-files '*.py')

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

# Other people's clients, drivers and frameworks, against `shoal serve`. This needs a JDK.
test-clients: lint-python $(CLIENTS_MYSQL_BIN)/mysqldump $(CLIENTS_JDBC_JAR)
	CLIENTS_PYTHON=$(PYTHON_BIN)/python CLIENTS_MYSQL_BIN=$(CLIENTS_MYSQL_BIN) CLIENTS_JDBC_JAR=$(CLIENTS_JDBC_JAR) \
		cargo test --locked --test shell clients -- --ignored

$(CLIENTS)/python/installed: tests/clients/requirements.txt
	python3 -m venv $(CLIENTS)/python
	$(PYTHON_BIN)/pip install --quiet --requirement $<
	touch $@

$(CLIENTS)/mysql/bin/mysqldump:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set CLIENTS_MYSQL_BIN to the folder that has mysql and mysqldump." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CLIENTS)/mysql --channel conda-forge 'mysql-client=9.6'

$(CLIENTS_JDBC_JAR):
	@echo "Install libmariadb-java, or set CLIENTS_JDBC_JAR to the jar of MariaDB Connector/J." >&2; exit 1

lint-python: $(CLIENTS)/python/installed
	$(PYTHON_BIN)/ruff check $(PYTHON_FILES)
	$(PYTHON_BIN)/ruff format --check $(PYTHON_FILES)
	$(PYTHON_BIN)/mypy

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
	cargo bench --locked --bench suites -- --duckdb $(DUCKDB)

# This needs `sqlite3` on the PATH.
bench-oltp:
	cargo bench --locked --bench oltp

bench-advise:
	cargo bench --locked --bench advise

$(DUCKDB):
	python3 -m venv target/duckdb
	target/duckdb/bin/pip install --quiet duckdb-cli
