"""Operations that only the web view's pages use."""
