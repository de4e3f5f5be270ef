from django.db import migrations, models

BIG_KEY = models.BigAutoField(
    auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
)


class Migration(migrations.Migration):
    dependencies = [("library", "0003_rename")]
    operations = [
        # Widening a key also widens each foreign key that refers to it.
        migrations.AlterField("Author", "id", BIG_KEY.clone()),
        migrations.AlterField("Book", "id", BIG_KEY.clone()),
        migrations.AlterField("Genre", "id", BIG_KEY.clone()),
        migrations.AlterField("Author", "name", models.CharField(max_length=100, unique=True)),
        migrations.AlterField(
            "Book", "title", models.CharField(max_length=200, db_comment="As on the cover")
        ),
        migrations.AlterField("Book", "pages", models.PositiveIntegerField(default=0)),
        migrations.AlterField(
            "Book", "price", models.DecimalField(max_digits=8, decimal_places=2, db_default=10)
        ),
        migrations.AlterField(
            "Book",
            "author",
            models.ForeignKey("library.author", on_delete=models.CASCADE, related_name="books"),
        ),
        migrations.AlterModelTableComment("Book", "One row for each edition"),
        migrations.RemoveField("Author", "fax"),
        migrations.RemoveField("Book", "shelf"),
    ]
