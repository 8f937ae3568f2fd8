from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("control", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="gpu",
            name="self_test",
            field=models.JSONField(default=dict),
        ),
    ]
