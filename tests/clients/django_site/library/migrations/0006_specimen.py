import django.db.models.expressions
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("library", "0005_constrain"),
    ]

    operations = [
        migrations.CreateModel(
            name="Specimen",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("flag", models.BooleanField(null=True)),
                ("small", models.SmallIntegerField(null=True)),
                ("big", models.PositiveBigIntegerField(null=True)),
                ("ratio", models.FloatField(null=True)),
                ("text", models.TextField(db_default="none")),
                ("data", models.BinaryField(null=True)),
                ("time", models.TimeField(null=True)),
                ("duration", models.DurationField(null=True)),
                ("uuid", models.UUIDField(null=True)),
                ("address", models.GenericIPAddressField(null=True)),
                (
                    "doubled",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.expressions.CombinedExpression(
                            models.F("small"), "*", models.Value(2)
                        ),
                        output_field=models.IntegerField(),
                    ),
                ),
            ],
        ),
    ]
