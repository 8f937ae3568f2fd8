from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("control", "0009_allocation_tokens")]

    operations = []
