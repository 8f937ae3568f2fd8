from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("control", "0010_batch_systems"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="SiteAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="site_accounts", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("user", "source"), name="one_person_for_an_account"),
                    models.UniqueConstraint(
                        condition=~models.Q(source=""),
                        fields=("source", "subject"),
                        name="one_account_for_a_person",
                    ),
                ]
            },
        )
    ]
