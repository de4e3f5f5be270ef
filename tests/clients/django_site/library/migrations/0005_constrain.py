from django.db import migrations, models
from django.db.models.functions import Lower


class Migration(migrations.Migration):
    dependencies = [("library", "0004_alter")]
    operations = [
        migrations.AlterUniqueTogether("Book", set()),
        migrations.AddConstraint(
            "Book", models.UniqueConstraint(fields=["author", "title"], name="one_title")
        ),
        migrations.AddConstraint(
            "Book", models.CheckConstraint(condition=models.Q(price__gte=0), name="not_negative")
        ),
        migrations.AddIndex("Book", models.Index(fields=["-added", "title"], name="latest")),
        migrations.RenameIndex("Book", new_name="newest", old_name="latest"),
        migrations.AddIndex("Book", models.Index(Lower("title"), name="by_lower_title")),
    ]
