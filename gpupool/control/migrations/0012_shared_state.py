from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("control", "0011_site_accounts")]

    operations = []
