"""Django's ORM, and the admin site on top of it."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.db import IntegrityError, OperationalError, connection, transaction
from django.db import models as m
from django.db.models import F, Q, QuerySet, Value
from django.db.models import functions as f
from django.db.models.fields.json import KT
from django.test import TestCase, TransactionTestCase

from library.models import Author, Book, Genre, Specimen

ADDED = datetime(2024, 2, 29, 13, 45, 30, 123456, tzinfo=UTC)


def titles(books: QuerySet[Book]) -> list[str]:
    return sorted(book.title for book in books)


class QueryTests(TestCase):
    austen: Author

    @classmethod
    def setUpTestData(cls) -> None:
        cls.austen = Author.objects.create(name="Austen", born=date(1775, 12, 16))
        eliot = Author.objects.create(name="Eliot", mentor=cls.austen)
        Author.objects.create(name="Nobody")
        emma = cls.austen.books.create(
            title="Emma",
            pages=400,
            price=Decimal("7.50"),
            added=ADDED,
            details={"isbn": "123", "tags": ["wit", "love"], "size": {"cm": 20}, "prize": None},
        )
        cls.austen.books.create(title="Persuasion", pages=200, added=ADDED + timedelta(days=40))
        eliot.books.create(
            title="Middlemarch",
            pages=900,
            price=20,
            added=ADDED - timedelta(days=400),
            details={"isbn": "456", "size": {"cm": 25}, "signed": True},
        )
        emma.genres.add(Genre.objects.create(slug="comedy"), Genre.objects.create(slug="novel"))

    def assert_of_emma(self, cases: list[tuple[Any, object]]) -> None:
        """Checks the value that each expression has for the book Emma."""
        for expression, expected in cases:
            with self.subTest(expression):
                books = Book.objects.filter(title="Emma").annotate(value=expression)
                self.assertEqual(books.values_list("value", flat=True).get(), expected)

    def assert_selects(self, cases: list[tuple[Q, list[str]]]) -> None:
        for condition, expected in cases:
            with self.subTest(condition):
                self.assertEqual(titles(Book.objects.filter(condition)), expected)

    def test_each_kind_of_field_comes_back(self) -> None:
        values = {
            "flag": True,
            "small": -32768,
            "big": 2**64 - 1,
            "ratio": 0.1,
            "text": "naïve 🐟\n'\\",
            "data": bytes(range(256)),
            "time": time(23, 59, 59, 999999),
            "duration": timedelta(days=3, microseconds=1),
            "uuid": UUID(int=2**127 + 5),
            "address": "2001:db8::1",
        }
        Specimen.objects.create(**values)
        self.assertEqual(Specimen.objects.values(*values).get(**values), values)
        self.assertEqual(Specimen.objects.get().doubled, -65536)

    def test_the_database_fills_in_defaults(self) -> None:
        book = self.austen.books.create(title="Sanditon")
        book.refresh_from_db()
        self.assertEqual(book.price, 10)
        self.assertLess(abs(book.added - datetime.now(UTC)), timedelta(minutes=10))
        Specimen.objects.create()
        self.assertEqual(Specimen.objects.get().text, "none")

    def test_lookups(self) -> None:
        self.assert_selects(
            [
                (Q(title__iexact="EMMA"), ["Emma"]),
                (Q(title__contains="M"), ["Middlemarch"]),
                (Q(title__icontains="M"), ["Emma", "Middlemarch"]),
                (Q(title__startswith="e"), []),
                (Q(title__contains="%"), []),
                (Q(title__regex="^[Ep]"), ["Emma"]),
                (Q(title__iregex="^[Ep]"), ["Emma", "Persuasion"]),
                (Q(title__istartswith=f.Left("author__name", 1)), []),
                (Q(pages__range=(200, 400)), ["Emma", "Persuasion"]),
                (Q(pages__gt=300) ^ Q(price__gt=8), ["Emma", "Persuasion"]),
                (Q(author__mentor__name="Austen"), ["Middlemarch"]),
                (~Q(genres__slug="novel"), ["Middlemarch", "Persuasion"]),
                (Q(added__year=2024, added__month=2), ["Emma"]),
                (Q(added__date=date(2024, 4, 9)), ["Persuasion"]),
                (Q(added__time=ADDED.time(), added__week_day=5), ["Emma"]),
            ]
        )

    def test_aggregates(self) -> None:
        totals = Book.objects.aggregate(
            count=m.Count("author", distinct=True),
            total=m.Sum("price"),
            mean=m.Avg("pages"),
            last=m.Max("added"),
            long=m.Count("id", filter=Q(pages__gt=300)),
            spread=m.Variance("pages", sample=True),
        )
        self.assertEqual(
            list(totals.values()), [2, Decimal("37.5"), 500, ADDED + timedelta(days=40), 2, 130000]
        )
        authors = Author.objects.annotate(total=m.Sum("books__pages", default=0))
        self.assertEqual(
            list(authors.order_by("-total").values_list("name", "total")),
            [("Eliot", 900), ("Austen", 600), ("Nobody", 0)],
        )
        self.assertEqual(authors.filter(total__gt=0).count(), 2)
        self.assertEqual(authors.aggregate(most=m.Max("total")), {"most": 900})
        years = Book.objects.values(year=f.ExtractYear("added")).annotate(count=m.Count("*"))
        self.assertEqual([year["count"] for year in years.order_by("year")], [1, 2])

    def test_subqueries(self) -> None:
        own = Book.objects.filter(author=m.OuterRef("pk"))
        authors = Author.objects.order_by("name").annotate(
            shortest=m.Subquery(own.order_by("pages").values("title")[:1]),
            total=m.Subquery(own.values("author").annotate(sum=m.Sum("pages")).values("sum")),
            writes=m.Exists(own),
        )
        self.assertEqual(
            list(authors.values_list("shortest", "total", "writes")),
            [("Persuasion", 600, True), ("Middlemarch", 900, True), (None, None, False)],
        )
        counted = authors.annotate(count=m.Count("books")).values_list("shortest", "count")
        self.assertEqual(list(counted), [("Persuasion", 2), ("Middlemarch", 1), (None, 0)])
        pupils = Author.objects.filter(mentor__isnull=False)
        self.assertEqual(titles(Book.objects.filter(author__in=pupils)), ["Middlemarch"])

    def test_windows_and_set_operations(self) -> None:
        ranked = Book.objects.annotate(
            rank=m.Window(f.Rank(), partition_by="author", order_by="-pages")
        )
        self.assertEqual(titles(ranked.filter(rank=1)), ["Emma", "Middlemarch"])
        long = Book.objects.filter(pages__gt=300)
        cheap = Book.objects.filter(price__lt=15)
        self.assertEqual(long.union(cheap).count(), 3)
        self.assertEqual(titles(long.intersection(cheap)), ["Emma"])
        self.assertEqual(titles(long.difference(cheap)), ["Middlemarch"])
        self.assertEqual(titles(long.union(cheap).order_by("pages")[1:2]), ["Emma"])

    def test_related_objects(self) -> None:
        with self.assertNumQueries(2):
            books = Book.objects.select_related("author").prefetch_related("genres")
            emma = books.order_by("title")[0]
            self.assertEqual((emma.author.name, len(emma.genres.all())), ("Austen", 2))
        emma.genres.set([Genre.objects.get(slug="novel")])
        self.assertEqual(titles(Book.objects.filter(genres__isnull=False).distinct()), ["Emma"])
        by_birth = Author.objects.order_by(F("born").asc(nulls_last=True), "name")
        self.assertEqual([author.name for author in by_birth[1:]], ["Eliot", "Nobody"])

    def test_json(self) -> None:
        self.assert_selects(
            [
                (Q(details={}), ["Persuasion"]),
                (Q(details__isbn="123"), ["Emma"]),
                (Q(details__isbn__in=["123", "456"]), ["Emma", "Middlemarch"]),
                (Q(details__isbn__startswith="4"), ["Middlemarch"]),
                (Q(details__size__cm__gt=22), ["Middlemarch"]),
                (Q(details__size={"cm": 20}), ["Emma"]),
                (Q(details__tags__0__iexact="WIT"), ["Emma"]),
                (Q(details__signed=True), ["Middlemarch"]),
                (Q(details__prize=None), ["Emma"]),
                (Q(details__isbn__isnull=True), ["Persuasion"]),
                (Q(details__contains={"tags": ["love"]}), ["Emma"]),
                (Q(details__contained_by={"a": 1}), ["Persuasion"]),
                (Q(details__has_keys=["isbn", "signed"]), ["Middlemarch"]),
                (Q(details__has_any_keys=["tags", "signed"]), ["Emma", "Middlemarch"]),
            ]
        )
        self.assert_of_emma(
            [
                (F("details__tags"), ["wit", "love"]),
                (KT("details__tags__1"), "love"),
                (f.JSONObject(name="title", size=F("pages")), {"name": "Emma", "size": 400}),
                (f.JSONArray("title", "pages"), ["Emma", 400]),
            ]
        )

    def test_date_functions(self) -> None:
        self.assert_of_emma(
            [
                (f.ExtractIsoYear("added"), 2024),
                (f.ExtractQuarter("added"), 1),
                (f.ExtractWeek("added"), 9),
                (f.ExtractIsoWeekDay("added"), 4),
                (f.ExtractSecond("added"), 30),
                (f.TruncYear("author__born"), date(1775, 1, 1)),
                (f.TruncQuarter("added"), datetime(2024, 1, 1, tzinfo=UTC)),
                (f.TruncWeek("added"), datetime(2024, 2, 26, tzinfo=UTC)),
                (f.TruncHour("added"), datetime(2024, 2, 29, 13, tzinfo=UTC)),
                (f.TruncDate("added"), ADDED.date()),
                (f.TruncTime("added"), ADDED.time()),
                (F("added") + timedelta(days=1), ADDED + timedelta(days=1)),
                (F("added") - Value(ADDED - timedelta(hours=5)), timedelta(hours=5)),
            ]
        )
        years = Book.objects.datetimes("added", "year")
        self.assertEqual([each.year for each in years], [2023, 2024])

    def test_other_functions(self) -> None:
        self.assert_of_emma(
            [
                (f.Concat("title", Value(" by "), "author__name"), "Emma by Austen"),
                (f.LPad(f.Upper(f.Reverse("title")), 6, Value("*")), "**AMME"),
                (f.StrIndex("title", Value("a")), 4),
                (f.Chr(f.Ord("title") + 1), "F"),
                (f.Length(f.SHA256("title")), 64),
                (f.Cast("pages", m.CharField(max_length=2)), "40"),
                (f.Cast("price", m.FloatField()), 7.5),
                (f.Collate("title", "utf8mb4_bin"), "Emma"),
                (f.Greatest(f.Sqrt("pages"), Value(3.0)), 20),
                (f.Round(F("price") / 7, 2), Decimal("1.07")),
                (F("pages").bitand(255).bitleftshift(1), 288),
                (F("pages") % 7 + F("pages") ** 2, 160001),
                (m.Case(m.When(pages__gt=300, then=Value("long")), default=Value("")), "long"),
            ]
        )

    def test_bulk_writes(self) -> None:
        Book.objects.bulk_create(
            Book(title=f"Letter {n}", author=self.austen, pages=n) for n in range(300)
        )
        letters = Book.objects.filter(title__startswith="Letter").order_by("pages")
        changed = list(letters[:50])
        for book in changed:
            book.pages += 1000
        self.assertEqual(Book.objects.bulk_update(changed, ["pages"]), 50)
        self.assertEqual(letters.aggregate(sum=m.Sum("pages")), {"sum": sum(range(300)) + 50000})

        again = [Book(title="Emma", author=self.austen, pages=1)]
        Book.objects.bulk_create(again, ignore_conflicts=True)
        self.assertEqual(Book.objects.get(title="Emma").pages, 400)
        Book.objects.bulk_create(again, update_conflicts=True, update_fields=["pages"])
        self.assertEqual(Book.objects.get(title="Emma").pages, 1)

    def test_updates_and_deletes(self) -> None:
        austens = Book.objects.filter(author__name="Austen")
        self.assertEqual(austens.update(pages=F("pages")), 2)
        self.assertEqual(Book.objects.order_by("-pages").update(pages=F("pages") + 1), 3)
        _, is_new = Author.objects.update_or_create(name="Eliot", defaults={"born": date.min})
        self.assertFalse(is_new)
        links = Book.genres.through.objects.filter(genre__slug="comedy")
        self.assertEqual(links.delete()[0], 1)
        self.assertEqual(self.austen.delete()[0], 4)
        eliot = Author.objects.get(name="Eliot")
        self.assertEqual((eliot.mentor, eliot.born), (None, date.min))

    def test_a_savepoint_undoes_only_its_own_block(self) -> None:
        refused: list[dict[str, Any]] = [
            {"title": "Emma"},
            {"title": "Free", "price": -1},
            {"title": None},
        ]
        Genre.objects.create(slug="kept")
        for values in refused:
            with self.assertRaises(IntegrityError), transaction.atomic():
                Genre.objects.create(slug="undone")
                self.austen.books.create(**values)
        slugs = Genre.objects.order_by("slug").values_list("slug", flat=True)
        self.assertEqual(list(slugs), ["comedy", "kept", "novel"])

    def test_models_are_validated_by_the_database(self) -> None:
        Book(title="New", author=self.austen, price=1, details={"a": 1}).full_clean()
        self.assertIn("library_book", Book.objects.filter(pages=1).explain())

    def test_the_admin_site(self) -> None:
        self.client.force_login(User.objects.create_superuser("ada"))
        page = self.client.get("/admin/library/book/", {"q": "march"})
        self.assertContains(page, "1 result")
        emma = Book.objects.get(title="Emma")
        self.client.post(f"/admin/library/book/{emma.pk}/delete/", {"post": "yes"})
        self.assertEqual(titles(Book.objects.all()), ["Middlemarch", "Persuasion"])
        self.assertTrue(LogEntry.objects.get().is_deletion())


class LockTests(TransactionTestCase):
    def test_select_for_update_keeps_others_out(self) -> None:
        def lock(**options: Any) -> list[str]:
            try:
                with transaction.atomic():
                    return [genre.slug for genre in Genre.objects.select_for_update(**options)]
            finally:
                connection.close()

        locked = Genre.objects.create(slug="locked")
        Genre.objects.create(slug="free")
        with ThreadPoolExecutor(1) as other:
            with transaction.atomic():
                Genre.objects.select_for_update(of=["self"]).get(pk=locked.pk)
                self.assertEqual(other.submit(lock, skip_locked=True).result(), ["free"])
                with self.assertRaises(OperationalError):
                    other.submit(lock, nowait=True).result()
            self.assertCountEqual(other.submit(lock, nowait=True).result(), ["free", "locked"])
