"""Which account belongs to which person of the site. A name alone proves nothing."""

from dataclasses import dataclass

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction

from gpupool.control import access, accounts
from gpupool.control.failures import Forbidden
from gpupool.control.models.site_accounts import SiteAccount
from gpupool.control.people import users
from gpupool.control.people.names import find_user
from gpupool.errors import PoolError


@dataclass(frozen=True)
class Person:
    """As the site has just vouched for them."""

    source: str
    subject: str
    name: str
    groups: frozenset[str]


def account_of(person: Person) -> User | None:
    linked = SiteAccount.objects.filter(source=person.source, subject=person.subject).first()
    return linked.user if linked else None


def link(person: Person, by_name: bool) -> User:
    """To the account of their name if they may have it, or to a new one if there is none."""
    name = User.normalize_username(person.name)
    if name.casefold() == accounts.ADMIN:
        raise Forbidden(f"{accounts.ADMIN} is the pool's own account. Sign in under another name.")
    user = User.objects.filter(username=name).first() or User.objects.filter(username__iexact=name).first()
    if user is None:
        user = User.objects.create(username=users.checked_name(name), password=make_password(None))
    elif not _may_have(person, user, by_name):
        raise Forbidden(
            f"the pool has an account {user.username} that is not linked to you. "
            f"If it is yours, ask an operator to run `gpupool manage linkaccount {user.username}`."
        )
    SiteAccount.objects.filter(user=user, source__in=[SiteAccount.AWAITED, person.source]).delete()
    SiteAccount.objects.create(user=user, source=person.source, subject=person.subject)
    return user


def _may_have(person: Person, user: User, by_name: bool) -> bool:
    sources = set(SiteAccount.objects.filter(user=user).values_list("source", flat=True))
    if SiteAccount.AWAITED in sources:
        return True
    is_local_operator = access.is_operator(user) and not sources
    return by_name and not (person.source in sources or user.has_usable_password() or is_local_operator)


@transaction.atomic
def offer(name: str) -> User:
    """To the next person who signs in with its name."""
    user = find_user(name)
    if user.username == accounts.ADMIN:
        raise PoolError(f"{accounts.ADMIN} stays local, since the server signs in with it. Link another.")
    if user.has_usable_password():
        User.objects.filter(pk=user.pk).update(password=make_password(None))
    SiteAccount.objects.get_or_create(user=user, source=SiteAccount.AWAITED, subject="")
    return user


def unlink(name: str) -> User:
    user = find_user(name)
    if not SiteAccount.objects.filter(user=user).delete()[0]:
        raise PoolError(f"{user.username} is a local account already. Check the name.")
    return user
