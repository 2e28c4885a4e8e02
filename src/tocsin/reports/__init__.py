"""All rendering, and so all escaping."""
