from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("control", "0010_batch_systems")]

    operations = []
