"""A latent reasoner as a dynamical system."""
