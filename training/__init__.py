"""Makes the speech model's weights. See docs/speech-model.md."""
