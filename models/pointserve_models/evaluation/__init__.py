"""Measure exported models as users meet them: through the serving pipeline."""
