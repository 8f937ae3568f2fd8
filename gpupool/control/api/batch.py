"""What batch systems ask for."""

from ninja import Router

router = Router()
