"""Accounts that come from the site's directory or provider."""

from django.conf import settings
from django.db import models


class SiteAccount(models.Model):
    """Ties an account to a person of the site, by an id that outlasts their name."""

    AWAITED = ""  # as a source: the account goes to the next person who signs in with its name

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="site_accounts")
    source = models.TextField()  # "ldap", or a provider's issuer
    subject = models.TextField()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["user", "source"], name="one_person_for_an_account"),
            models.UniqueConstraint(
                fields=["source", "subject"], condition=~models.Q(source=""), name="one_account_for_a_person"
            ),
        )

    def __str__(self) -> str:
        return f"the site account of {self.user}"
