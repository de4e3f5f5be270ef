from django.db import models
from django.db.models.functions import Lower, Now


class Author(models.Model):
    name = models.CharField(max_length=100, unique=True)
    born = models.DateField(null=True)
    mentor = models.ForeignKey("self", null=True, on_delete=models.SET_NULL)
    books: "models.Manager[Book]"


class Genre(models.Model):
    slug = models.SlugField(unique=True)


class Book(models.Model):
    title = models.CharField(max_length=200, db_comment="As on the cover")
    author = models.ForeignKey(Author, on_delete=models.CASCADE, related_name="books")
    pages = models.PositiveIntegerField(default=0)
    price = models.DecimalField(max_digits=8, decimal_places=2, db_default=10)
    added = models.DateTimeField(db_default=Now())
    details = models.JSONField(default=dict)
    genres = models.ManyToManyField(Genre, related_name="books")

    class Meta:
        db_table_comment = "One row for each edition"
        indexes = [
            models.Index(fields=["-added", "title"], name="newest"),
            models.Index(Lower("title"), name="by_lower_title"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["author", "title"], name="one_title"),
            models.CheckConstraint(condition=models.Q(price__gte=0), name="not_negative"),
        ]


class Specimen(models.Model):
    """Has a field of each remaining kind."""

    flag = models.BooleanField(null=True)
    small = models.SmallIntegerField(null=True)
    big = models.PositiveBigIntegerField(null=True)
    ratio = models.FloatField(null=True)
    text = models.TextField(db_default="none")
    data = models.BinaryField(null=True)
    time = models.TimeField(null=True)
    duration = models.DurationField(null=True)
    uuid = models.UUIDField(null=True)
    address = models.GenericIPAddressField(null=True)
    doubled = models.GeneratedField(
        expression=models.F("small") * 2, output_field=models.IntegerField(), db_persist=True
    )
