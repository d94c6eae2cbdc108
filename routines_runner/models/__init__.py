"""The frozen types that the other packages pass around."""
