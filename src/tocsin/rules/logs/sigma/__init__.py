"""Sigma rules: https://github.com/SigmaHQ/sigma-specification"""
