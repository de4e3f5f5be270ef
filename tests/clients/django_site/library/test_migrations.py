"""Takes tables that have rows through every migration, forward and back."""

from io import StringIO
from typing import Any

from django.core.management import call_command
from django.db import IntegrityError, connection
from django.test import TransactionTestCase

from library.models import Author, Book


def migrate(*target: str) -> None:
    call_command("migrate", *target, verbosity=0)


def query(sql: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def constraints(table: str) -> dict[str, Any]:
    with connection.cursor() as cursor:
        return dict(connection.introspection.get_constraints(cursor, table))


class MigrationTests(TransactionTestCase):
    def tearDown(self) -> None:
        migrate()

    def test_the_migrations_arrive_at_the_models(self) -> None:
        call_command("makemigrations", check=True, dry_run=True, verbosity=0)
        call_command("check", database=["default"], fail_level="WARNING", stdout=StringIO())

    def test_rows_survive_forward_and_back(self) -> None:
        migrate("library", "0001")
        query("INSERT INTO library_writer VALUES (7, 'Austen', '555')")
        query(
            "INSERT INTO library_book (name, writer_id, length, shelf) VALUES ('Emma', 7, NULL, 2)"
        )

        migrate()
        book = Book.objects.get()
        self.assertEqual(
            (book.title, book.author.name, book.pages, book.price, book.details),
            ("Emma", "Austen", 0, 10, {}),
        )
        self.assertGreater(Author.objects.create(name="Eliot").pk, 7)
        with self.assertRaises(IntegrityError):
            Book.objects.create(title="Orphan", author_id=99)

        migrate("library", "0001")
        self.assertEqual(
            query("SELECT name, writer_id, length, shelf FROM library_book"), [("Emma", 7, 0, 1)]
        )
        self.assertNotIn("one_title", constraints("library_book"))

    def test_every_application_can_be_unapplied(self) -> None:
        for application in ["library", "admin", "sessions", "auth", "contenttypes"]:
            migrate(application, "zero")
        self.assertEqual(connection.introspection.table_names(), ["django_migrations"])

    def test_constraints_are_introspected(self) -> None:
        found = constraints("library_book")
        self.assertEqual(found["PRIMARY"]["columns"], ["id"])
        self.assertEqual(found["one_title"]["columns"], ["author_id", "title"])
        self.assertTrue(found["one_title"]["unique"])
        self.assertEqual(found["newest"]["columns"], ["added", "title"])
        checked = sorted(each["columns"] for each in found.values() if each["check"])
        self.assertEqual(checked, [["pages"], ["price"]])
        referred = [each["foreign_key"] for each in found.values() if each["foreign_key"]]
        self.assertEqual(referred, [("library_author", "id")])

    def test_inspectdb_writes_the_models(self) -> None:
        printed = StringIO()
        call_command("inspectdb", stdout=printed)
        models = printed.getvalue()
        self.assertNotIn("Unable to inspect", models)
        for line in [
            "id = models.BigAutoField(primary_key=True)",
            "name = models.CharField(unique=True, max_length=100)",
            "title = models.CharField(max_length=200, db_comment='As on the cover')",
            "author = models.ForeignKey(LibraryAuthor, models.DO_NOTHING)",
            "mentor = models.ForeignKey('self', models.DO_NOTHING, blank=True, null=True)",
            "pages = models.PositiveIntegerField()",
            "price = models.DecimalField(max_digits=8, decimal_places=2)",
            "details = models.JSONField()",
            "unique_together = (('author', 'title'),)",
            "db_table_comment = 'One row for each edition'",
        ]:
            self.assertIn(line, models)
