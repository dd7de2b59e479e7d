"""Forms of a formula whose Boltzmann weights neither overflow nor cancel at low temperature."""
