"""Attacks on a model, made of features in memory and of nothing that could be sent."""
