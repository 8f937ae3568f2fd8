from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("control", "0002_gpu_self_test"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="direct",
            field=models.BooleanField(default=False),
        ),
    ]
