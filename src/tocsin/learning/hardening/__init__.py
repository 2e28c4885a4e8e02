"""Adversarial training: a second stage that teaches a trained net to withstand an intruder."""
