from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("control", "0008_jobs")]

    operations = [
        migrations.AddField(
            model_name="apitoken",
            name="allocation",
            field=models.ForeignKey(
                null=True, on_delete=models.CASCADE, related_name="tokens", to="control.session"
            ),
        ),
    ]
