from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("library", "0002_add")]
    operations = [
        migrations.RenameModel("Writer", "Author"),
        migrations.RenameModel("Tag", "Genre"),
        migrations.RenameField("Book", "writer", "author"),
        migrations.RenameField("Book", "name", "title"),
        migrations.RenameField("Book", "length", "pages"),
        migrations.RenameField("Book", "tags", "genres"),
    ]
