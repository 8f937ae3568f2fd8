"""Signing in through the site's OIDC provider or LDAP directory."""
