"""The paper's experiment: `sweep` trains under many rules and priors, and `costs` tests each."""
