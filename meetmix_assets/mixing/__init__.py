"""Mixtures: how a budget is split over domains, and which meetings fill each share."""
