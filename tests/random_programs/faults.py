"""What can befall a link. Each fault says whether it met any traffic."""

import threading
import time

LONGEST_STALL = 1.0
PATIENCE = 0.5


def cut(link, dice):
    struck = link.relays.connected
    link.relays.cut()
    return struck


def stall(link, dice):
    link.relays.flowing.clear()
    time.sleep(dice.uniform(0, LONGEST_STALL))
    struck = link.relays.connected
    link.relays.flowing.set()
    return struck


def outage(link, dice):
    """The whole node is out of reach for a moment, its agent too."""
    with link.agent.refusing(), link.relays.refusing():
        link.agent.cut()
        struck = cut(link, dice)
        time.sleep(dice.uniform(0, LONGEST_STALL))
    return struck


def corrupt(link, dice):
    """Flips one bit. Most chunks are small calls, so half of the time it waits for one of bulk data."""
    smallest, place, bit = dice.choice([1, 4096]), dice.random(), 1 << dice.randrange(8)
    once, struck = threading.Lock(), threading.Event()

    def tamper(chunk):
        if len(chunk) < smallest or not once.acquire(blocking=False):
            return chunk
        damaged = bytearray(chunk)
        damaged[int(place * len(chunk))] ^= bit
        struck.set()
        return damaged

    harmless, link.relays.tamper = link.relays.tamper, tamper
    struck.wait(PATIENCE)
    link.relays.tamper = harmless
    return not once.acquire(blocking=False)


FAULTS = {fault.__name__: fault for fault in (cut, stall, outage, corrupt)}
