"""The pool, as grids and monitoring systems read it."""

from ninja import Router

router = Router()
