"""The recipes of the latent reasoners: TRM's deep supervision, and each later paper's changes to it."""
