"""What a person can see. A view reads the state, and every front end shows the same one."""
