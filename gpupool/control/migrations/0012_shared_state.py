from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("control", "0011_site_accounts")]

    operations = [
        migrations.CreateModel(
            name="KeptValue",
            fields=[
                ("name", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("text", models.TextField()),
            ],
        ),
    ]
