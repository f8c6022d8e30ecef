"""The one fitted model: an encoder, a label space, a head and a calibration."""
