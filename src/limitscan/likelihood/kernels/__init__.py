"""The compiled likelihood: its value, its gradient and its Hessian."""
