"""How a flow's features change when its sender adds bytes, packets and delay."""
