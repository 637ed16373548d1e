"""Reading and driving a user interface."""
