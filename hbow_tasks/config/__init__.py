"""Settings, presets, and the rules for which settings go together."""
