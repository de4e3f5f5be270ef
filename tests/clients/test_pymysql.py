"""PyMySQL, against the server whose port is in CLIENTS_PORT."""

import os
import tempfile
import unittest
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE, SERVER_STATUS
from pymysql.cursors import DictCursor, SSCursor


def close_if_open(connection: Any) -> None:
    if connection.open:
        connection.close()


class PyMySQLTests(unittest.TestCase):
    def setUp(self) -> None:
        self.connection = self.connect()
        self.cursor = self.connection.cursor()
        self.cursor.execute("DROP TABLE IF EXISTS fish, kinds")
        self.cursor.execute(
            "CREATE TABLE fish (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20) NOT NULL,"
            " fins TINYINT) PARTITION BY HASH(id) PARTITIONS 4"
        )

    def connect(self, **options: Any) -> Any:
        options = {"user": "root", "database": "test", "autocommit": True, **options}
        port = int(os.environ["CLIENTS_PORT"])
        connection = pymysql.connect(host="127.0.0.1", port=port, **options)
        self.addCleanup(close_if_open, connection)
        return connection

    def rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        self.cursor.execute(sql, values or None)
        return list(self.cursor.fetchall())

    def test_each_type_comes_back_as_it_went_in(self) -> None:
        cases = [
            ("TINYINT", -128, FIELD_TYPE.TINY),
            ("SMALLINT UNSIGNED", 65535, FIELD_TYPE.SHORT),
            ("MEDIUMINT", -8388608, FIELD_TYPE.INT24),
            ("INT", 2**31 - 1, FIELD_TYPE.LONG),
            ("BIGINT UNSIGNED", 2**64 - 1, FIELD_TYPE.LONGLONG),
            ("DECIMAL(20, 4)", Decimal("-1234567890123456.7800"), FIELD_TYPE.NEWDECIMAL),
            ("FLOAT", 1.5, FIELD_TYPE.FLOAT),
            ("DOUBLE", 1e-300, FIELD_TYPE.DOUBLE),
            ("BIT(9)", b"\x01\x02", FIELD_TYPE.BIT),
            ("YEAR", 2024, FIELD_TYPE.YEAR),
            ("DATE", date(2024, 2, 29), FIELD_TYPE.DATE),
            ("DATETIME(6)", datetime(9999, 12, 31, 23, 59, 59, 1), FIELD_TYPE.DATETIME),
            ("TIMESTAMP NULL", datetime(2024, 1, 2, 3, 4, 5), FIELD_TYPE.TIMESTAMP),
            ("TIME(3)", timedelta(hours=100, milliseconds=5), FIELD_TYPE.TIME),
            ("CHAR(4)", "cod", FIELD_TYPE.STRING),
            ("VARCHAR(20)", "'\"\\\0\n%s 魚🐟", FIELD_TYPE.VAR_STRING),
            ("TEXT", "é" * 1000, FIELD_TYPE.BLOB),
            ("BINARY(2)", b"\xff\0", FIELD_TYPE.STRING),
            ("VARBINARY(300)", bytes(range(256)), FIELD_TYPE.VAR_STRING),
            ("BLOB", bytes(range(256)) * 200, FIELD_TYPE.BLOB),
            ("ENUM('salt', 'fresh')", "fresh", FIELD_TYPE.STRING),
            ("SET('a', 'b')", "a,b", FIELD_TYPE.STRING),
            ("JSON", '{"a": [1, null]}', FIELD_TYPE.JSON),
        ]
        columns = ", ".join(f"c{n} {kind}" for n, (kind, _, _) in enumerate(cases))
        values = tuple(value for _, value, _ in cases)
        self.cursor.execute(f"CREATE TABLE kinds ({columns})")
        self.cursor.execute("INSERT INTO kinds VALUES %s", [values])
        self.cursor.execute("INSERT INTO kinds VALUES ()")

        found = self.rows("SELECT * FROM kinds ORDER BY c0")
        self.assertEqual(found, [(None,) * len(cases), values])
        codes = [column[1] for column in self.cursor.description]
        self.assertEqual(codes, [code for _, _, code in cases])

    def test_computed_values_have_their_types(self) -> None:
        (row,) = self.rows("SELECT COUNT(*), 1 / 4, 1e0, 'a', X'ff', NULL, 1 < 2 FROM fish")
        self.assertEqual(repr(row), "(0, Decimal('0.2500'), 1.0, 'a', b'\\xff', None, 1)")

    def test_a_description_has_names_and_nullability(self) -> None:
        self.cursor.execute("SELECT name AS called, fins FROM fish")
        described = [(column[0], column[6]) for column in self.cursor.description]
        self.assertEqual(described, [("called", False), ("fins", True)])

    def test_a_dictionary_tells_repeated_names_apart_by_table(self) -> None:
        self.cursor.execute("INSERT INTO fish VALUES (1, 'cod', 3), (2, 'eel', 1)")
        cursor = self.connection.cursor(DictCursor)
        cursor.execute("SELECT a.name, b.name FROM fish a JOIN fish b ON a.id < b.id")
        self.assertEqual(cursor.fetchall(), [{"name": "cod", "b.name": "eel"}])

    def test_inserts_give_their_first_id_and_their_count(self) -> None:
        self.cursor.execute("INSERT INTO fish (name) VALUES (%s)", ["cod"])
        self.assertEqual((self.cursor.lastrowid, self.cursor.rowcount), (1, 1))
        many = [(f"fry {n}", n % 7) for n in range(2000)]
        self.cursor.executemany("INSERT INTO fish (name, fins) VALUES (%s, %s)", many)
        self.assertEqual((self.cursor.lastrowid, self.cursor.rowcount), (2, 2000))
        self.assertEqual(self.rows("SELECT name, fins FROM fish WHERE id > 1 ORDER BY id"), many)
        self.cursor.execute("INSERT INTO fish VALUES (5000, 'eel', 1)")
        self.assertEqual(self.cursor.lastrowid, 5000)

    def test_found_rows_counts_rows_that_did_not_change(self) -> None:
        self.cursor.execute("INSERT INTO fish VALUES (1, 'cod', 3), (2, 'eel', 1)")
        finding = self.connect(client_flag=CLIENT.FOUND_ROWS).cursor()
        self.assertEqual(self.cursor.execute("UPDATE fish SET fins = 3"), 1)
        self.assertEqual(finding.execute("UPDATE fish SET fins = 3"), 2)

        upsert = "INSERT INTO fish VALUES (1, 'cod', 3) ON DUPLICATE KEY UPDATE fins = %s"
        self.assertEqual(self.cursor.execute(upsert, [3]), 0)
        self.assertEqual(finding.execute(upsert, [3]), 1)
        self.assertEqual(self.cursor.execute(upsert, [4]), 2)

    def test_a_transaction_is_seen_only_once_it_commits(self) -> None:
        writer = self.connect(autocommit=False)
        self.assertFalse(writer.get_autocommit())
        writer.cursor().execute("INSERT INTO fish (name) VALUES ('undone')")
        self.assertTrue(writer.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)
        writer.rollback()
        self.assertFalse(writer.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)

        writer.cursor().execute("INSERT INTO fish (name) VALUES ('kept')")
        self.assertEqual(self.rows("SELECT name FROM fish"), [])
        writer.commit()
        self.assertEqual(self.rows("SELECT name FROM fish"), [("kept",)])

        # Closing rolls back, and lets go of the row's lock.
        writer.cursor().execute("DELETE FROM fish")
        writer.close()
        self.assertEqual(self.rows("SELECT name FROM fish FOR UPDATE"), [("kept",)])

    def test_errors_have_their_classes_and_numbers(self) -> None:
        self.cursor.execute("INSERT INTO fish VALUES (1, 'cod', 3)")
        for sql, kind, number in [
            ("SELEC 1", pymysql.ProgrammingError, 1064),
            ("SELECT 1; SELECT 2", pymysql.ProgrammingError, 1064),
            ("SELECT * FROM fowl", pymysql.ProgrammingError, 1146),
            ("SELECT legs FROM fish", pymysql.OperationalError, 1054),
            ("INSERT INTO fish VALUES (1, 'eel', 1)", pymysql.IntegrityError, 1062),
            ("INSERT INTO fish VALUES (2, NULL, 1)", pymysql.IntegrityError, 1048),
            ("INSERT INTO fish VALUES (2, 'eel', 999)", pymysql.DataError, 1264),
        ]:
            with self.subTest(sql):
                with self.assertRaises(kind) as caught:
                    self.cursor.execute(sql)
                self.assertEqual(caught.exception.args[0], number)
        self.assertEqual(self.rows("SELECT name FROM fish"), [("cod",)])

    def test_a_wrong_login_is_refused(self) -> None:
        for options, number in [({"password": "guess"}, 1045), ({"database": "sea"}, 1049)]:
            with self.assertRaises(pymysql.OperationalError) as caught:
                self.connect(**options)
            self.assertEqual(caught.exception.args[0], number)

    def test_warnings_are_counted_and_shown(self) -> None:
        self.cursor.execute("INSERT IGNORE INTO fish VALUES (1, 'cod', 999)")
        self.assertEqual(self.cursor.warning_count, 1)
        self.assertEqual([warning[1] for warning in self.connection.show_warnings()], [1264])

    def test_several_statements_run_until_one_fails(self) -> None:
        cursor = self.connect(client_flag=CLIENT.MULTI_STATEMENTS).cursor()
        cursor.execute(
            "INSERT INTO fish (name) VALUES ('a;b'); SELECT name FROM fish;"
            " SELECT legs FROM fish; DELETE FROM fish"
        )
        self.assertEqual(cursor.rowcount, 1)
        self.assertTrue(cursor.nextset())
        self.assertEqual(cursor.fetchall(), (("a;b",),))
        with self.assertRaises(pymysql.OperationalError):
            cursor.nextset()
        self.assertEqual(self.rows("SELECT COUNT(*) FROM fish"), [(1,)])

    def test_an_unbuffered_cursor_may_stop_early(self) -> None:
        self.cursor.executemany("INSERT INTO fish (name) VALUES (%s)", [["fry"]] * 200)
        with self.connection.cursor(SSCursor) as cursor:
            cursor.execute("SELECT a.id, b.id FROM fish a, fish b ORDER BY 1, 2")
            self.assertEqual(cursor.fetchmany(2), [(1, 1), (1, 2)])
        with self.connection.cursor(SSCursor) as cursor:
            cursor.execute("SELECT a.id FROM fish a, fish b")
            self.assertEqual(sum(value for (value,) in cursor), 200 * sum(range(201)))

    def test_a_local_file_is_loaded(self) -> None:
        cursor = self.connect(local_infile=True).cursor()
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("1\tcod\t3\n2\teel\t\\N\n")
            file.flush()
            cursor.execute("LOAD DATA LOCAL INFILE %s INTO TABLE fish", [file.name])
        found = self.rows("SELECT * FROM fish ORDER BY id")
        self.assertEqual(found, [(1, "cod", 3), (2, "eel", None)])

    def test_a_connection_pings_and_changes_its_database(self) -> None:
        self.connection.ping(reconnect=False)
        self.connection.select_db("information_schema")
        found = self.rows("SELECT DATABASE(), CONNECTION_ID()")
        self.assertEqual(found, [("information_schema", self.connection.thread_id())])
