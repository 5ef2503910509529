"""Plain synchronous code side by side: bounded pools, and one signal that stops it all."""

from services.threads.flights import Flights
from services.threads.relaying import relay
from services.threads.stopping import CLOCK, Clock, Stop

__all__ = ["CLOCK", "Clock", "Flights", "Stop", "relay"]
