"""A fitted encoder, scorer and calibration, and the folder that stores them."""
