"""`train --from`: a stored model and new inputs give the next model, and a comparison."""
