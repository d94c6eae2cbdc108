"""Record what a run changes in the owner's checkout, show it, and put it back."""
