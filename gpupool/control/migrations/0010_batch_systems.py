import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("control", "0009_allocation_tokens")]

    operations = [
        migrations.CreateModel(
            name="BatchJob",
            fields=[
                (
                    "allocation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="batch_job",
                        serialize=False,
                        to="control.session",
                    ),
                ),
                ("cluster", models.CharField(max_length=64)),
                ("job", models.CharField(max_length=255)),
            ],
            options={"indexes": [models.Index(fields=["cluster", "job"], name="batch_job_by_name")]},
        ),
    ]
