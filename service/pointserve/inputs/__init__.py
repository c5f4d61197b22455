"""From a cloud to a graph's inputs: an object's sample, or a scene's pyramid."""
