"""An HTTP server that speaks LibreTranslate's API."""
