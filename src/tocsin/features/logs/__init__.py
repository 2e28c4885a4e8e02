"""Log events to arrays: their fields, what was usual in training, and what a stream remembers."""
