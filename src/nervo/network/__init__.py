"""From parts to graphs: what a network computes, apart from its weights and from how it is run."""

from nervo.network.blueprint import Blueprint, Signature
from nervo.network.graphs import Traced

__all__ = ["Blueprint", "Signature", "Traced"]
