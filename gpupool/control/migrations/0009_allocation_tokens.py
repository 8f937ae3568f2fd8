from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("control", "0008_jobs")]

    operations = []
