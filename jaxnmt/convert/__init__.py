"""Converting models: importing from Hugging Face, exporting to CTranslate2, and averaging."""
