"""The speech model: small causal networks on band powers. They see no geometry and no channel count."""
