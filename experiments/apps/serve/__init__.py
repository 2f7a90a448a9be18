"""Tracking as a service: JSON messages in and out, on standard streams or through MQTT."""
