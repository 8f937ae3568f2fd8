from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("control", "0007_events_and_layouts")]

    operations = []
