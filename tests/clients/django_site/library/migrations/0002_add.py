from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [("library", "0001_initial")]
    operations = [
        migrations.CreateModel(
            "Tag",
            [
                ("id", models.AutoField(primary_key=True)),
                ("slug", models.SlugField(unique=True)),
            ],
        ),
        migrations.AddField("Writer", "born", models.DateField(null=True)),
        migrations.AddField(
            "Writer",
            "mentor",
            models.ForeignKey("library.writer", null=True, on_delete=models.SET_NULL),
        ),
        migrations.AddField(
            "Book", "price", models.DecimalField(max_digits=6, decimal_places=2, db_default=10)
        ),
        migrations.AddField("Book", "added", models.DateTimeField(db_default=Now())),
        migrations.AddField("Book", "details", models.JSONField(default=dict)),
        migrations.AddField(
            "Book", "tags", models.ManyToManyField("library.tag", related_name="books")
        ),
    ]
