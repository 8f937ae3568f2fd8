"""Accounts that come from the site's directory or provider."""
