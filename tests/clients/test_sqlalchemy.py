"""SQLAlchemy's Core, ORM and reflection, against the server whose port is in CLIENTS_PORT."""

import os
import unittest
import warnings
from datetime import datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.dialects import mysql
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Mapped, mapped_column, relationship
from sqlalchemy.orm.exc import StaleDataError

URL = f"mysql+pymysql://root@127.0.0.1:{os.environ['CLIENTS_PORT']}"


class Base(orm.DeclarativeBase):
    pass


class Boat(Base):
    __tablename__ = "boats"
    __table_args__ = {"comment": "The harbour's fleet"}

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(sa.String(40), unique=True, comment="On the 'bow'")
    kind: Mapped[str] = mapped_column(sa.Enum("sail", "motor"), server_default="sail")
    is_afloat: Mapped[bool] = mapped_column(server_default=sa.true())
    launched: Mapped[datetime] = mapped_column(server_default=sa.text("CURRENT_TIMESTAMP"))
    gear: Mapped[Any] = mapped_column(sa.JSON, nullable=True)
    version: Mapped[int] = mapped_column()
    hauls: Mapped[list["Haul"]] = relationship(
        back_populates="boat", cascade="all, delete", passive_deletes=True, order_by="Haul.id"
    )

    __mapper_args__ = {"version_id_col": version}


class Haul(Base):
    __tablename__ = "hauls"
    __table_args__ = (
        sa.Index("by_species", "species", "kilos", mysql_length={"species": 8}),
        sa.CheckConstraint("kilos > 0", name="not_empty"),
    )

    id: Mapped[int] = mapped_column(mysql.BIGINT(unsigned=True), primary_key=True)
    boat_id: Mapped[int] = mapped_column(sa.ForeignKey(Boat.id, name="by", ondelete="CASCADE"))
    species: Mapped[str] = mapped_column(sa.String(30, collation="utf8mb4_bin"))
    kilos: Mapped[Decimal] = mapped_column(sa.Numeric(8, 2), server_default="1.50")
    grams: Mapped[int | None] = mapped_column(sa.Computed("kilos * 1000", persisted=True))
    boat: Mapped[Boat] = relationship(back_populates="hauls")


TIDES = sa.Table(
    "tides",
    Base.metadata,
    sa.Column("port", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("height", sa.Double),
    mysql_partition_by="HASH(port)",
    mysql_partitions="4",
)


class Harbour(unittest.TestCase):
    """Gives each test a new database, with two boats and their hauls."""

    def setUp(self) -> None:
        # SQLAlchemy only warns of a definition that it cannot read.
        warnings.simplefilter("error", sa.exc.SAWarning)
        with sa.create_engine(URL, poolclass=sa.NullPool).connect() as connection:
            connection.exec_driver_sql("DROP DATABASE IF EXISTS harbour")
            connection.exec_driver_sql("CREATE DATABASE harbour")
        self.engine = sa.create_engine(f"{URL}/harbour", pool_pre_ping=True)
        self.addCleanup(self.engine.dispose)
        Base.metadata.create_all(self.engine)

        self.session = self.enterContext(orm.Session(self.engine))
        self.ada = Boat(name="Ada", gear={"nets": [2, 3], "radio": "VHF"})
        self.ada.hauls = [Haul(species="cod", kilos=10), Haul(species="eel")]
        bea = Boat(name="Bea", kind="motor", hauls=[Haul(species="cod", kilos=30)])
        self.session.add_all([self.ada, bea])
        self.session.commit()

    def rows(self, statement: sa.Executable) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.session.execute(statement)]


class CoreTests(Harbour):
    def test_writes_count_their_rows(self) -> None:
        tides = [{"port": port, "day": "2024-01-01", "height": 1.5} for port in range(100)]
        with self.engine.begin() as connection:
            self.assertEqual(connection.execute(TIDES.insert(), tides).rowcount, 100)
            unchanged = TIDES.update().where(TIDES.c.port < 10).values(height=1.5)
            self.assertEqual(connection.execute(unchanged).rowcount, 10)
            self.assertEqual(
                connection.execute(TIDES.delete().where(TIDES.c.port > 0)).rowcount, 99
            )
            insert = mysql.insert(TIDES).values(port=0, day="2024-01-01", height=2)
            connection.execute(
                insert.on_duplicate_key_update(height=TIDES.c.height + insert.inserted.height)
            )
        self.assertEqual(self.rows(sa.select(TIDES.c.height)), [(3.5,)])

    def test_writes_may_join(self) -> None:
        of_bea = sa.and_(Haul.boat_id == Boat.id, Boat.name == "Bea")
        with self.engine.begin() as connection:
            connection.execute(sa.update(Haul).where(of_bea).values(species=Boat.name))
            connection.execute(sa.delete(Haul).where(Haul.boat_id == Boat.id, Boat.name == "Ada"))
        self.assertEqual(self.rows(sa.select(Haul.species)), [("Bea",)])

    def test_groups_windows_and_common_tables(self) -> None:
        total = sa.func.sum(Haul.kilos).label("total")
        totals = sa.select(Haul.species, total).group_by(Haul.species).cte()
        rank = sa.func.rank().over(order_by=totals.c.total.desc())
        self.assertEqual(
            self.rows(sa.select(totals, rank).order_by(totals.c.species)),
            [("cod", 40, 1), ("eel", Decimal("1.5"), 2)],
        )

    def test_expressions(self) -> None:
        for condition, names in [
            (Boat.gear["radio"].as_string() == "VHF", ["Ada"]),
            (Boat.gear[("nets", 1)].as_integer() == 3, ["Ada"]),
            (Boat.name.ilike("b%"), ["Bea"]),
            (Boat.name.regexp_match("^A"), ["Ada"]),
            (Boat.id.in_([]), []),
            (sa.tuple_(Boat.name, Boat.kind).in_([("Bea", "motor")]), ["Bea"]),
            (Boat.kind.is_distinct_from("sail"), ["Bea"]),
            (Boat.is_afloat.is_(True), ["Ada", "Bea"]),
            (Boat.hauls.any(Haul.species == "eel"), ["Ada"]),
        ]:
            with self.subTest(str(condition)):
                chosen = sa.select(Boat.name).where(condition).order_by(Boat.name)
                self.assertEqual(self.session.scalars(chosen).all(), names)

    def test_results_stream(self) -> None:
        with self.engine.connect().execution_options(yield_per=2) as connection:
            result = connection.execute(sa.select(Haul.id).order_by(Haul.id))
            self.assertEqual([len(part) for part in result.partitions()], [2, 1])

    def test_the_pool_replaces_a_killed_connection(self) -> None:
        identify = sa.select(sa.func.connection_id())
        self.session.execute(identify)
        with self.engine.connect() as connection:
            killed = connection.scalar(identify)
        self.session.execute(sa.text(f"KILL {killed}"))
        with self.engine.connect() as connection:
            self.assertNotEqual(connection.scalar(identify), killed)
            self.assertEqual(connection.get_isolation_level(), "READ COMMITTED")


class OrmTests(Harbour):
    def test_the_server_fills_in_keys_and_defaults(self) -> None:
        self.assertEqual((self.ada.id, self.ada.kind, self.ada.is_afloat), (1, "sail", True))
        self.assertIsInstance(self.ada.launched, datetime)
        self.assertEqual(self.ada.gear, {"nets": [2, 3], "radio": "VHF"})
        self.assertEqual([haul.grams for haul in self.ada.hauls], [10000, 1500])

    def test_each_way_to_load_a_relationship(self) -> None:
        for load in [orm.joinedload, orm.selectinload, orm.subqueryload, orm.lazyload]:
            with orm.Session(self.engine) as session:
                first = sa.select(Boat).options(load(Boat.hauls)).order_by(Boat.id).limit(1)
                boat = session.scalars(first).unique().one()
                self.assertEqual([haul.species for haul in boat.hauls], ["cod", "eel"])

    def test_a_delete_cascades(self) -> None:
        self.session.delete(self.ada)
        self.session.commit()
        self.assertEqual(self.rows(sa.select(Haul.kilos)), [(30,)])

    def test_a_savepoint_survives_an_error(self) -> None:
        self.session.add(Boat(name="Cat"))
        with self.assertRaises(sa.exc.IntegrityError), self.session.begin_nested():
            self.session.add_all([Boat(name="Dot"), Boat(name="ADA")])
        self.session.commit()
        self.assertEqual(self.rows(sa.select(Boat.name).where(Boat.id > 2)), [("Cat",)])

    def test_a_stale_version_is_noticed(self) -> None:
        self.session.refresh(self.ada)
        with orm.Session(self.engine) as other, other.begin():
            other.get_one(Boat, self.ada.id, with_for_update=True).name = "Ava"
        self.ada.kind = "motor"
        with self.assertRaises(StaleDataError):
            self.session.commit()


class ReflectionTests(Harbour):
    def setUp(self) -> None:
        super().setUp()
        self.inspector = sa.inspect(self.engine)

    def test_names(self) -> None:
        self.assertIn("harbour", self.inspector.get_schema_names())
        self.assertEqual(self.inspector.get_table_names(), ["boats", "hauls", "tides"])
        self.assertFalse(self.inspector.has_table("whales"))
        with self.assertRaises(sa.exc.NoSuchTableError):
            self.inspector.get_columns("whales")
        Base.metadata.drop_all(self.engine)
        self.assertEqual(sa.inspect(self.engine).get_table_names(), [])

    def test_columns(self) -> None:
        found = [
            (each["name"], each["type"].compile(self.engine.dialect), each["default"])
            for table in ["boats", "hauls"]
            for each in self.inspector.get_columns(table)
        ]
        self.assertEqual(
            found,
            [
                ("id", "INTEGER(11)", None),
                ("name", "VARCHAR(40)", None),
                ("kind", "ENUM('sail','motor')", "'sail'"),
                ("is_afloat", "TINYINT(1)", "'1'"),
                ("launched", "DATETIME", "CURRENT_TIMESTAMP"),
                ("gear", "JSON", None),
                ("version", "INTEGER(11)", None),
                ("id", "BIGINT(20) UNSIGNED", None),
                ("boat_id", "INTEGER(11)", None),
                ("species", "VARCHAR(30) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", None),
                ("kilos", "DECIMAL(8, 2)", "'1.50'"),
                ("grams", "INTEGER(11)", None),
            ],
        )
        boats = self.inspector.get_columns("boats")
        self.assertEqual([each["name"] for each in boats if each["nullable"]], ["gear"])
        self.assertEqual([each["name"] for each in boats if each.get("autoincrement")], ["id"])
        computed = self.inspector.get_columns("hauls")[-1]["computed"]
        self.assertEqual(computed, {"sqltext": "(kilos * 1000)", "persisted": True})

    def test_comments(self) -> None:
        self.assertEqual(self.inspector.get_table_comment("boats")["text"], "The harbour's fleet")
        self.assertEqual(self.inspector.get_columns("boats")[1]["comment"], "On the 'bow'")

    def test_keys(self) -> None:
        primary = self.inspector.get_pk_constraint("tides")
        self.assertEqual(primary["constrained_columns"], ["port", "day"])
        (unique,) = self.inspector.get_unique_constraints("boats")
        self.assertEqual(unique["column_names"], ["name"])
        (check,) = self.inspector.get_check_constraints("hauls")
        self.assertEqual((check["name"], check["sqltext"]), ("not_empty", "kilos > 0"))
        indexes = {index["name"]: index for index in self.inspector.get_indexes("hauls")}
        self.assertEqual(indexes["by_species"]["column_names"], ["species", "kilos"])
        self.assertEqual(indexes["by_species"]["dialect_options"], {"mysql_length": {"species": 8}})

    def test_foreign_keys(self) -> None:
        (key,) = self.inspector.get_foreign_keys("hauls")
        self.assertEqual((key["name"], key["constrained_columns"]), ("by", ["boat_id"]))
        self.assertEqual((key["referred_table"], key["referred_columns"]), ("boats", ["id"]))
        self.assertEqual(key["options"]["ondelete"], "CASCADE")

    def test_views(self) -> None:
        self.session.execute(sa.text("CREATE VIEW names AS SELECT id, name FROM boats"))
        self.assertEqual(self.inspector.get_view_names(), ["names"])
        self.assertIn("boats", self.inspector.get_view_definition("names"))
        names = sa.Table("names", sa.MetaData(), autoload_with=self.engine)
        self.assertEqual(self.rows(names.select().order_by("id")), [(1, "Ada"), (2, "Bea")])

    def test_partitioned_tables(self) -> None:
        self.session.execute(
            sa.text(
                "CREATE TABLE logs (port INT, day DATE, note VARCHAR(9), PRIMARY KEY (port, day),"
                " KEY here (note) LOCAL, UNIQUE KEY everywhere (note) GLOBAL"
                " PARTITION BY KEY(note) PARTITIONS 2)"
                " PARTITION BY RANGE COLUMNS(day) (PARTITION old VALUES LESS THAN ('2024-01-01'),"
                " PARTITION new VALUES LESS THAN (MAXVALUE))"
            )
        )
        logs = sa.Table("logs", sa.MetaData(), autoload_with=self.engine)
        self.assertEqual(logs.columns.keys(), ["port", "day", "note"])
        self.assertEqual({index.name for index in logs.indexes}, {"here", "everywhere"})

    def test_reflected_tables_are_mapped_and_created_anew(self) -> None:
        mapped = automap_base()
        mapped.prepare(autoload_with=self.engine)
        boat = self.session.get_one(mapped.classes.boats, 2)
        self.assertEqual([haul.kilos for haul in boat.hauls_collection], [30])
        self.session.close()

        before = self.inspector.get_columns("hauls")
        mapped.metadata.drop_all(self.engine)
        mapped.metadata.create_all(self.engine)
        after = sa.inspect(self.engine).get_columns("hauls")
        self.assertEqual(repr(after[:-1]), repr(before[:-1]))
