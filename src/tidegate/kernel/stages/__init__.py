"""The stages that an event passes through, and the loop that runs them."""
