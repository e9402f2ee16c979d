"""What turns the program into a stack on AWS."""
