import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("control", "0003_session_direct"),
    ]

    operations = [
        migrations.AddField(
            model_name="gpu",
            name="drained",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="lease",
            name="parked_bytes",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="move",
            name="avoid",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="move",
            name="awaited_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="move",
            name="cancel_requested",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="move",
            name="copy_all",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="move",
            name="duration_ms",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="move",
            name="estimated_pause_ms",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="move",
            name="kind",
            field=models.CharField(
                choices=[("move", "Move"), ("park", "Park"), ("resume", "Resume")],
                default="move",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="move",
            name="max_pause_ms",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="move",
            name="rate",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="move",
            name="to",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AlterField(
            model_name="lease",
            name="state",
            field=models.CharField(
                choices=[("offered", "Offered"), ("held", "Held"), ("parked", "Parked"), ("ended", "Ended")],
                db_index=True,
                default="offered",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="move",
            name="destination",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="move_here",
                to="control.lease",
            ),
        ),
        migrations.AlterField(
            model_name="move",
            name="state",
            field=models.CharField(
                choices=[
                    ("queued", "Queued"),
                    ("granting", "Granting"),
                    ("pending", "Pending"),
                    ("running", "Running"),
                    ("done", "Done"),
                    ("failed", "Failed"),
                ],
                db_index=True,
                default="granting",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="session",
            name="state",
            field=models.CharField(
                choices=[
                    ("granting", "Granting"),
                    ("running", "Running"),
                    ("moving", "Moving"),
                    ("parked", "Parked"),
                    ("finished", "Finished"),
                    ("lost", "Lost"),
                ],
                db_index=True,
                default="granting",
                max_length=16,
            ),
        ),
    ]
