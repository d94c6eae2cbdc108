"""Operations that only the fire and webhook routes use."""
