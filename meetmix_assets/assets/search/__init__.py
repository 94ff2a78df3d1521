"""The steps that search for a mixture: pilots, the law fitted to them, and the shares that it chooses."""
