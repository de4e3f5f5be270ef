from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            "Writer",
            [
                ("id", models.AutoField(primary_key=True)),
                ("name", models.CharField(max_length=30)),
                ("fax", models.CharField(max_length=20, default="", db_index=True)),
            ],
        ),
        migrations.CreateModel(
            "Book",
            [
                ("id", models.AutoField(primary_key=True)),
                ("name", models.CharField(max_length=50)),
                ("writer", models.ForeignKey("library.writer", on_delete=models.CASCADE)),
                ("length", models.PositiveIntegerField(null=True)),
                ("shelf", models.PositiveSmallIntegerField(default=1)),
            ],
            options={"unique_together": {("writer", "name")}},
        ),
    ]
