"""What has happened in the pool."""

from django.conf import settings
from django.db import models


class Event(models.Model):
    at = models.DateTimeField()
    subject = models.CharField(max_length=8)
    level = models.CharField(max_length=8)
    text = models.TextField()
    # Null for one that is about no session, which anybody may see.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    session = models.CharField(max_length=16, blank=True, db_index=True)
    node = models.CharField(max_length=64, blank=True, db_index=True)
    rule = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.text
