"""What steps run on: a block of questions, its pool of candidates, and the account of its costs."""
