"""The paper's experiment: train under many rules and priors, and compare costs on other data."""
