"""The client for sorters and tracking systems. It loads no image library."""

from mailprint.client.client import Client, Refused
from mailprint.client.requester import NoAnswer
from mailprint.client.subscription import Subscription

__all__ = ["Client", "NoAnswer", "Refused", "Subscription"]
