from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("control", "0007_events_and_layouts")]

    operations = [
        migrations.CreateModel(
            name="Gang",
            fields=[
                ("id", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("launch", models.CharField(db_index=True, max_length=64)),
                ("size", models.PositiveIntegerField()),
                ("arrived", models.PositiveIntegerField(default=0)),
                ("speaker", models.PositiveIntegerField()),
                ("may_wait", models.BooleanField(default=True)),
                ("started", models.BooleanField(default=False)),
                ("failure", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.AddField(model_name="session", name="rank", field=models.PositiveIntegerField(default=0)),
        migrations.AddField(
            model_name="session",
            name="gang",
            field=models.ForeignKey(
                null=True, on_delete=models.PROTECT, related_name="ranks", to="control.gang"
            ),
        ),
    ]
